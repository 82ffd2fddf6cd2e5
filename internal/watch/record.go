package watch

import (
	"cmp"
	"slices"
	"time"

	"ibwrap/internal/fleet"
	"ibwrap/internal/hostlist"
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
	samples, missing := o.samples(plan, ending)
	if slices.ContainsFunc(samples, func(s fleet.Sample) bool { return s.Lost != "" && ending.accepts(s) }) {
		job.CutShort = true
	}
	nodes := toNodes(samples, missing, ending)
	// A script says less of how a fix is spelled than the launcher in it.
	if first := o.launchers.first; first != nil && plan.Family == launcher.Other {
		plan = first.plan
		job.FoundLauncher = string(plan.Family)
		job.LauncherVersion = plan.Version()
	}
	o.traceOrigins(nodes, plan)
	extent := o.extent(nodes)

	var launches []report.Launch
	for _, l := range o.allLaunches(samples) {
		launches = append(launches, l.Launch)
		job.Program = cmp.Or(job.Program, l.Program)
		if !o.isWindow() && (len(l.missed) > 0 || l.lostNodes) {
			job.MissedLaunches++
			job.MissedHosts = append(job.MissedHosts, l.missed...)
		}
		if l.lostNodes {
			extent = verdict.Short
		}
	}
	slices.SortFunc(job.MissedHosts, hostlist.Compare)
	job.MissedHosts = slices.Compact(job.MissedHosts)
	job.NoWait = o.hosts.startedBeside
	if !o.isWindow() {
		job.Discovery = o.hosts.discovery
	}
	if i := slices.IndexFunc(samples, func(s fleet.Sample) bool { return len(s.Stints) > 0 }); i >= 0 {
		job.Launcher = cmp.Or(job.Launcher, samples[i].Stints[0].Family)
	}

	record := report.New(nodes, extent, job, o.options.Profile)
	record.SetLaunches(launches)
	record.Timeline = o.live.timeline.endingIn(record, elapsed(samples, record.Nodes))
	return record
}

// Nodes returns what the agents have sent, not yet judged.
func (o *Observation) Nodes(plan *launcher.Plan, ending Ending) []report.Node {
	samples, missing := o.samples(plan, ending)
	nodes := toNodes(samples, missing, ending)
	o.traceOrigins(nodes, plan)
	return nodes
}

func (o *Observation) samples(plan *launcher.Plan, ending Ending) ([]fleet.Sample, []fleet.Missing) {
	clues := ranks.Clues{SlurmJobs: slices.Clone(o.selector.SlurmJobs)}
	if o.launchers.watch != nil {
		clues.Launchers = o.launchers.watch.Endpoints
		clues.OnlyLaunchers = o.isWindow()
	}
	for _, allocation := range plan.Allocations {
		clues.SlurmJobs = append(clues.SlurmJobs, allocation.JobID)
	}
	samples, missing := o.fleet.Samples(clues, ending.Grace)
	// A script's own node was sampled in case the job runs there. A login node is none of the job's.
	if !o.hosts.namedHere && o.launchers.first != nil && len(samples)+len(missing) > 1 {
		samples = slices.DeleteFunc(samples, func(s fleet.Sample) bool {
			return s.InProcess && (s.Ranks == nil || s.Ranks.Seen == 0)
		})
	}
	return samples, missing
}

func (o *Observation) extent(nodes []report.Node) verdict.Extent {
	return verdict.Census{Reported: len(nodes), Chosen: o.options.NodesAreChosen()}.Extent()
}

// traceOrigins says of each node's settings where they were made, which reads the job's scripts.
func (o *Observation) traceOrigins(nodes []report.Node, plan *launcher.Plan) {
	// Without the user's rights, the settings keep the origins that the agents gave them.
	_ = o.owner.Read(func() {
		origins := software.NewOrigins(plan.Handover())
		for i := range nodes {
			nodes[i].Software = origins.Trace(nodes[i].Software)
		}
	})
}

func toNodes(samples []fleet.Sample, missing []fleet.Missing, ending Ending) []report.Node {
	nodes := make([]report.Node, 0, len(samples)+len(missing))
	for _, s := range samples {
		node := report.Node{Host: s.Host}
		if !ending.accepts(s) {
			node.SetMissing(reason.Missing{Code: s.Lost})
		} else {
			node.Before = s.Before
			node.After = s.After
			node.Ranks = s.Ranks
			node.Software = s.Software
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
