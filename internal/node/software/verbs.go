package software

import (
	"cmp"
	"path/filepath"
	"slices"

	"ibwrap/internal/model/stacks"
	"ibwrap/sampler"
)

// missingVerbs returns the libraries that the active ports need and cannot get.
func (in *inspection) missingVerbs(ports []sampler.Port) []string {
	var drivers []string
	for i := range ports {
		if port := &ports[i]; port.Access != nil && !port.Down() && port.Driver != "" {
			drivers = append(drivers, port.Driver)
		}
	}
	if len(drivers) == 0 {
		return nil
	}
	core := in.find(stacks.VerbsLibrary, cmp.Or(in.mpi, in.program))
	if core == nil || in.load(core).missing != "" {
		return []string{stacks.VerbsLibrary}
	}
	// libibverbs opens only the providers of its own private ABI, whose number ends their names.
	const abiMark = "IBVERBS_PRIVATE_"
	abi := cmp.Or(in.search(core.path, ".dynstr", abiMark)[abiMark], "*")
	var missing []string
	slices.Sort(drivers)
	for _, driver := range slices.Compact(drivers) {
		isInstalled := func(name string) bool { return in.hasVerbsProvider("lib"+name+"-rdmav"+abi+".so", core) }
		if !slices.ContainsFunc(stacks.Known().VerbsProviderNames(driver), isInstalled) {
			missing = append(missing, stacks.Known().VerbsProviderEntry(driver))
		}
	}
	return missing
}

func (in *inspection) hasVerbsProvider(pattern string, core *link) bool {
	for _, dir := range append([]string{filepath.Dir(core.path)}, in.searchPath(core)...) {
		for _, dir := range []string{filepath.Join(dir, "libibverbs"), dir} {
			paths, _ := filepath.Glob(filepath.Join(in.file(dir), pattern))
			for _, path := range paths {
				if in.open(filepath.Join(dir, filepath.Base(path)), core) != nil {
					return true
				}
			}
		}
	}
	return false
}
