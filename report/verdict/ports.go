package verdict

import (
	"cmp"
	"slices"

	"ibwrap/internal/reason"
	"ibwrap/profiles"
	"ibwrap/sampler"
)

// portDelta is what one port carried. moved starts as all its bytes and ends as
// its verbs bytes.
type portDelta struct {
	*sampler.Port
	moved      duplex
	incomplete bool
	members    []*interfaceDelta
}

func (m *measurement) measurePorts() {
	if problem := cmp.Or(m.before.PortsProblem, m.after.PortsProblem); problem != "" {
		m.problem(unreadable(about("RDMA devices", problem)), profiles.Verbs)
		return
	}
	ports := m.pairPorts()
	for _, p := range ports {
		for _, name := range p.Interfaces {
			if d := m.byName[name]; d != nil {
				p.members, d.claimed = append(p.members, d), true
			}
		}
	}
	stray := m.strayInterfaces()
	ipBudget := m.ipBeside(ports)
	busiest := -1.0
	for _, p := range ports {
		switch p.Overlap {
		case sampler.OverlapNone:
		case sampler.OverlapInterface:
			m.splitSoftware(p)
		case sampler.OverlapInterfaceLikely:
			m.splitUplink(p, &ipBudget)
		case sampler.OverlapEthernet:
			m.subtractSockets(p, &stray.Ethernet)
		default:
			m.subtractSockets(p, &stray.IPoIB)
		}
		m.totals.Verbs.add(p.moved)
		link := Link{Name: p.Name(), Fabric: p.Fabric, Rate: p.Rate}
		link.Verbs = sampler.Reading[sampler.Bytes]{Value: toBytes(p.moved.busier()), Known: true}
		if p.incomplete {
			m.usage.NodeWide.Verbs.Incomplete, link.Verbs = true, sampler.Reading[sampler.Bytes]{}
		}
		m.usage.Links = append(m.usage.Links, link)
		if p.moved.busier() > busiest {
			busiest, m.usage.NodeWide.Verbs.Rate = p.moved.busier(), p.Rate
		}
	}
}

// pairPorts returns the ports that may have carried traffic.
func (m *measurement) pairPorts() []*portDelta {
	earlier := make(map[string]*sampler.Port, len(m.before.Ports))
	for i := range m.before.Ports {
		earlier[m.before.Ports[i].Name()] = &m.before.Ports[i]
	}
	var ports []*portDelta
	for i := range m.after.Ports {
		after := &m.after.Ports[i]
		before := earlier[after.Name()]
		delete(earlier, after.Name())
		moved, problem := comparePort(before, after)
		if after.Down() && (before == nil || before.Down()) && (problem != nil || moved.busier() == 0) {
			continue
		}
		if problem != nil {
			problem.Detail = about(after.Name(), problem.Detail)
			m.problem(*problem)
		}
		ports = append(ports, &portDelta{Port: after, moved: moved, incomplete: problem != nil})
	}
	for i := range m.before.Ports {
		if before := &m.before.Ports[i]; earlier[before.Name()] != nil && !before.Down() {
			m.problem(unreadable(about(before.Name(), "the device vanished during the job")))
			ports = append(ports, &portDelta{Port: before, incomplete: true})
		}
	}
	return ports
}

// comparePort returns what the port moved or, with a problem, a lower bound.
func comparePort(before, after *sampler.Port) (duplex, *Problem) {
	readable := func(p *sampler.Port) bool { return hasBytes(p.Counters) || hasPackets(p.Counters) }
	switch {
	case before == nil:
		return duplex{}, &Problem{Kind: Unreadable, Detail: "the device appeared during the job"}
	case !readable(before) || !readable(after):
		return duplex{}, &Problem{
			Kind:   Unreadable,
			Code:   cmp.Or(before.ProblemCode, after.ProblemCode),
			Detail: cmp.Or(before.Problem, after.Problem, "no counters"),
		}
	case before.Source != after.Source:
		return duplex{}, &Problem{Kind: Unreadable, Detail: "read from " + before.Source + " before and " + after.Source + " after"}
	}
	moved, rose := difference(before.Counters, after.Counters)
	switch {
	case !rose || after.Resets > before.Resets:
		return moved, &Problem{Kind: Reset, Code: reason.PortReset, Detail: "the counters were reset during the job"}
	case after.Sent.Saturated || after.Received.Saturated:
		return moved, &Problem{Kind: Saturated, Detail: "a 32-bit counter is stuck at its maximum"}
	}
	return moved, nil
}

// socketLoad is the most port bytes that a set of interfaces can explain.
type socketLoad struct {
	bound [2]float64
	lost  *Problem
}

func (l *socketLoad) add(d *interfaceDelta) {
	for way := range l.bound {
		l.bound[way] += wireBound(d.moved, way, d.onFabric() && d.Mode != "datagram")
	}
	l.lost = cmp.Or(l.lost, d.lost)
}

// strayInterfaces sums the interfaces whose port is not known. Any port of
// their kind may have carried them.
func (m *measurement) strayInterfaces() (stray PerTransport[socketLoad]) {
	for _, d := range m.interfaces {
		switch {
		case d.claimed:
		case d.onFabric():
			stray.IPoIB.add(d)
		case d.Kind == sampler.KindEthernet && !d.Repeats:
			stray.Ethernet.add(d)
		}
	}
	return stray
}

// subtractSockets leaves the port bytes that sockets cannot explain.
func (m *measurement) subtractSockets(p *portDelta, stray *socketLoad) {
	var own socketLoad
	for _, d := range p.members {
		own.add(d)
	}
	if p.Overlap == sampler.OverlapEthernet && len(p.members) > 0 {
		stray = &socketLoad{}
	}
	if lost := cmp.Or(own.lost, stray.lost); lost != nil || m.blind {
		if lost != nil && !slices.Contains(m.usage.Problems, *lost) {
			m.problem(*lost)
		}
		p.moved, p.incomplete = duplex{}, true
		return
	}
	for way := range p.moved {
		p.moved.remove(way, own.bound[way])
		taken := min(p.moved[way].bytes, stray.bound[way])
		p.moved.remove(way, taken)
		stray.bound[way] -= taken
	}
}
