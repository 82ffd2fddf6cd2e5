package verdict

import (
	"ibwrap/internal/model/reason"
	"ibwrap/profiles"
)

// doubtSharedVerbs is for a node on which the scheduler ran another job too. If the
// kernel does not tell who held the adapter, its traffic may be all that job's.
func (j *judgement) doubtSharedVerbs(i int) {
	verbs := &j.views[i].verbs
	if verbs.basis != VerbsOfNode || verbs.counted.larger() <= j.noise(i, profiles.Verbs) {
		return
	}
	verbs.ambiguous.add(verbs.counted)
	verbs.counted = exchange{}
	verbs.doubt = reason.Neighbour
}
