package software

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/stacks"
	"ibwrap/sampler"
)

const ucxLibrary = "libucp.so.0"

// inspectUCX says whether UCX has verbs. ucp may be nil.
func (in *inspection) inspectUCX(ucp *link) {
	if ucp == nil {
		return
	}
	in.inspectUCXFeatures(ucp)
	// Before 1.6, UCX linked its verbs transports in.
	if uct := in.open(filepath.Join(filepath.Dir(ucp.path), "libuct.so.0"), ucp); uct != nil && uct.needs("libibverbs.") {
		return
	}
	module := in.ucxModule(ucp, "ib")
	if module == nil {
		in.software.UCXWithoutVerbs = in.realPath(ucp.path)
	} else if needs := in.load(module); needs.missing != "" && needs.missing != stacks.VerbsLibrary {
		// UCX itself loads, and silently goes without the module.
		in.addUnloadable(stacks.UCX, "", needs)
	}
}

// ucxModule returns one of the transports that UCX opens from a directory beside itself, or nil.
func (in *inspection) ucxModule(ucp *link, name string) *link {
	for _, library := range []string{ucp.path, in.followLinks(ucp.path)} {
		if module := in.open(filepath.Join(filepath.Dir(library), "ucx/libuct_"+name+".so.0"), ucp); module != nil {
			return module
		}
	}
	return nil
}

// inspectUCXFeatures tells UCX's age by the functions of its parser, because
// its version is not to be had without running it. ucp may be nil.
func (in *inspection) inspectUCXFeatures(ucp *link) {
	if ucp == nil || !ucp.needs("libucs.") {
		return
	}
	ucs := in.find("libucs.so.0", ucp)
	if ucs == nil {
		return
	}
	const since111, since121 = "ucs_config_sscanf_allow_list", "ucs_config_is_allow_list_empty"
	found := in.search(ucs.path, ".dynstr", since111, since121)
	features := []string{stacks.UCXFound}
	if has(found, since111) {
		features = append(features, stacks.UCXNegation)
	}
	if has(found, since121) {
		features = append(features, stacks.UCXDeviceLists)
	}
	for _, gpu := range []string{stacks.UCXCUDA, stacks.UCXROCm} {
		if in.ucxModule(ucp, gpu) != nil {
			features = append(features, gpu)
		}
	}
	in.software.UCXFeatures = features
}

// inspectOFI lists the providers that are built into libfabric, or are files that would load.
func (in *inspection) inspectOFI(libfabric *link) {
	// Every libfabric names this provider, so a file without the text cannot be judged.
	const proof = "ofi_rxm"
	known := stacks.Known().OFIProviders
	texts := []string{proof}
	for _, provider := range known {
		if provider.Text != "" {
			texts = append(texts, provider.Text)
		}
	}
	found := in.search(libfabric.path, ".rodata", texts...)
	if !has(found, proof) {
		return
	}
	in.loaded["libfabric.so.1"] = libfabric
	files := in.providerFiles(libfabric)
	providers := []string{"tcp"}
	for _, provider := range known {
		// An MPI that has libfabric linked in may need UCX for itself.
		needsItsLibrary := provider.Needs != "" && libfabric.needs(provider.Needs) &&
			(libfabric != in.mpi || provider.Name != string(stacks.UCX))
		if needsItsLibrary || has(found, provider.Text) || in.loadProvider(provider, files, libfabric) {
			providers = append(providers, provider.Name)
		}
	}
	in.software.OFIProviders = providers
}

// providerFiles returns the paths of the providers that are files of their own.
func (in *inspection) providerFiles(libfabric *link) []string {
	dirs := filepath.SplitList(strings.TrimLeft(in.env.Get("FI_PROVIDER_PATH"), "@+"))
	if len(dirs) == 0 {
		dir := filepath.Dir(libfabric.path)
		dirs = []string{dir + "/libfabric", dir + "/prov"}
		if stacks.StackOf(in.software) == stacks.IntelMPI {
			dirs = append(dirs, dir)
		}
	}
	var paths []string
	for _, dir := range dirs {
		for _, name := range hostfs.List(in.file(dir)) {
			if strings.HasSuffix(name, "-fi.so") {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}

// loadProvider reports whether one of the files is the provider, and would load.
// Intel ships several builds of the verbs provider, of which one is enough.
func (in *inspection) loadProvider(provider stacks.OFIProvider, files []string, libfabric *link) bool {
	var failed closure
	for _, path := range files {
		if !strings.HasPrefix(filepath.Base(path), "lib"+cmp.Or(provider.File, provider.Name)+"-") {
			continue
		}
		file := in.open(path, libfabric)
		if file == nil {
			continue
		}
		needs := in.load(file)
		if needs.missing == "" {
			in.inspectUCX(needs.named(ucxLibrary))
			return true
		}
		failed = needs
	}
	if failed.missing != "" {
		in.addUnloadable(stacks.OFI, provider.Name, failed)
	}
	return false
}

// inspectNCCL notes whether the program has NCCL, and which plugin that would find.
// The plugin is sought for any program, because Python loads NCCL late.
func (in *inspection) inspectNCCL(linked closure) {
	layer := stacks.Known().Layer(stacks.NCCL)
	var nccl *link
	for _, library := range linked.links {
		if layer.HasFile(filepath.Base(library.path)) {
			nccl = library
		}
		if (nccl != nil || slices.ContainsFunc(library.needed, layer.HasFile)) && !stacks.NCCL.In(in.software.Built) {
			in.software.Built = append(in.software.Built, string(stacks.NCCL))
		}
	}
	for _, path := range in.mapped {
		if layer.HasFile(filepath.Base(path)) {
			nccl = in.open(path, in.program)
		}
	}
	in.software.NCCLPlugin = sampler.NoPlugin
	for _, name := range in.pluginNames() {
		plugin := in.find(name, nccl)
		if plugin == nil {
			continue
		}
		if needs := in.load(plugin); needs.missing != "" {
			in.addUnloadable(stacks.NCCL, "plugin", needs)
		} else {
			in.software.NCCLPlugin = plugin.path
		}
		return
	}
}

// pluginNames returns the names that NCCL tries (src/net.cc, 2.21). A plugin that
// a setting turns off is still sought, so that the setting gets the blame.
func (in *inspection) pluginNames() []string {
	var names []string
	for _, path := range in.mapped {
		if name := filepath.Base(path); strings.HasPrefix(name, "libnccl-net") || strings.HasPrefix(name, "librccl-net") {
			names = append(names, path)
		}
	}
	chosen := in.ncclSetting("NCCL_NET_PLUGIN")
	if chosen == "" || strings.EqualFold(chosen, "none") {
		return append(names, "libnccl-net.so", "librccl-net.so")
	}
	for name := range strings.SplitSeq(chosen, ",") {
		names = append(names, name, "libnccl-net-"+name+".so", "librccl-net-"+name+".so")
	}
	return names
}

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
		if !in.hasVerbsProvider("lib"+stacks.Known().VerbsProvider(driver)+"-rdmav"+abi+".so", core) {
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
