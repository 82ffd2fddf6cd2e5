package launcher

import (
	"slices"
	"strconv"
	"strings"
)

// Intel MPI's launcher is a fork of Hydra, and shares its grammar.
const (
	hydraHostLists names = `hosts host hostlist`
	hydraHostfiles names = `f hostfile machinefile machine`
	hydraLaunch    names = `launcher launcher-exec bootstrap bootstrap-exec bootstrap-exec-args rmk iface localhost demux`
	hydraValued    names = `genvlist envlist genvexcl envexcl wdir gwdir path gpath configfile n np ppn perhost grr topolib
		bind-to binding map-by membind prepend-pattern outfile-pattern errfile-pattern outfile errfile nameserver
		order-nodes usize gpus-per-proc hosts-group gtool gtoolfile gdb-args gdba s branch-count cpu-bind umask
		ckpoint-interval ckpoint-prefix ckpoint-num ckpointlib memory-alloc-kinds`
	hydraFlags names = `genvnone genvall envnone envall enable-x disable-x verbose v info print-all-exitcodes profile
		prepend-rank l disable-auto-cleanup disable-hostname-propagation pmi-port skip-launch-node aps mps gdb
		silent-abort nolocal print-rank-map prepend-timestamp prot rr ordered-output trace check_mpi`
)

func hydraGrammar(args []string) (option, bool) {
	return dashed(args, func(name string) (int, bool) {
		switch {
		case name == "genv" || name == "env":
			// The variable is NAME=value or NAME value.
			_, variable, attached := strings.Cut(args[0], "=")
			if !attached && len(args) > 1 {
				variable = args[1]
			}
			if strings.Contains(variable, "=") {
				return 1, true
			}
			return 2, true
		case hydraHostLists.has(name), hydraHostfiles.has(name), hydraLaunch.has(name), hydraValued.has(name):
			return 1, true
		}
		return 0, hydraFlags.has(name)
	})
}

func (p *Plan) readHydra(args []string) {
	segments := p.segments(args, hydraGrammar)
	for _, s := range segments {
		for _, o := range s.options {
			if o.name == "configfile" {
				segments = append(segments, p.fileSegments(o.value(), hydraGrammar)...)
			}
		}
	}
	for _, s := range segments {
		for _, o := range s.options {
			switch {
			case hydraHostLists.has(o.name):
				p.addHostList(o.value(), "the command line")
			case hydraHostfiles.has(o.name):
				p.addHostfile(o.value())
			case o.name == "genv" || o.name == "env":
				p.Settings = append(p.Settings, strings.Join(o.values, "="))
			case hydraLaunch.has(o.name) || o.name == "disable-hostname-propagation":
				p.launchOptions = append(p.launchOptions, o.words...)
			}
		}
	}
}

func (p *Plan) hydraLaunch(hosts []Host, command []string) Launch {
	launch := Launch{Env: p.env.Without(
		// These would change the placement, attach a tool or end the launch early.
		"HYDRA_HOST_FILE=", "HYDRA_BINDING=", "MPIEXEC_TIMEOUT", "I_MPI_HYDRA_HOST_FILE=", "I_MPI_JOB_TIMEOUT",
		"I_MPI_MPIEXEC_TIMEOUT", "I_MPI_GTOOL=", "I_MPI_PERHOST=", "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=",
	)}
	where := launch.place(hosts, "-hosts", "-f", "user")
	if p.Family == Intel {
		// Its mpirun is a script, which would not pass a signal on.
		where, launch.Stdin = append(where, "-s", "all"), true
		launch.Env = append(launch.Env, "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=0")
	}
	launch.Argv = slices.Concat([]string{p.path}, p.launchOptions, where,
		[]string{"-ppn", "1", "-n", strconv.Itoa(len(hosts))}, command)
	return launch
}
