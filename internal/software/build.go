package software

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/stacks"
	"ibwrap/sampler"
)

// describeMPI says which MPI the subject has, and which layers it was built with.
func (f *finder) describeMPI(software *sampler.Software) {
	if software.Library = f.findMPI(); software.Library == "" {
		return
	}
	library, ok := f.read(software.Library)
	if !ok {
		return
	}
	stack := f.stackOf(software.Library)
	software.Stack = string(stack.ID)

	// Open MPI loads its components at run time, from a directory beside the library.
	files := slices.Clone(library.needed)
	if stack.ID == stacks.OpenMPI {
		dir := filepath.Dir(software.Library)
		for _, components := range []string{"openmpi", "openmpi/lib/openmpi3", "openmpi/lib/openmpi"} {
			files = append(files, hostfs.List(f.file(filepath.Join(dir, components)))...)
		}
	}
	software.Built = append(stacks.Known().LayersOf(files), stack.BuiltIn...)

	if ucx := f.find("libucp.so.0", library.runPath); ucx != "" && stacks.UCX.In(software.Built) {
		// Before 1.6, UCX linked its verbs transports in.
		transports, _ := f.read(filepath.Join(filepath.Dir(ucx), "libuct.so.0"))
		_, hasModule := f.read(filepath.Join(filepath.Dir(ucx), "ucx/libuct_ib.so.0"))
		if !hasModule && !slices.Contains(transports.needed, "libibverbs.so.1") {
			software.UCXWithoutVerbs = ucx
		}
	}
}

func (f *finder) stackOf(path string) stacks.Stack {
	file, ok := f.open(path)
	if !ok {
		return stacks.Stack{}
	}
	defer file.Close()
	var symbols []byte
	if section := file.Section(".dynstr"); section != nil {
		symbols, _ = section.Data()
	}
	for _, stack := range stacks.Known().Stacks {
		if stack.Path != "" && strings.Contains(strings.ToLower(path), stack.Path) ||
			slices.ContainsFunc(stack.Symbols, func(mark string) bool { return bytes.Contains(symbols, []byte("\x00"+mark)) }) {
			return stack
		}
	}
	return stacks.Stack{}
}

// missingVerbs returns the libraries that the active ports need and cannot get.
func (f *finder) missingVerbs(ports []sampler.Port, mpi string) []string {
	var providers []string
	for i := range ports {
		if port := &ports[i]; port.Access != nil && !port.Down() && port.Driver != "" {
			providers = append(providers, cmp.Or(stacks.Known().Providers[port.Driver], port.Driver))
		}
	}
	if len(providers) == 0 {
		return nil
	}
	library, _ := f.read(mpi)
	core := f.find("libibverbs.so.1", library.runPath)
	if core == "" {
		return []string{"libibverbs.so.1"}
	}
	var missing []string
	slices.Sort(providers)
	for _, provider := range slices.Compact(providers) {
		if !f.hasProvider(provider, append([]string{filepath.Dir(core)}, f.searchPath(nil)...)) {
			missing = append(missing, "the "+provider+" provider (lib"+provider+"-rdmav*.so)")
		}
	}
	return missing
}

func (f *finder) hasProvider(provider string, dirs []string) bool {
	for _, dir := range dirs {
		for _, dir := range []string{filepath.Join(dir, "libibverbs"), dir} {
			paths, _ := filepath.Glob(filepath.Join(f.file(dir), "lib"+provider+"-rdmav*.so"))
			for _, path := range paths {
				if _, ok := f.read(filepath.Join(dir, filepath.Base(path))); ok {
					return true
				}
			}
		}
	}
	return false
}
