package launcher

import (
	"strconv"
	"strings"
)

const (
	// These take a value only after "=", or none.
	srunFlags optionNames = `
		bcast compress contiguous disable-status exact exclusive help hold immediate kill-on-bad-exit label
		multi-prog nice no-allocate no-kill overcommit overlap oversubscribe preserve-env propagate pty quiet
		quit-on-interrupt reboot resv-ports send-libs spread-job test-only unbuffered usage use-min-nodes verbose
		version x11 external-launcher`
	srunValued optionNames = `
		account acctg-freq begin chdir clusters comment constraint container cores-per-socket cpu-bind cpu-freq
		cpus-per-gpu cpus-per-task deadline dependency distribution epilog error exclude export gpu-bind gpus
		gpus-per-node gpus-per-socket gpus-per-task gres gres-flags het-group hint input job-name jobid licenses
		mail-type mail-user mem mem-bind mem-per-cpu mem-per-gpu mpi network nodefile nodelist nodes ntasks
		ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition priority
		profile prolog qos relative reservation signal sockets-per-node switches task-epilog task-prolog threads
		threads-per-core time time-min tmp wait wckey`
	srunShortValued   = "AbBcCdDeFGiJLmMnNopqrStTwWx"
	srunShortOptional = "IKk"
)

var srunLongNames = map[byte]string{'w': "nodelist", 'F': "nodefile", 'N': "nodes", 'x': "exclude", 'M': "clusters"}

func srunGrammar(args []string) (option, bool) {
	if strings.HasPrefix(args[0], "--") {
		return readDashedOption(args, func(name string) (int, bool) {
			if srunValued.has(name) {
				return 1, true
			}
			return 0, srunFlags.has(name)
		})
	}
	return readSrunShortOptions(args), true
}

// readSrunShortOptions reads a word of short options, such as -lN2. The first
// letter that takes a value ends the options, and is the one that is returned.
func readSrunShortOptions(args []string) option {
	word := args[0]
	i := strings.IndexAny(word, srunShortValued+srunShortOptional)
	if i < 0 || strings.Contains(srunShortOptional, word[i:i+1]) {
		return option{words: args[:1]}
	}
	name := srunLongNames[word[i]]
	attachedValue := word[i+1:]
	if attachedValue == "" && len(args) > 1 {
		return option{name: name, values: args[1:2], words: args[:2]}
	}
	return option{name: name, values: []string{attachedValue}, words: args[:1]}
}

// readSrun reads srun's arguments. -w names nodes that a step must have, and Slurm
// may add others. So inside an allocation, the named nodes are the job's hosts only
// if there are as many of them as -N asks for.
func (p *Plan) readSrun(args []string) {
	slurmMayAddNodes := false
	p.srunOptionsEnd = p.launcherIndex + 1
	for component, s := range p.readSegments(args, srunGrammar) {
		hostsBefore := len(p.Hosts)
		nodesWanted := 0
		for _, o := range s.options {
			if o.name == "nodes" {
				nodesWanted = maxNodeCount(o.value())
			}
			if component == 0 {
				p.srunOptionsEnd += len(o.words)
			}
			p.readSrunOption(o)
		}
		nodesNamed := len(p.Hosts) - hostsBefore
		if nodesNamed < max(1, nodesWanted) {
			slurmMayAddNodes = true
		}
	}
	if slurmMayAddNodes && p.slurmJobID() != "" {
		p.forgetHosts()
	}
}

// maxNodeCount reads the upper bound of "--nodes=4" or "--nodes=2-4".
func maxNodeCount(value string) int {
	upperBound := value[strings.LastIndexByte(value, '-')+1:]
	count, _ := strconv.Atoi(upperBound)
	return count
}

func (p *Plan) readSrunOption(o option) {
	switch o.name {
	case "nodefile":
		p.addHostfile(o.value())
	case "nodelist":
		// srun takes a list that holds a slash for the name of a file.
		if strings.Contains(o.value(), "/") {
			p.addHostfile(o.value())
		} else {
			p.addHostList(o.value(), Host{}, fromCommandLine)
		}
	case "jobid":
		if o.value() != p.slurmJobID() {
			// The variables describe another allocation than the one that srun will use.
			p.env = p.env.Without("SLURM_JOB_NODELIST", "SLURM_NODELIST=", "SLURM_HET_SIZE=")
			p.env = p.env.With("SLURM_JOB_ID=" + o.value())
		}
	case "prolog":
		p.srunProlog = o.value()
	case "clusters":
		p.launchOptions = append(p.launchOptions, "--clusters="+o.value())
	case "export":
		p.hasExportOption = true
		readSrunExport(&p.handover, o.value())
		for item := range strings.SplitSeq(o.value(), ",") {
			if isAssignment(item) {
				p.addSetting(item, item)
			}
		}
	}
}
