package verdict

import (
	"cmp"
	"slices"

	"ibwrap/profiles"
	"ibwrap/sampler"
)

const (
	// maxRoCEFrame is a 4096-byte payload with its headers.
	maxRoCEFrame = 4200
	// roceFraming allows for headers that an interface counts and a port may not.
	roceFraming = 1.06
)

func sum(members []*interfaceDelta) (total duplex) {
	for _, d := range members {
		total.add(d.moved)
	}
	return total
}

// keep scales the interfaces' traffic in one direction down to that many bytes.
func keep(members []*interfaceDelta, way int, bytes float64) {
	total := sum(members)[way].bytes
	for _, d := range members {
		if total > 0 {
			d.moved[way].bytes *= max(0, bytes) / total
			d.moved[way].packets *= max(0, bytes) / total
		}
	}
}

// splitSoftware parts the bytes of an interface that a software RDMA device
// sends through.
func (m *measurement) splitSoftware(p *portDelta) {
	if len(p.members) == 0 {
		// It could be on any of them.
		p.members = slices.DeleteFunc(slices.Clone(m.interfaces), func(d *interfaceDelta) bool { return !d.counted })
	}
	total := sum(p.members)
	if p.incomplete || m.blind || slices.ContainsFunc(p.members, func(d *interfaceDelta) bool { return d.lost != nil }) {
		// Without the device's counters, these bytes could be either.
		p.moved, p.incomplete = duplex{}, true
		if total.busier() > m.socketNoise() {
			for _, d := range p.members {
				d.moved = duplex{}
				m.usage.NodeWide.Of(cmp.Or(d.transport, profiles.Ethernet)).Incomplete = true
			}
		}
		return
	}
	for way := range p.moved {
		rdma := &p.moved[way]
		switch {
		case hasBytes(p.Counters):
			rdma.bytes = min(rdma.bytes*roceFraming, total[way].bytes)
		case rdma.packets > 0 && total[way].packets > 0:
			// Packets times the MTU would be 16 times too high for small messages.
			m.usage.Estimated = true
			rdma.bytes = min(total[way].bytes*min(1, rdma.packets/total[way].packets), rdma.packets*maxRoCEFrame)
		}
		keep(p.members, way, total[way].bytes-rdma.bytes)
	}
}

// ipBeside returns the IP bytes that are left for the interfaces whose counters
// may include RDMA.
func (m *measurement) ipBeside(ports []*portDelta) duplex {
	uplinks := map[*interfaceDelta]bool{}
	for _, p := range ports {
		for _, d := range p.members {
			uplinks[d] = uplinks[d] || p.Overlap == sampler.OverlapInterfaceLikely
		}
	}
	left := m.ip
	for _, d := range m.interfaces {
		if !uplinks[d] && (!d.Repeats || d.Kind == sampler.KindLoopback) {
			left.remove(sent, d.moved[sent].bytes)
			left.remove(received, d.moved[received].bytes)
		}
	}
	return left
}

// splitUplink takes RDMA bytes out of an interface that may count them. Bytes
// that passed the IP stack are sockets whatever the port says.
func (m *measurement) splitUplink(p *portDelta, ipBudget *duplex) {
	total := sum(p.members)
	for way := range p.moved {
		all, rdma := total[way].bytes, p.moved[way].bytes
		if all*roceFraming < rdma {
			// It is smaller than the RDMA traffic, so it cannot include it.
			continue
		}
		sockets := min(all, ipBudget[way].bytes)
		if !p.incomplete {
			sockets = max(sockets, all-rdma*roceFraming)
		} else if !m.ipKnown && all > m.socketNoise() {
			m.usage.NodeWide.Ethernet.Incomplete = true
		}
		ipBudget.remove(way, sockets)
		keep(p.members, way, sockets)
	}
}
