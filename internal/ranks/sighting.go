package ranks

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"ibwrap/sampler"
)

// maxPeers bounds a Sighting, or an all-to-all job would send N² of them.
const maxPeers = 32

// Sighting is what an agent saw of the job. It lists peers by address because
// only the wrapper knows which addresses are the job's nodes.
type Sighting struct {
	Ranks sampler.Ranks `json:"ranks"`
	// Peers is the ranks' traffic, and Unowned that of sockets whose owner was not found.
	Peers   []Peer `json:"peers,omitempty"`
	Unowned []Peer `json:"unowned,omitempty"`
}

// Peer is the traffic with one address or, with none, with all the lesser ones.
type Peer struct {
	Address netip.Addr `json:"address,omitzero"`
	sampler.SocketTotal
}

func (l *ledger) summarise(networks *networkCache) *Sighting {
	sums := [2]map[path]totals{maps.Clone(l.closed[unknown]), maps.Clone(l.closed[job])}
	for _, e := range l.open {
		if who := l.ownerOf(e); who != foreign && e.remote.IsValid() {
			sums[who][e.path] = sums[who][e.path].plus(e.totals)
		}
	}
	return &Sighting{Peers: peersOf(sums[job], networks), Unowned: peersOf(sums[unknown], networks)}
}

func peersOf(sums map[path]totals, networks *networkCache) []Peer {
	type key struct {
		address netip.Addr
		name    string
	}
	byPeer := map[key]totals{}
	for at, sum := range sums {
		if in, out, remote := interfacesOf(at, networks.knowing(at.local)); remote {
			byPeer[key{at.remote, in}] = byPeer[key{at.remote, in}].plus(totals{received: sum.received})
			byPeer[key{at.remote, out}] = byPeer[key{at.remote, out}].plus(totals{sent: sum.sent})
		}
	}
	var peers []Peer
	for k, sum := range byPeer {
		peers = append(peers, Peer{k.address, sampler.SocketTotal{Interface: k.name, Sent: sum.sent, Received: sum.received}})
	}
	slices.SortFunc(peers, func(a, b Peer) int {
		return cmp.Or(cmp.Compare(b.Sent+b.Received, a.Sent+a.Received), a.Address.Compare(b.Address), cmp.Compare(a.Interface, b.Interface))
	})
	if len(peers) <= maxPeers {
		return peers
	}
	kept := slices.Clip(peers[:maxPeers])
	for _, lesser := range byInterface(peers[maxPeers:]) {
		kept = append(kept, Peer{SocketTotal: lesser})
	}
	return kept
}

// interfacesOf returns where a path's bytes come in and go out. They differ
// when a socket is bound to one network's address and its peer is on another.
func interfacesOf(at path, networks []network) (in, out string, remote bool) {
	for _, n := range networks {
		if n.prefix.Addr() == at.remote {
			return "", "", false
		}
		if n.prefix.Addr() == at.local {
			in = n.name
		}
	}
	for _, n := range networks {
		if n.prefix.Contains(at.remote) && (out == "" || n.name == in) {
			out = n.name
		}
	}
	return in, cmp.Or(out, in), true
}

func byInterface(peers []Peer) []sampler.SocketTotal {
	var sums []sampler.SocketTotal
	for _, peer := range peers {
		i := slices.IndexFunc(sums, func(s sampler.SocketTotal) bool { return s.Interface == peer.Interface })
		if i < 0 {
			i, sums = len(sums), append(sums, sampler.SocketTotal{Interface: peer.Interface})
		}
		sums[i].Sent += peer.Sent
		sums[i].Received += peer.Received
	}
	return sums
}

// Resolve sorts the traffic by whether its other end is one of the job's nodes.
func (s *Sighting) Resolve(inJob func(netip.Addr) bool) *sampler.Ranks {
	ranks := s.Ranks
	var inside []Peer
	strangers := 0
	for _, peer := range s.Peers {
		switch {
		case peer.Address.IsValid() && !inJob(peer.Address):
			strangers++
			ranks.Outside += peer.Sent + peer.Received
		case peer.Address.IsValid() || strangers <= maxPeers/2:
			// The lesser peers, which come last, are taken to be like the greater.
			inside = append(inside, peer)
		default:
			ranks.Unowned += peer.Sent + peer.Received
		}
	}
	for _, peer := range s.Unowned {
		if !peer.Address.IsValid() || inJob(peer.Address) {
			ranks.Unowned += peer.Sent + peer.Received
		}
	}
	ranks.Sockets = byInterface(inside)
	return &ranks
}
