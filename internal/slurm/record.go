package slurm

import (
	"cmp"
	"fmt"
	"slices"

	"ibwrap/internal/observer"
	"ibwrap/internal/reason"
	"ibwrap/profiles"
	"ibwrap/report"
)

// maxComponents is Slurm's limit on a heterogeneous job, whose ids are consecutive.
const maxComponents = 128

// Record merges one run of a job: the nth, counted from 1, or with 0 the last.
func (r *Reader) Record(id JobID, nth int, profile *profiles.Profile) (*report.Record, error) {
	runs := splitRuns(r.find(id))
	if len(runs) == 0 {
		return nil, fmt.Errorf("the spool has no job %s", id)
	}
	if nth < 0 || nth > len(runs) {
		return nil, fmt.Errorf("job %s has runs 1 to %d", id, len(runs))
	}
	if nth == 0 && len(runs) > 1 {
		r.warn(fmt.Sprintf("job %s ran %d times; this is the last run, and --run N shows another", id, len(runs)))
	}
	return runs[cmp.Or(nth, len(runs))-1].record(profile), nil
}

// record needs whole entries.
func (r run) record(profile *profiles.Profile) *report.Record {
	census := r.census()
	evidence := &observer.Evidence{
		SlurmJobs: []string{r[0].Job.String()},
		Extent:    census.Extent(),
		Job:       report.Job{SlurmID: cmp.Or(r.arrayTask(), r[0].Job.String()), User: r[0].User},
	}
	for _, e := range r {
		evidence.Nodes = append(evidence.Nodes, e.node())
		if component := e.Component.String(); !slices.Contains(evidence.SlurmJobs, component) {
			evidence.SlurmJobs = append(evidence.SlurmJobs, component)
		}
	}
	record := observer.Merge(evidence, profile)
	record.Coverage.Expected = max(census.Allocated, census.Reported)
	return record
}

func (e *entry) node() observer.Node {
	n := observer.Node{Node: report.Node{Host: e.Host, Shared: e.Shared}}
	switch {
	case e.End.IsZero():
		n.SetMissing(reason.Missing{Code: reason.NoEpilog})
	case !e.isMeasured():
		n.SetMissing(reason.Missing{Code: reason.NoProlog})
	default:
		n.Before = e.Before
		n.After = e.After
		n.Observation = e.Observation
	}
	n.Addresses = e.Addresses
	return n
}

// find returns a job's entries. A component of a heterogeneous job is filed under
// its leader, which is the nearest lower id that has entries.
func (r *Reader) find(id JobID) []*entry {
	if found := r.entriesOf(id, wholeEntry); len(found) > 0 {
		return found
	}
	for leader := id - 1; leader > 0 && id-leader < maxComponents; leader-- {
		summaries := r.entriesOf(leader, summaryOnly)
		if slices.ContainsFunc(summaries, func(e *entry) bool { return e.Component == id }) {
			return r.entriesOf(leader, wholeEntry)
		}
		if len(summaries) > 0 {
			return nil
		}
	}
	return nil
}

func (r *Reader) entriesOf(id JobID, part entryPart) []*entry {
	return entries(id, r.inEachSpool(id.dir()), part, r.warn)
}
