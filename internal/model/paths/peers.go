package paths

import (
	"fmt"

	"ibwrap/sampler"
)

// maxPeers bounds the work of finding a value that suits all nodes.
const maxPeers = 32

// Peers is the different sets of ports that a job's nodes have. A fix has to suit them all.
type Peers struct {
	seen  map[string]bool
	nodes []*sampler.Snapshot
}

// Add notes a node, unless its ports are like an earlier one's.
func (p *Peers) Add(snapshot *sampler.Snapshot) {
	var key []byte
	for _, port := range snapshot.Ports {
		key = fmt.Appendln(key, port.Name(), port.Fabric, port.Rate.Value, port.Down(), isAccessible(port), bestGID(port).Index)
	}
	if p.seen == nil {
		p.seen = map[string]bool{}
	}
	if !p.seen[string(key)] && len(p.nodes) < maxPeers {
		p.seen[string(key)] = true
		p.nodes = append(p.nodes, snapshot)
	}
}

// snapshots returns the peers, and last the node itself. p may be nil.
func (p *Peers) snapshots(own *sampler.Snapshot) []*sampler.Snapshot {
	if p == nil {
		return []*sampler.Snapshot{own}
	}
	return append(p.nodes[:len(p.nodes):len(p.nodes)], own)
}

// GIDIndex returns the index that suits all of the nodes' RoCE rails, or "".
func (p *Peers) GIDIndex() string {
	return commonGIDIndex(picker{}, "", ncclOwnPath, networksOfAll(p.nodes))
}

func networksOfAll(snapshots []*sampler.Snapshot) [][]*network {
	nodes := make([][]*network, len(snapshots))
	for i, snapshot := range snapshots {
		nodes[i] = networksOf(snapshot)
	}
	return nodes
}
