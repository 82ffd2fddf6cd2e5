package verdict

import (
	"ibwrap/profiles"
	"ibwrap/sampler"
)

// Certainty says how safely a fallback can be acted on while the job still runs.
type Certainty int

// The degrees of certainty, weakest first.
const (
	// Tentative means that there is no fallback, or that later traffic may undo it.
	Tentative Certainty = iota
	// Likely means that much node-wide traffic took a slower transport.
	Likely
	// Certain means that no later traffic can excuse the ranks' own TCP.
	Certain
)

// likelyBytes is how much node-wide traffic on one node makes a fallback likely.
const likelyBytes = 32 << 20

// certainty weighs the fallback of one node, which has been judged.
func (j *judgement) certainty(i int) Certainty {
	node, outcome := j.nodes[i], &j.result.Nodes[i]
	if !outcome.Fallback {
		return Tentative
	}
	// Until the ranks appear, the node's traffic may be staging or a neighbour's.
	awaitingRanks := len(j.nodes) > 1 && node.Ranks != nil && node.Ranks.Seen == 0 && node.Ranks.Gap == ""
	certainty := Tentative
	for _, transport := range outcome.Transports {
		switch {
		case transport == profiles.Verbs || transport == j.profile.Expect:
		case j.profile.AllowTCP == 0 && j.ownTCPIsInexcusable(i, transport):
			return Certain
		case !awaitingRanks && *outcome.AtLeast.Of(transport) > likelyBytes:
			certainty = Likely
		}
	}
	return certainty
}

// ownTCPIsInexcusable reports whether the ranks moved so much over a socket
// transport that no amount of RDMA beside it makes it mere management traffic.
func (j *judgement) ownTCPIsInexcusable(i int, transport profiles.Transport) bool {
	return j.nodes[i].Usage.Own.Of(transport).busier() > sampler.Bytes(j.profile.Thresholds.NoiseFloor)
}
