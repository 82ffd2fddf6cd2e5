package agent

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/ranks"
	"ibwrap/sampler"
)

// node is what one node's agent has reported.
type node struct {
	hello         *hello
	group         *group
	first, latest *sampler.Snapshot
	sighting      *ranks.Sighting
	software      *sampler.Software
	// lastAt is when its last sample came.
	lastAt time.Time
}

// Sample is one node's measurements so far.
type Sample struct {
	Host          string
	Before, After *sampler.Snapshot
	Ranks         *sampler.Ranks
	Software      *sampler.Software
	// Final means that After was taken after the job ended.
	Final bool
	// Lost says why it is not.
	Lost string
}

// Missing is a node without an agent.
type Missing struct{ Host, Reason string }

// receive takes one message, with the lock held.
func (f *Fleet) receive(g *group, agent string, m *message) {
	f.revision++
	if m.Hello != nil {
		if f.sealed {
			return
		}
		g.heard, g.launched = g.heard+1, m.Hello.Launched
		// A second agent on a node, started under another of its names, is ignored.
		if n := f.byNode[m.Hello.Node]; n == nil || n.group.ended || n.group.stalled || !n.lastAt.IsZero() {
			f.adopt(n, &node{hello: m.Hello, group: g, first: m.Snapshot, latest: m.Snapshot}, agent)
		}
		return
	}
	n := f.byAgent[agent]
	if n == nil || !n.lastAt.IsZero() {
		return
	}
	n.latest, n.sighting, n.software = m.Snapshot, m.Sighting, cmp.Or(m.Software, n.software)
	if m.Last {
		n.lastAt = time.Now()
		f.pending--
	}
}

// adopt adds a node, in the place of one whose agent has left or is in doubt.
func (f *Fleet) adopt(old, n *node, agent string) {
	f.pending++
	f.byNode[n.hello.Node], f.byAgent[agent] = n, n
	if old == nil {
		f.nodes = append(f.nodes, n)
		return
	}
	if old.lastAt.IsZero() {
		old.lastAt = time.Now()
		f.pending--
	}
	f.nodes[slices.Index(f.nodes, old)] = n
}

// Samples returns the latest from each node, and the nodes that have no agent.
// A last sample counts as final if it came no more than grace before Stop.
func (f *Fleet) Samples(grace time.Duration) ([]Sample, []Missing) {
	f.mu.Lock()
	defer f.mu.Unlock()
	addresses := map[netip.Addr]bool{}
	for _, n := range f.nodes {
		for _, address := range n.hello.Addresses {
			addresses[address] = true
		}
	}
	samples := make([]Sample, len(f.nodes))
	named := make(map[string]int, len(f.nodes))
	for i, n := range f.nodes {
		s := Sample{Host: n.hello.Name, Before: n.first, After: n.latest, Software: n.software}
		// Containers and careless images give several nodes one name.
		if named[s.Host]++; named[s.Host] > 1 {
			s.Host = fmt.Sprintf("%s#%d", s.Host, named[s.Host])
		}
		if n.sighting != nil {
			s.Ranks = n.sighting.Resolve(func(address netip.Addr) bool { return addresses[address] })
		}
		switch {
		case n.lastAt.IsZero():
			s.Lost = "its agent was killed or hung, and sent no last sample"
		case f.stopped.IsZero() || n.lastAt.Before(f.stopped.Add(-grace)):
			s.Lost = "its agent was stopped before the job ended"
		default:
			s.Final = true
		}
		samples[i] = s
	}
	slices.SortFunc(samples, func(a, b Sample) int { return hostlist.Compare(a.Host, b.Host) })
	return samples, slices.Clone(f.missing)
}

// covered returns a test of whether a spelling names a node that has an agent
// in one of some groups. It is called with the lock held.
func (f *Fleet) covered(among func(*group) bool) func(name string) bool {
	spellings, shortened := map[string]bool{}, map[string]bool{}
	for _, n := range f.nodes {
		if !among(n.group) {
			continue
		}
		for _, name := range []string{n.hello.Name, n.first.Host} {
			spellings[strings.ToLower(name)], shortened[hostlist.Short(name)] = true, true
		}
		for _, address := range n.hello.Addresses {
			spellings[address.String()] = true
		}
	}
	return func(name string) bool {
		return spellings[strings.ToLower(name)] || spellings[hostlist.Short(name)] || shortened[strings.ToLower(name)]
	}
}
