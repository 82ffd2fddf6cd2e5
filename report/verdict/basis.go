package verdict

// maxUnownedShare is how much of the ranks' traffic may be of doubtful owner
// before their sockets stop speaking for the node.
const maxUnownedShare = 0.01

// chooseBases decides, node by node, whether the ranks' own sockets can replace
// the node-wide figures. Any doubt keeps the node-wide ones.
func (j *judgement) chooseBases() {
	floor := float64(j.profile.Thresholds.JobSocketFloor)
	for i, node := range j.nodes {
		basis := &j.result.Nodes[i].Basis
		*basis = BasisNode
		ranks := node.Ranks
		if node.Usage == nil || ranks == nil || ranks.Gap != "" {
			continue
		}
		own := float64(node.Usage.Own.IPoIB.busier()) + float64(node.Usage.Own.Ethernet.busier())
		switch {
		case float64(ranks.Unowned) > max(floor, maxUnownedShare*own):
		case j.open && float64(ranks.Outside) > floor:
			// Those hosts may be the job's unsampled nodes.
		case ranks.Seen > 0 && ranks.Seen >= ranks.Local:
			*basis = BasisJob
		case ranks.Seen == 0 && j.allRanksFound:
			*basis = BasisUnused
		}
	}
}
