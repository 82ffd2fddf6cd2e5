package watch

import (
	"slices"
	"time"

	"ibwrap/internal/fleet"
	"ibwrap/internal/ranks"
	"ibwrap/internal/reason"
	"ibwrap/internal/software"
	"ibwrap/launcher"
	"ibwrap/report"
	"ibwrap/report/verdict"
)

// Ending says how an observation ended, which decides the samples that count.
type Ending struct {
	// Grace is how long before Stop the agents may have been ended along with the job.
	Grace time.Duration
	// Interrupted means that the job has not ended well, as at a time limit, which
	// ends its agents too. A node's latest sample then stands in for a last one.
	Interrupted bool
}

// accepts reports whether a node's sample is used. An agent that was told to stop
// has sent a whole one. That happens when Slurm ends the steps first, and the job
// saves its work and exits 0.
func (e Ending) accepts(s fleet.Sample) bool {
	// An agent that fell silent earlier than this did not end with the job.
	const longestSilence = 5 * time.Minute
	return s.Lost != reason.AgentLost || e.Interrupted && time.Since(s.SampledAt) < longestSilence
}

// Record judges the job by what the agents have sent.
func (o *Observation) Record(plan *launcher.Plan, job report.Job, ending Ending) *report.Record {
	samples, missing := o.fleet.Samples(o.clues(plan), ending.Grace)
	if slices.ContainsFunc(samples, func(s fleet.Sample) bool { return s.Lost != "" && ending.accepts(s) }) {
		job.CutShort = true
	}
	nodes := toNodes(samples, missing, plan, ending)
	record := report.New(nodes, o.extent(nodes), job, o.options.Profile)
	record.Timeline = o.live.timeline.endingIn(record)
	return record
}

// Nodes returns what the agents have sent, not yet judged.
func (o *Observation) Nodes(plan *launcher.Plan, ending Ending) []report.Node {
	samples, missing := o.fleet.Samples(o.clues(plan), ending.Grace)
	return toNodes(samples, missing, plan, ending)
}

func (o *Observation) clues(plan *launcher.Plan) ranks.Clues {
	var clues ranks.Clues
	if o.launchers != nil {
		clues.Launchers = o.launchers.Endpoints
	}
	for _, allocation := range plan.Allocations {
		clues.SlurmJobs = append(clues.SlurmJobs, allocation.JobID)
	}
	return clues
}

func (o *Observation) extent(nodes []report.Node) verdict.Extent {
	return verdict.Census{Reported: len(nodes), Chosen: o.options.nodesAreChosen()}.Extent()
}

func toNodes(samples []fleet.Sample, missing []fleet.Missing, plan *launcher.Plan, ending Ending) []report.Node {
	nodes := make([]report.Node, 0, len(samples)+len(missing))
	origins := software.NewOrigins(plan.Handover())
	for _, s := range samples {
		node := report.Node{Host: s.Host}
		if !ending.accepts(s) {
			node.SetMissing(reason.Missing{Code: s.Lost})
		} else {
			node.Before = s.Before
			node.After = s.After
			node.Ranks = s.Ranks
			node.Software = origins.Trace(s.Software)
		}
		nodes = append(nodes, node)
	}
	for _, m := range missing {
		node := report.Node{Host: m.Host}
		node.SetMissing(m.Reason)
		nodes = append(nodes, node)
	}
	return nodes
}
