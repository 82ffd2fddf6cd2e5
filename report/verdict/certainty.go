package verdict

import "ibwrap/profiles"

// Certainty says how safely a fallback can be acted on while the job still runs.
type Certainty int

// The degrees of certainty, weakest first.
const (
	// Tentative means that there is no fallback, or that later traffic may undo it.
	Tentative Certainty = iota
	// Likely means that much traffic took a slower transport. It is enough for a warning.
	Likely
	// Certain means that the ranks' own TCP with the job's nodes is past excusing.
	// Nothing less is enough to end a job.
	Certain
)

const (
	// likelyBytes is how much traffic on one node makes a fallback likely.
	likelyBytes = 32 << 20
	// mostControlTraffic is more than a job's control messages come to before its
	// data begins to move. It matters where verbs may yet excuse some TCP.
	mostControlTraffic = 1 << 30
)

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
		own := exchangeOf(*node.Usage.Own.Of(transport))
		switch {
		case transport == profiles.Verbs || transport == j.profile.Expect:
		case j.isInexcusable(own) && (!j.mayExcuseSockets() || own.larger() > mostControlTraffic):
			return Certain
		case !awaitingRanks && *outcome.AtLeast.Of(transport) > likelyBytes:
			certainty = Likely
		}
	}
	return certainty
}
