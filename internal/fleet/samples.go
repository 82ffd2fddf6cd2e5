package fleet

import (
	"fmt"
	"slices"
	"time"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/ranks"
	"ibwrap/internal/reason"
	"ibwrap/sampler"
)

// Sample is one node's measurements so far.
type Sample struct {
	Host          string
	Before, After *sampler.Snapshot
	Ranks         *sampler.Ranks
	Software      *sampler.Software
	// SampledAt is when After came. It is zero if After is only the baseline.
	SampledAt time.Time
	// Lost says why After is from before the job's end. It is empty for a final sample.
	Lost reason.MissingCode
}

// Missing is a node that could not be given an agent.
type Missing struct {
	Host   string
	Reason reason.Missing
}

// Samples returns the latest from each node, and the nodes that have no agent.
// A last sample is final if it came no more than grace before Stop.
func (f *Fleet) Samples(clues ranks.Clues, grace time.Duration) ([]Sample, []Missing) {
	f.mu.Lock()
	defer f.mu.Unlock()
	witnesses := make([]ranks.Witness, len(f.nodes.list))
	for i, n := range f.nodes.list {
		witnesses[i] = ranks.Witness{Addresses: n.hello.Addresses, Sighting: n.sighting}
	}
	resolved := ranks.Resolve(witnesses, clues)

	samples := make([]Sample, len(f.nodes.list))
	timesNamed := make(map[string]int, len(f.nodes.list))
	for i, n := range f.nodes.list {
		s := Sample{
			Host:      n.hello.Name,
			Before:    n.baseline,
			After:     n.latest,
			Ranks:     resolved[i],
			Software:  n.software,
			SampledAt: n.sampledAt,
		}
		// Containers and careless images give several nodes one name.
		timesNamed[s.Host]++
		if timesNamed[s.Host] > 1 {
			s.Host = fmt.Sprintf("%s#%d", s.Host, timesNamed[s.Host])
		}
		switch {
		case !n.finished():
			s.Lost = reason.AgentLost
		case f.stoppedAt.IsZero() || n.finishedAt.Before(f.stoppedAt.Add(-grace)):
			s.Lost = reason.AgentStoppedEarly
		}
		samples[i] = s
	}
	slices.SortFunc(samples, func(a, b Sample) int { return hostlist.Compare(a.Host, b.Host) })
	return samples, slices.Clone(f.nodes.missing)
}
