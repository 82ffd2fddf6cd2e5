package speed

// NodeSpeed is a node's best figures with any partner. Each is nil if it has none.
type NodeSpeed struct {
	Host                     string
	Sends, Receives, Latency *float64
}

// BestOfNodes returns the figures of each node.
func BestOfNodes(result *Result) []*NodeSpeed {
	var nodes []*NodeSpeed
	byHost := map[string]*NodeSpeed{}
	node := func(host string) *NodeSpeed {
		if byHost[host] == nil {
			byHost[host] = &NodeSpeed{Host: host}
			nodes = append(nodes, byHost[host])
		}
		return byHost[host]
	}
	for _, own := range result.Nodes {
		node(own.Host)
	}
	for _, pair := range result.Pairs {
		from, to := node(pair.From), node(pair.To)
		from.Sends = Greater(from.Sends, pair.Rate)
		to.Receives = Greater(to.Receives, pair.Rate)
		if pair.Latency != nil && (from.Latency == nil || *pair.Latency < *from.Latency) {
			from.Latency = pair.Latency
		}
	}
	return nodes
}

// Greater returns the greater of two figures, either of which may be nil.
func Greater(a, b *float64) *float64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}
