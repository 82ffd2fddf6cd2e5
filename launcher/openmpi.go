package launcher

import (
	"cmp"
	"slices"
	"strings"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostfs"
)

const (
	openMPIPairs  names = `mca gmca omca prtemca pmixmca gpmixmca`
	openMPIValued names = `am app bind-to c np n N cf cartofile cpu-list cpu-set cpus-per-proc cpus-per-rank
		debugger default-hostfile H host hnp hostfile machinefile launch-agent map-by max-restarts max-vm-size
		npernode npersocket ompi-server output-filename output-directory path personality ppr prefix preload-files
		rank-by report-events report-pid report-uri rf rankfile stdin timeout tune wd wdir x xml-file xterm
		add-host add-hostfile display output runtime-options forward-signals tmpdir pset dvm dvm-uri exec-agent
		memory-alloc-kinds initial-errhandler with-ft arch soft file slot-list`
	openMPIFlags names = `allow-run-as-root oversubscribe nooversubscribe report-bindings display-map display-allocation
		tag-output timestamp-output merge-stderr-to-stdout use-hwthread-cpus nolocal pernode bynode byslot bycore
		bind-to-core bind-to-socket noprefix preload-binary s q quiet v verbose d debug debug-daemons xml novm
		leave-session-attached get-stack-traces report-state-on-timeout enable-recovery continuous`
)

// launchParameters begin the MCA parameters that say how to reach other nodes.
var launchParameters = []string{
	"plm", "oob", "routed", "ras", "if_", "orte_rsh", "orte_launch_agent", "orte_keep_fqdn", "orte_tmpdir",
	"prte_if_", "prte_launch_agent", "prte_keep_fqdn", "prte_tmpdir",
}

func openMPIGrammar(args []string) (option, bool) {
	return dashed(args, func(name string) (int, bool) {
		switch {
		case openMPIPairs.has(name):
			return 2, true
		case openMPIValued.has(name):
			return 1, true
		}
		return 0, openMPIFlags.has(name)
	})
}

// placement is where one segment's options put its ranks.
type placement struct{ rankfiles, lists, hostfiles []string }

func (p *Plan) readOpenMPI(args []string) {
	segments := p.segments(args, openMPIGrammar)
	for _, s := range segments {
		p.exportAt = append(p.exportAt, p.index+1+s.start)
		for _, o := range s.options {
			if o.name == "app" {
				segments = append(segments, p.fileSegments(o.value(), openMPIGrammar)...)
			}
		}
	}
	var filtered []string
	unplaced := false
	for _, s := range segments {
		var at placement
		for _, o := range s.options {
			p.readOpenMPIOption(o, &at)
		}
		// Each narrows the one after it.
		switch {
		case len(at.rankfiles) > 0 && p.addsHosts(at.rankfiles, p.addHostfile):
		case len(at.lists) > 0 && p.addsHosts(at.lists, func(list string) { p.addHostList(list, "the command line") }):
			filtered = append(filtered, at.hostfiles...)
		case len(at.hostfiles) > 0:
			p.addsHosts(at.hostfiles, p.addHostfile)
		default:
			unplaced = unplaced || len(s.command) > 0
		}
	}
	if unplaced {
		p.addsHosts(filtered, p.addHostfile)
	}
}

// addsHosts adds each source, and reports whether the plan then has hosts.
func (p *Plan) addsHosts(sources []string, add func(string)) bool {
	for _, source := range sources {
		add(source)
	}
	return len(p.Hosts) > 0
}

func (p *Plan) readOpenMPIOption(o option, at *placement) {
	switch o.name {
	case "H", "host", "add-host":
		at.lists = append(at.lists, o.value())
	case "hostfile", "machinefile", "default-hostfile", "add-hostfile":
		if hostfs.Exists(p.inDir(o.value())) {
			at.hostfiles = append(at.hostfiles, o.value())
		} else {
			at.hostfiles = append(at.hostfiles, strings.Split(o.value(), ",")...)
		}
	case "rf", "rankfile":
		at.rankfiles = append(at.rankfiles, o.value())
	case "map-by":
		for qualifier := range strings.SplitSeq(o.value(), ":") {
			if name, path, _ := strings.Cut(qualifier, "="); strings.EqualFold(name, "file") {
				at.rankfiles = append(at.rankfiles, path)
			}
		}
	case "x":
		p.usesX = true
		if isAssignment(o.value()) {
			p.Settings = append(p.Settings, o.value())
		}
	case "allow-run-as-root", "prefix", "noprefix", "launch-agent", "tmpdir":
		p.launchOptions = append(p.launchOptions, o.words...)
	}
	if !openMPIPairs.has(o.name) || len(o.values) < 2 {
		return
	}
	name, value := o.values[0], o.values[1]
	p.Settings = append(p.Settings, "OMPI_MCA_"+name+"="+value)
	switch {
	case name == "orte_default_hostfile" || name == "prte_default_hostfile":
		at.hostfiles = append(at.hostfiles, value)
	case name == "rmaps_rank_file_path" || name == "orte_rankfile":
		at.rankfiles = append(at.rankfiles, value)
	case slices.ContainsFunc(launchParameters, func(start string) bool { return strings.HasPrefix(name, start) }):
		p.launchOptions = append(p.launchOptions, o.words...)
	}
}

func (p *Plan) openMPILaunch(hosts []Host, command []string) Launch {
	launch := Launch{Env: p.env.Without(
		// These would redirect the output, change the placement or end the launch early.
		"OMPI_MCA_orte_output", "OMPI_MCA_orte_xml", "OMPI_MCA_orte_default_hostfile=", "OMPI_MCA_orte_rankfile=",
		"OMPI_MCA_rmaps_", "OMPI_MCA_hwloc_base_", "PRTE_MCA_rmaps_", "PRTE_MCA_prte_default_hostfile=", "MPIEXEC_TIMEOUT=",
	).With(
		// Two names for one node give it two daemons, which can crash on sharing a topology file.
		"OMPI_MCA_rtc_hwloc_vmhole=none",
	)}
	where := launch.place(hosts, "-H", "--hostfile", "username")
	launch.Argv = slices.Concat([]string{p.path}, p.launchOptions, where,
		[]string{"--map-by", "ppr:1:node", "--bind-to", "none"}, command)
	return launch
}

// exportForOpenMPI makes variables reach remote ranks, which otherwise get only
// those named OMPI_*. Open MPI refuses -x together with mca_base_env_list.
func (p *Plan) exportForOpenMPI(env environ.List, variables []string) ([]string, environ.List) {
	if len(variables) == 0 {
		return p.argv, env
	}
	const list = "OMPI_MCA_mca_base_env_list"
	if !p.usesX {
		delimiter := cmp.Or(env.Get(list+"_delimiter"), ";")
		if earlier := env.Get(list); earlier != "" {
			variables = append([]string{earlier}, variables...)
		}
		return p.argv, env.With(list + "=" + strings.Join(variables, delimiter))
	}
	var options []string
	for _, variable := range variables {
		options = append(options, "-x", variable)
	}
	argv := slices.Clone(p.argv)
	for _, at := range slices.Backward(p.exportAt) {
		argv = slices.Insert(argv, at, options...)
	}
	return argv, env
}
