package launcher

import (
	"slices"
	"strconv"
	"strings"
)

const (
	rshValued names = `np ppn hostfile launcher config sg spawnfile dpmspawn sparehosts`
	rshFlags  names = `export export-all show debug xterm tv legacy startedByTv fastssh dpm v help ssh rsh`
)

// rshName completes an option: getopt_long_only takes any unique start of one.
func rshName(typed string) string {
	all := strings.Fields(string(rshValued + " " + rshFlags))
	if slices.Contains(all, typed) {
		return typed
	}
	all = slices.DeleteFunc(all, func(name string) bool { return !strings.HasPrefix(name, typed) })
	if len(all) == 1 {
		return all[0]
	}
	return typed
}

// readMpirunRsh reads
//
//	mpirun_rsh [options] -np N (-hostfile F | h1 ... hN) [K=V ...] program args
func (p *Plan) readMpirunRsh(args []string) {
	var ranks int
	var hostfile, config string
	var perNode bool
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		o, _ := dashed(args, func(name string) (int, bool) {
			if rshValued.has(rshName(name)) {
				return 1, true
			}
			return 0, true
		})
		args = args[len(o.words):]
		switch rshName(o.name) {
		case "np":
			ranks, _ = strconv.Atoi(o.value())
		case "ppn":
			perNode = true
		case "hostfile":
			hostfile = o.value()
		case "config":
			config = o.value()
		}
	}
	if config != "" {
		ranks = p.readRshConfig(config)
	}
	// The launcher itself takes the next N words as hosts if a program can follow them.
	inline := ranks > 0 && len(args) > ranks && !strings.Contains(args[0], "=")
	switch {
	case hostfile != "":
		p.addHostfile(hostfile)
	case inline && !perNode:
		for _, host := range args[:ranks] {
			p.addHost(host, Host{}, "the command line")
		}
		args = args[ranks:]
	}
	for len(args) > 0 && isAssignment(args[0]) {
		p.Settings, args = append(p.Settings, args[0]), args[1:]
	}
	if len(args) > 0 && config == "" {
		p.addProgram(args)
	}
}

// readRshConfig reads lines such as "-n 2 : program args", and returns the ranks.
func (p *Plan) readRshConfig(path string) (ranks int) {
	for _, line := range p.readLines(path) {
		count, program, _ := strings.Cut(line, ":")
		n, _ := strconv.ParseUint(strings.Trim(count, "-np \t"), 10, 31)
		ranks += int(n)
		if command := strings.Fields(program); len(command) > 0 {
			p.addProgram(command)
		}
	}
	return ranks
}
