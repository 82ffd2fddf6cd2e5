package fleet

import (
	"cmp"
	"slices"
	"time"

	"ibwrap/internal/ranks"
	"ibwrap/internal/stacks"
	"ibwrap/internal/wire"
	"ibwrap/sampler"
)

// Stint is one of the job's launches on one node, so far.
type Stint struct {
	Host string
	// Key, Family, Program and LauncherID are those of [ranks.Stint].
	Key, Family, Program string
	LauncherID           int
	// Began is when its first rank was seen. Ended is zero while it runs.
	Began, Ended  time.Time
	Before, After *sampler.Snapshot
	Software      *sampler.Software

	window   ranks.Window
	resolver *ranks.Resolver
	// node and kept are where the fleet keeps it.
	node *node
	kept *Stint
}

// Ranks returns what the node saw of this launch, as if it were the whole job.
func (s *Stint) Ranks() *sampler.Ranks { return s.resolver.ResolveWindow(s.window) }

// followStints takes a message before it becomes the node's latest. The agent sends
// one whenever a launch ends, so each launch lies between two of them.
func (n *node) followStints(m *wire.Message) {
	var listed []ranks.Stint
	if m.Sighting != nil {
		listed = m.Sighting.Stints
	}
	now := time.Now()
	for _, s := range n.stints {
		stillListed := slices.ContainsFunc(listed, func(l ranks.Stint) bool { return l.Number == s.window.Stint.Number })
		if s.Ended.IsZero() && !stillListed {
			// The message that told of its end was lost.
			s.Ended = now
		}
	}
	for _, l := range listed {
		s := n.stint(l.Number)
		if s == nil {
			s = n.addStint(l)
		}
		s.Key = l.Key
		s.LauncherID = l.LauncherID
		s.Program = cmp.Or(s.Program, l.Program)
		s.After = m.Snapshot
		s.window.Stint = l
		s.window.After = m.Sighting
		s.window.Overlapped = s.window.Overlapped || len(listed) > 1
		if l.Ended {
			s.Ended = now
		}
	}
	for _, description := range m.Descriptions {
		if s := n.stint(description.Stint); s != nil {
			s.Software = description.Software
			s.Program = cmp.Or(description.Program, s.Program)
		}
	}
}

func (n *node) stint(number int) *Stint {
	for _, s := range slices.Backward(n.stints) {
		if s.window.Stint.Number == number {
			return s
		}
	}
	return nil
}

func (n *node) addStint(l ranks.Stint) *Stint {
	s := &Stint{Family: l.Family, Before: n.baseline, node: n}
	s.Began = n.startedAt.Add(time.Duration(l.Seconds * float64(time.Second)))
	if l.Number > 1 {
		s.Before = n.latest
		s.window.Before = n.sighting
	}
	n.stints = append(n.stints, s)
	return s
}

// jobsStints returns copies of the node's stints that are the job's.
func (n *node) jobsStints(host string, resolver *ranks.Resolver) (stints []Stint) {
	for _, s := range n.stints {
		if n.sighting != nil && resolver.IsJobs(&s.window.Stint, n.sighting) {
			copied := *s
			copied.Host = host
			copied.resolver = resolver
			copied.kept = s
			stints = append(stints, copied)
		}
	}
	return stints
}

// moreTelling chooses the description that speaks for a node: a rank's rather than
// a stand-in's, one with MPI or NCCL rather than one without, and then the later.
func moreTelling(earlier, later *sampler.Software) *sampler.Software {
	weight := func(s *sampler.Software) int {
		switch {
		case s == nil:
			return 0
		case !s.OfRank:
			return 1
		case s.Stack == "" && !stacks.NCCL.In(s.Loaded):
			return 2
		}
		return 3
	}
	if weight(later) >= weight(earlier) {
		return later
	}
	return earlier
}

// Forget frees stints that have been judged. A job may have thousands.
func (f *Fleet) Forget(stints []Stint) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range stints {
		s.node.software = moreTelling(s.node.software, s.Software)
		s.node.stints = slices.DeleteFunc(s.node.stints, func(kept *Stint) bool { return kept == s.kept })
	}
}
