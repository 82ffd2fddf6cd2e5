package launcher

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"ibwrap/internal/base/hostlist"
)

const (
	// fromCommandLine is the HostsFrom of hosts that an option or argument names.
	fromCommandLine = "the command line"
	// maxHostsFrom is the length past which HostsFrom names no more sources.
	maxHostsFrom = 200
)

// Host is one of a job's nodes.
type Host struct {
	// Name is spelled as the user spelled it.
	Name string
	// User and Port are for ssh, where the user gave them.
	User string
	Port int
}

// ParseHosts reads a list such as "a,user@b,n[1-3]" as a launcher's own option
// would be read, but refuses whatever is not plainly a host.
func ParseHosts(list string) ([]Host, error) {
	specs, err := hostlist.Split(list)
	if err != nil {
		return nil, err
	}
	p := &Plan{seenHosts: map[string]bool{}}
	for _, spec := range specs {
		if choosesAmongHosts(spec) {
			return nil, fmt.Errorf("%.60q is not a host name", spec)
		}
		p.addHost(spec, Host{}, "the list")
	}
	if len(p.Warnings) > 0 {
		return nil, errors.New(p.Warnings[0])
	}
	for _, host := range p.Hosts {
		// In `--hosts mpirun ./app`, the list was forgotten.
		if !hostlist.Safe(host.Name) || IsName(host.Name) {
			return nil, fmt.Errorf("%.60q is not a host name", host.Name)
		}
	}
	return p.Hosts, nil
}

// choosesAmongHosts recognises Open MPI's +n2, ^name and !^name, which choose
// among hosts that are listed elsewhere.
func choosesAmongHosts(spec string) bool { return strings.IndexAny(spec, "+^!") == 0 }

func hostNames(hosts []Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}

// addHostList adds the hosts of a list such as "a,user@b:4,n[1-3]". Each gets
// the user and port of login, unless it names its own user.
func (p *Plan) addHostList(list string, login Host, source string) {
	specs, err := hostlist.Split(list)
	if err != nil {
		p.warn("%s: %v", source, err)
	}
	for _, spec := range specs {
		p.addHost(spec, login, source)
	}
}

// addHost adds "[user@]name[:count[:adapter]]", whose name may hold ranges.
func (p *Plan) addHost(spec string, login Host, source string) {
	if spec == "" || choosesAmongHosts(spec) || len(p.Hosts) > hostlist.MaxHosts {
		return
	}
	if user, rest, found := strings.Cut(spec, "@"); found {
		login.User = user
		spec = rest
	}
	pattern := withoutSlotCount(spec)
	// Patterns are remembered as well as names, so that a file which repeats a
	// large range on every line expands it only once.
	if p.seenHosts[strings.ToLower(pattern)] {
		return
	}
	names, err := hostlist.Expand(pattern)
	if err != nil {
		p.warn("%s: %v", source, err)
	}
	for _, name := range names {
		key := strings.ToLower(name)
		if p.seenHosts[key] {
			continue
		}
		p.seenHosts[key] = true
		p.Hosts = append(p.Hosts, Host{Name: name, User: login.User, Port: login.Port})
	}
	p.seenHosts[strings.ToLower(pattern)] = true
	if len(p.Hosts) > hostlist.MaxHosts {
		p.warn("%s: %v", source, hostlist.ErrTooMany)
	}
	p.noteHostSource(source)
}

// withoutSlotCount cuts ":count[:adapter]", or Slurm's "*count", from a host. The
// colons of an IPv6 address are part of the host.
func withoutSlotCount(spec string) string {
	if _, err := netip.ParseAddr(strings.Trim(spec, "[]")); err == nil {
		return spec
	}
	name, _, _ := strings.Cut(spec, ":")
	name, _, _ = strings.Cut(name, "*")
	return name
}

// noteHostSource adds a source to HostsFrom, unless it is there already.
func (p *Plan) noteHostSource(source string) {
	if p.HostsFrom == "" {
		p.HostsFrom = source
		return
	}
	if len(p.HostsFrom) < maxHostsFrom && !slices.Contains(strings.Split(p.HostsFrom, ", "), source) {
		p.HostsFrom += ", " + source
	}
}

// forgetHosts empties the plan's hosts, so that they can be read from elsewhere.
func (p *Plan) forgetHosts() {
	p.Hosts = nil
	p.HostsFrom = ""
	p.seenHosts = map[string]bool{}
}

// readScheduler takes the hosts from the batch system, unless the command line names them.
func (p *Plan) readScheduler() {
	p.readSlurm()
	// Torque allows one task-manager connection per job, and Grid Engine counts slots.
	isTorque := p.env.Get("PBS_NUM_NODES") != "" || strings.Contains(p.env.Get("PBS_VERSION"), "TORQUE")
	isGridEngine := p.env.Get("PE_HOSTFILE") != ""
	p.oneLaunchAtATime = isTorque || isGridEngine
	if len(p.Hosts) > 0 {
		return
	}
	for _, allocation := range p.Allocations {
		for _, node := range allocation.Nodes {
			p.addHost(node, Host{}, "the Slurm allocation")
		}
	}
	if len(p.Hosts) > 0 || p.Family == Srun {
		return
	}
	for _, variable := range hostVariables {
		p.addHostsFromVariable(variable)
		if len(p.Hosts) > 0 {
			p.HostsFrom = variable
			return
		}
	}
}

// hostVariables are where PBS, Grid Engine and LSF name a job's hosts. The first that gives any is used.
var hostVariables = []string{"PBS_NODEFILE", "PE_HOSTFILE", "LSB_DJOB_HOSTFILE", "LSB_MCPU_HOSTS", "LSB_HOSTS"}

func (p *Plan) addHostsFromVariable(variable string) {
	value := p.env.Get(variable)
	if value == "" {
		return
	}
	if strings.HasSuffix(variable, "FILE") {
		p.addHostfile(value)
		return
	}
	for i, word := range strings.Fields(value) {
		// LSB_MCPU_HOSTS alternates hosts and slot counts.
		isSlotCount := variable == "LSB_MCPU_HOSTS" && i%2 == 1
		if !isSlotCount {
			p.addHost(word, Host{}, variable)
		}
	}
}
