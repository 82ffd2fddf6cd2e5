package slurm

import (
	"cmp"
	"fmt"
	"slices"

	"ibwrap/internal/hostlist"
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
	chosen := runs[cmp.Or(nth, len(runs))-1]
	slices.SortFunc(chosen, func(a, b *entry) int { return hostlist.Compare(a.Host, b.Host) })
	nodes := make([]report.Node, len(chosen))
	for i, e := range chosen {
		nodes[i] = report.Node{Host: e.Host, Shared: e.Shared}
		switch {
		case e.End.IsZero():
			nodes[i].SetMissing(reason.Missing{Code: reason.NoEpilog})
		case e.Usage == nil:
			nodes[i].SetMissing(reason.Missing{Code: reason.NoProlog})
		default:
			nodes[i].Before = e.Before
			nodes[i].After = e.After
		}
	}
	census := chosen.census()
	job := report.Job{SlurmID: chosen[0].Job.String(), User: chosen[0].User}
	record := report.New(nodes, census.Extent(), job, profile)
	record.Coverage.Expected = max(census.Allocated, census.Reported)
	return record, nil
}

// find returns a job's entries. A component of a heterogeneous job is filed under
// its leader, which is the nearest lower id that has entries.
func (r *Reader) find(id JobID) []*entry {
	if entries := r.entriesOf(id, wholeEntry); len(entries) > 0 {
		return entries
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
	return r.entries(id, r.inEachSpool(id.dir()), part)
}
