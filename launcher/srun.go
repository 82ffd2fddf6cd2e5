package launcher

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/hostlist"
)

const (
	// These take a value only after "=", or none.
	srunFlags names = `bcast compress contiguous disable-status exact exclusive help hold immediate kill-on-bad-exit label
		multi-prog nice no-allocate no-kill overcommit overlap oversubscribe preserve-env propagate pty quiet
		quit-on-interrupt reboot resv-ports send-libs spread-job test-only unbuffered usage use-min-nodes verbose
		version x11 external-launcher`
	srunValued names = `account acctg-freq begin chdir clusters comment constraint container cores-per-socket cpu-bind
		cpu-freq cpus-per-gpu cpus-per-task deadline dependency distribution epilog error exclude export gpu-bind gpus
		gpus-per-node gpus-per-socket gpus-per-task gres gres-flags het-group hint input job-name jobid licenses
		mail-type mail-user mem mem-bind mem-per-cpu mem-per-gpu mpi network nodefile nodelist nodes ntasks
		ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition priority profile
		prolog qos relative reservation signal sockets-per-node switches task-epilog task-prolog threads
		threads-per-core time time-min tmp wait wckey`
	srunShortValued   = "AbBcCdDeFGiJLmMnNopqrStTwWx"
	srunShortOptional = "IKk"
)

var srunLongNames = map[byte]string{'w': "nodelist", 'F': "nodefile", 'N': "nodes", 'x': "exclude", 'M': "clusters"}

func srunGrammar(args []string) (option, bool) {
	if strings.HasPrefix(args[0], "--") {
		return dashed(args, func(name string) (int, bool) {
			if srunValued.has(name) {
				return 1, true
			}
			return 0, srunFlags.has(name)
		})
	}
	// Short options cluster, as in -lN2, and the first with a value ends the word.
	o := option{words: args[:1]}
	i := strings.IndexAny(args[0], srunShortValued+srunShortOptional)
	if i < 0 || strings.Contains(srunShortOptional, args[0][i:i+1]) {
		return o, true
	}
	o.name, o.values = srunLongNames[args[0][i]], []string{args[0][i+1:]}
	if o.value() == "" && len(args) > 1 {
		o.words, o.values = args[:2], args[1:2]
	}
	return o, true
}

func (p *Plan) readSrun(args []string) {
	// -w names nodes that the step must have, and Slurm may add more.
	open := false
	for _, s := range p.segments(args, srunGrammar) {
		before, nodes := len(p.Hosts), 0
		for _, o := range s.options {
			switch o.name {
			case "nodelist", "nodefile":
				if o.name == "nodefile" || strings.Contains(o.value(), "/") {
					p.addHostfile(o.value())
				} else {
					p.addHostList(o.value(), "the command line")
				}
			case "nodes":
				most := o.value()[strings.LastIndexByte(o.value(), '-')+1:]
				nodes, _ = strconv.Atoi(most)
			case "jobid":
				if o.value() != p.slurmJobID() {
					p.env = p.env.Without("SLURM_JOB_NODELIST", "SLURM_NODELIST=", "SLURM_HET_SIZE=").With("SLURM_JOB_ID=" + o.value())
				}
			case "clusters":
				p.launchOptions = append(p.launchOptions, "--clusters="+o.value())
			case "export":
				p.Settings = append(p.Settings, slices.DeleteFunc(strings.Split(o.value(), ","), func(s string) bool { return !isAssignment(s) })...)
			}
		}
		open = open || len(p.Hosts)-before < max(1, nodes)
	}
	if open && p.slurmJobID() != "" {
		p.Hosts, p.HostsFrom, p.hostSeen = nil, "", map[string]bool{}
	}
}

// overlapsSteps reports whether srun can run a step beside the job's without
// holding its memory or GPUs, which --overlap has done since 22.05.
func overlapsSteps(slurm product) bool {
	major, _, _ := strings.Cut(slurm.release, ".")
	year, err := strconv.Atoi(major)
	return slurm.family == Srun && (err != nil || year >= 22)
}

// Step returns the srun that runs command once on each node of the allocation,
// beside the job, or false if this Slurm cannot. With shipTo, srun first copies
// the command's executable to that path on each node.
func (p *Plan) Step(allocation Allocation, shipTo string, command []string) (Launch, bool) {
	srun := p.srun()
	if srun == "" {
		return Launch{}, false
	}
	// Any other SLURM_ variable is an option in disguise: GPUs, binding, output.
	env := p.env.Without("SLURM_", "SRUN_", "SLURMD_")
	for _, name := range []string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTER_NAME"} {
		if value := p.env.Get(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	count := strconv.Itoa(len(allocation.Nodes))
	argv := []string{
		srun, "--jobid=" + allocation.JobID, "--overlap", "--nodelist=" + hostlist.Fold(allocation.Nodes),
		"--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1", "--cpus-per-task=1", "--mem=0", "--gres=none",
		"--mpi=none", "--cpu-bind=none", "--kill-on-bad-exit=0", "--wait=0", "--export=ALL", "--job-name=ibwrap", "--quiet",
	}
	if p.Family == Srun {
		argv = append(argv, p.launchOptions...)
	}
	if shipTo != "" {
		argv = append(argv, "--bcast="+shipTo)
	}
	return Launch{Argv: append(argv, command...), Env: env, Hosts: allocation.Nodes, Stdin: true}, true
}

// findSrun returns the srun to start steps with, or "".
func (p *Plan) findSrun() string {
	path, slurm := p.path, product{}
	if p.Family == Srun {
		slurm = p.version()
	} else if path, _ = p.lookPath("srun"); path != "" {
		slurm = askVersion(path, Srun, p.env)
	}
	if !overlapsSteps(slurm) {
		return ""
	}
	return path
}

func (p *Plan) slurmJobID() string {
	return cmp.Or(p.env.Get("SLURM_JOB_ID"), p.env.Get("SLURM_JOBID"))
}
