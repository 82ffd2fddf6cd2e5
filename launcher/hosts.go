package launcher

import (
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/textfile"
)

// maxFileSize allows a line for each core of the largest jobs.
const maxFileSize = 256 << 20

// Host is one of a job's nodes.
type Host struct {
	// Name is spelled as the user spelled it.
	Name string
	// User and Port are for ssh, where the user gave them.
	User string
	Port int
}

func hostNames(hosts []Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}

func (p *Plan) readLines(path string) iter.Seq2[int, string] {
	text, err := textfile.Read(p.inDir(path), maxFileSize)
	if err != nil {
		p.warn("cannot read the job's hosts: %v", err)
	}
	return textfile.Lines(text)
}

// addHostList adds "a,user@b:4,n[1-3]".
func (p *Plan) addHostList(list, from string) { p.addHosts(list, Host{}, from) }

func (p *Plan) addHosts(list string, login Host, from string) {
	specs, err := hostlist.Split(list)
	if err != nil {
		p.warn("%s: %v", from, err)
	}
	for _, spec := range specs {
		p.addHost(spec, login, from)
	}
}

// addHost adds "[user@]name[:count[:adapter]]", whose name may hold ranges.
func (p *Plan) addHost(spec string, host Host, from string) {
	// Open MPI's +n2 and ^name choose among hosts that are listed elsewhere.
	if spec == "" || strings.ContainsAny(spec[:1], "+^!") || len(p.Hosts) > hostlist.MaxHosts {
		return
	}
	if user, rest, found := strings.Cut(spec, "@"); found {
		host.User, spec = user, rest
	}
	if _, err := netip.ParseAddr(strings.Trim(spec, "[]")); err != nil {
		spec, _, _ = strings.Cut(spec, ":")
	}
	// Remembering ranges too keeps a file that repeats one from costing its square.
	if p.hostSeen[strings.ToLower(spec)] {
		return
	}
	names, err := hostlist.Expand(spec)
	if err != nil {
		p.warn("%s: %v", from, err)
	}
	for _, name := range names {
		if key := strings.ToLower(name); !p.hostSeen[key] {
			p.hostSeen[key], host.Name = true, name
			p.Hosts = append(p.Hosts, host)
		}
	}
	p.hostSeen[strings.ToLower(spec)] = true
	if len(p.Hosts) > hostlist.MaxHosts {
		p.warn("%s: %v", from, hostlist.ErrTooMany)
	}
	p.noteSource(from)
}

func (p *Plan) noteSource(from string) {
	if p.HostsFrom == "" {
		p.HostsFrom = from
	} else if len(p.HostsFrom) < 200 && !slices.Contains(strings.Split(p.HostsFrom, ", "), from) {
		p.HostsFrom += ", " + from
	}
}

// addHostfile reads any family's hostfile, rankfile or scheduler's node file:
// each begins a line with the host, and they do not conflict in the rest.
func (p *Plan) addHostfile(path string) {
	from := "hostfile " + path
	var excluded []string
	for _, line := range p.readLines(path) {
		line, _, _ = strings.Cut(line, "//")
		fields := strings.Fields(strings.ReplaceAll(line, "=", " = "))
		if len(fields) >= 4 && strings.EqualFold(fields[0], "rank") && fields[2] == "=" {
			fields = fields[3:]
		}
		if len(fields) == 0 {
			continue
		}
		if name, found := strings.CutPrefix(fields[0], "^"); found {
			excluded = append(excluded, name)
			continue
		}
		p.addHosts(fields[0], loginOf(fields), from)
	}
	p.excludeHosts(excluded)
}

func loginOf(fields []string) (host Host) {
	for i := 1; i+2 < len(fields); i++ {
		if fields[i+1] != "=" {
			continue
		}
		switch strings.ToLower(fields[i]) {
		case "user", "username", "user-name", "user_name":
			host.User = fields[i+2]
		case "port":
			port, _ := strconv.ParseUint(fields[i+2], 10, 16)
			host.Port = int(port)
		}
	}
	return host
}

func (p *Plan) excludeHosts(names []string) {
	excluded := make(map[string]bool, len(names))
	for _, name := range names {
		excluded[strings.ToLower(name)] = true
	}
	p.Hosts = slices.DeleteFunc(p.Hosts, func(host Host) bool { return excluded[strings.ToLower(host.Name)] })
}
