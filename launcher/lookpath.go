package launcher

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

// defaultPath is searched when PATH is not set.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

var libraryName = regexp.MustCompile(`\.so(\.\d+)*$`)

// notFound is fs.ErrNotExist, worded as a shell words it.
type notFound struct{}

func (notFound) Error() string { return "command not found" }

func (notFound) Unwrap() error { return fs.ErrNotExist }

// lookPath finds a command as a shell would. exec.LookPath will not do: it
// knows only this process's PATH, refuses "." in it, and cannot tell a file
// that is not executable from one that is not there.
func (p *Plan) lookPath(command string) (string, error) {
	searchesPath := !strings.Contains(command, "/")
	candidates := []string{command}
	if searchesPath {
		candidates = nil
		for _, dir := range filepath.SplitList(cmp.Or(p.env.Get("PATH"), defaultPath)) {
			// An empty entry means the working directory.
			candidates = append(candidates, cmp.Or(dir, ".")+"/"+command)
		}
	}
	var failure error = notFound{}
	for _, candidate := range candidates {
		path := p.inDir(candidate)
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if info.IsDir() && searchesPath {
			continue
		}
		if !info.IsDir() && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		failure = fs.ErrPermission
	}
	return "", failure
}

// findProgram finds a program as launchers do: on PATH, and then in the working directory.
func (p *Plan) findProgram(program string) (path string, found bool) {
	path, err := p.lookPath(program)
	if err != nil {
		path, err = p.lookPath("./" + program)
	}
	return path, err == nil
}

// ProgramPath returns the absolute path of the job's first program, or "" if it
// is not to be found on this node.
func (p *Plan) ProgramPath() string {
	if len(p.Programs) == 0 {
		return ""
	}
	return p.absoluteProgram(p.Programs[0])
}

func (p *Plan) absoluteProgram(program string) string {
	path, found := p.findProgram(program)
	if info, err := os.Stat(p.inDir(program)); !found && err == nil && info.Mode().IsRegular() && libraryName.MatchString(program) {
		// Doctor can tell a library's MPI too, and a library need not be executable.
		path, found = p.inDir(program), true
	}
	if !found {
		return ""
	}
	absolute, _ := filepath.Abs(path)
	return absolute
}
