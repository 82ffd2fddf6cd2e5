package launcher

import (
	"fmt"
	"slices"
	"strings"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostlist"
)

// HostfileWord stands in a [Launch]'s Argv for the path of its Hostfile.
const HostfileWord = "{hostfile}"

// maxHostList keeps a list of hosts well inside the kernel's limit on one argument.
const maxHostList = 32 << 10

// Launch is a second, small launch that runs one process on each of some nodes.
type Launch struct {
	Argv, Env []string
	Hosts     []string
	// Hostfile is the text of a file that the launch needs, if any.
	Hostfile string
	// Stdin means that every process gets the launch's standard input.
	// Otherwise the launcher passes SIGUSR1 on to them.
	Stdin bool
}

// OnEachNode returns the launches that run command once on each host without
// getting in the job's way: srun inside an allocation, or else the job's own
// launcher. It returns none where only ssh will do. The hosts' names must be plain.
func (p *Plan) OnEachNode(hosts []Host, command []string) []Launch {
	if parts, inside := p.partition(hosts); inside {
		var launches []Launch
		for _, part := range parts {
			launch, ok := p.Step(part, "", command)
			if !ok {
				return nil
			}
			launches = append(launches, launch)
		}
		return launches
	}
	// Inside an allocation the launcher would start an srun that blocks the job's.
	if p.path == "" || p.serial || len(p.Allocations) > 0 {
		return nil
	}
	switch p.Family {
	case OpenMPI:
		return []Launch{p.openMPILaunch(hosts, command)}
	case Hydra, Intel:
		return []Launch{p.hydraLaunch(hosts, command)}
	default:
		return nil
	}
}

// partition sorts hosts into the allocation's components, if all are in one.
func (p *Plan) partition(hosts []Host) (parts []Allocation, inside bool) {
	wanted := make(map[string]bool, len(hosts))
	for _, host := range hosts {
		wanted[hostlist.Short(host.Name)] = true
	}
	for _, allocation := range p.Allocations {
		part := Allocation{JobID: allocation.JobID}
		for _, node := range allocation.Nodes {
			if wanted[hostlist.Short(node)] {
				delete(wanted, hostlist.Short(node))
				part.Nodes = append(part.Nodes, node)
			}
		}
		if len(part.Nodes) > 0 {
			parts = append(parts, part)
		}
	}
	return parts, len(wanted) == 0
}

// place returns the options that name the hosts: a list, or else a file.
func (l *Launch) place(hosts []Host, listOption, fileOption, userKey string) []string {
	l.Hosts = hostNames(hosts)
	list := strings.Join(l.Hosts, ",")
	if len(list) <= maxHostList && !strings.Contains(list, ":") &&
		!slices.ContainsFunc(hosts, func(host Host) bool { return host.User != "" || host.Port != 0 }) {
		return []string{listOption, list}
	}
	var file strings.Builder
	for _, host := range hosts {
		file.WriteString(host.Name)
		if host.User != "" {
			fmt.Fprintf(&file, " %s=%s", userKey, host.User)
		}
		if host.Port != 0 {
			fmt.Fprintf(&file, " port=%d", host.Port)
		}
		file.WriteByte('\n')
	}
	l.Hostfile = file.String()
	return []string{fileOption, HostfileWord}
}

// Command returns the job's command line and environment with NAME=value
// settings added so that they reach its ranks. The line changes only for a
// setting that Open MPI would forward in no other way.
func (p *Plan) Command(settings []string) (argv, env []string) {
	all := environ.Current().With(settings...)
	if p.Family != OpenMPI {
		return p.argv, all
	}
	var unforwarded []string
	for _, setting := range settings {
		if name, _, _ := strings.Cut(setting, "="); !strings.HasPrefix(name, "OMPI_") {
			unforwarded = append(unforwarded, name)
		}
	}
	return p.exportForOpenMPI(all, unforwarded)
}
