package observer

import (
	"cmp"
	"net/netip"
	"slices"

	"ibwrap/internal/ranks"
	"ibwrap/profiles"
	"ibwrap/report"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// Node is one of a job's nodes, as the hooks left it.
type Node struct {
	report.Node
	Addresses []netip.Addr
	// Observation is nil for a node without an observer, whose figures stay node-wide.
	Observation *Observation
}

// Evidence is a job's nodes, and what else is known of it.
type Evidence struct {
	Nodes []Node
	// SlurmJobs are the numbers of the job's components.
	SlurmJobs []string
	Extent    verdict.Extent
	Job       report.Job
}

// Merge makes a job's record, as the wrapper would from its agents' messages.
// It may alter e.Nodes, but not what they point to.
func Merge(e *Evidence, profile *profiles.Profile) *report.Record {
	// Nobody could tell the ranks' traffic with such a node, whose hooks are older, from that with a file server.
	if slices.ContainsFunc(e.Nodes, func(n Node) bool { return n.After != nil && len(n.Addresses) == 0 && n.Observation == nil }) {
		for i := range e.Nodes {
			e.Nodes[i].Observation = nil
		}
	}
	resolver := newResolver(e)
	launches := groupStints(e.Nodes, resolver)
	for i := range e.Nodes {
		if n := &e.Nodes[i]; n.Observation != nil {
			n.Ranks = byRoot(resolver.Resolve(n.Observation.Sighting))
			n.After = n.Observation.asUserSees(n.After)
		}
	}
	judged := make([]report.Launch, len(launches))
	for i, l := range launches {
		l.shareOrigins()
		judged[i] = report.Launch{Program: l.program(), Nodes: l.hosts()}
		if len(launches) > 1 {
			judged[i] = l.judge(resolver, e.Extent, profile)
		}
	}
	job := e.Job
	job.MoreLaunches = slices.ContainsFunc(e.Nodes, func(n Node) bool { return n.Observation != nil && n.Observation.MoreStints })
	if len(launches) > 0 {
		leading := launches[leadingLaunch(launches, judged)]
		job.Program = leading.program()
		job.Launcher = leading.family()
		// Each node speaks for the leading launch if it took part, and otherwise for its last.
		for _, l := range append(slices.Clone(launches), leading) {
			for _, part := range l.parts {
				part.node.Software = cmp.Or(part.Software, part.node.Software)
			}
		}
	}
	nodes := make([]report.Node, len(e.Nodes))
	for i := range e.Nodes {
		nodes[i] = e.Nodes[i].Node
	}
	record := report.New(nodes, e.Extent, job, profile)
	record.SetLaunches(judged)
	return record
}

func newResolver(e *Evidence) *ranks.Resolver {
	witnesses := make([]ranks.Witness, len(e.Nodes))
	for i, n := range e.Nodes {
		witnesses[i].Addresses = n.Addresses
		if n.Observation == nil {
			continue
		}
		// The stints' keys tie the daemons that ssh started to the job's launcher.
		sighting := *n.Observation.Sighting
		sighting.Stints = nil
		for _, s := range n.Observation.Stints {
			sighting.Stints = append(sighting.Stints, s.Stint)
		}
		witnesses[i].Sighting = &sighting
	}
	return ranks.NewResolver(witnesses, ranks.Clues{SlurmJobs: e.SlurmJobs})
}

func byRoot(seen *sampler.Ranks) *sampler.Ranks {
	seen.ByRoot = true
	return seen
}

// asUserSees corrects a snapshot that root took, to whom every device is open.
func (o *Observation) asUserSees(snapshot *sampler.Snapshot) *sampler.Snapshot {
	corrected := *snapshot
	corrected.Ports = slices.Clone(snapshot.Ports)
	for i, port := range snapshot.Ports {
		if port.Access != nil {
			access := *port.Access
			access.Problem = cmp.Or(access.Problem, o.DeviceProblems[access.Path])
			corrected.Ports[i].Access = &access
		}
	}
	return &corrected
}

// leadingLaunch returns the index of the launch that says most of the job: one that fell
// back, then one with MPI, then the one that moved most, and then the latest.
func leadingLaunch(launches []*launch, judged []report.Launch) int {
	weight := func(i int) []sampler.Bytes {
		moved := &judged[i].AtLeast
		switch {
		case judged[i].Fallback:
			return []sampler.Bytes{2, moved.IPoIB + moved.Ethernet}
		case launches[i].hasMPI():
			return []sampler.Bytes{1, moved.Verbs + moved.IPoIB + moved.Ethernet}
		}
		return []sampler.Bytes{0, moved.Verbs + moved.IPoIB + moved.Ethernet}
	}
	leading := 0
	for i := range launches {
		if slices.Compare(weight(i), weight(leading)) >= 0 {
			leading = i
		}
	}
	return leading
}
