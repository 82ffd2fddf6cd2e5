package software

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/textfile"
)

// maxLibraries bounds the search through a program's dependencies.
const maxLibraries = 256

// finder resolves library names as the dynamic loader would. It never runs the
// program, as ldd may.
type finder struct {
	*Subject
	// dirs are searched after a library's own run path.
	dirs []string
}

func newFinder(s *Subject) *finder {
	f := &finder{Subject: s}
	configs, _ := filepath.Glob(f.etc("ld.so.conf.d/*.conf"))
	for _, config := range append(configs, f.etc("ld.so.conf")) {
		text, _ := textfile.Read(config, maxConfigSize)
		for _, line := range textfile.Lines(text) {
			if filepath.IsAbs(line) {
				f.dirs = append(f.dirs, line)
			}
		}
	}
	multiarch, _ := filepath.Glob("/usr/lib/*-linux-gnu")
	f.dirs = slices.Concat(f.dirs, multiarch, []string{"/lib64", "/usr/lib64", "/lib", "/usr/lib"})
	return f
}

// file returns where a path of the subject's is found from here.
func (s *Subject) file(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.cwd, path)
	}
	return filepath.Join(s.root, path)
}

func (s *Subject) etc(name string) string { return s.file(hostfs.Etc(name)) }

// object is what an ELF file says of its dependencies.
type object struct {
	needed, runPath []string
}

func (f *finder) open(path string) (*elf.File, bool) {
	// Opening a FIFO would wait for ever.
	if info, err := os.Stat(f.file(path)); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	file, err := elf.Open(f.file(path))
	return file, err == nil
}

func (f *finder) read(path string) (o object, ok bool) {
	file, ok := f.open(path)
	if !ok {
		return o, false
	}
	defer file.Close()
	o.needed, _ = file.ImportedLibraries()
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, _ := file.DynString(tag)
		origin := strings.NewReplacer("${ORIGIN}", filepath.Dir(path), "$ORIGIN", filepath.Dir(path))
		o.runPath = append(o.runPath, filepath.SplitList(origin.Replace(strings.Join(lists, ":")))...)
	}
	return o, true
}

// searchPath returns the directories that a library's dependencies are sought in.
func (f *finder) searchPath(runPath []string) []string {
	return slices.Concat(filepath.SplitList(f.env.Get("LD_LIBRARY_PATH")), runPath, f.dirs)
}

// find returns the path of a library, or "". What is in memory outranks any search.
func (f *finder) find(name string, runPath []string) string {
	if i := slices.IndexFunc(f.mapped, func(path string) bool { return strings.HasPrefix(filepath.Base(path), name) }); i >= 0 {
		return f.mapped[i]
	}
	for _, dir := range f.searchPath(runPath) {
		if _, ok := f.read(filepath.Join(dir, name)); ok {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// findMPI returns the MPI library that the subject has, or would load.
func (f *finder) findMPI() string {
	if f.HasMPI() {
		return f.mpiLibrary
	}
	queue := []string{f.program}
	seen := map[string]bool{}
	for ; len(queue) > 0 && len(seen) < maxLibraries; queue = queue[1:] {
		o, _ := f.read(queue[0])
		if i := slices.IndexFunc(o.needed, isMPILibrary); i >= 0 {
			return f.find(o.needed[i], o.runPath)
		}
		for _, name := range o.needed {
			if !seen[name] {
				seen[name], queue = true, append(queue, f.find(name, o.runPath))
			}
		}
	}
	return ""
}

func isMPILibrary(path string) bool {
	name, _, isLibrary := strings.Cut(filepath.Base(path), ".so")
	return isLibrary && (name == "libmpi" || name == "libmpich" || name == "libmpi_ibm" || strings.HasPrefix(name, "libmpi_gnu") || name == "libmpi_cray")
}
