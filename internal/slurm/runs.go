package slurm

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/reason"
	"ibwrap/profiles"
	"ibwrap/report"
	"ibwrap/report/verdict"
)

// maxComponents is Slurm's limit on a heterogeneous job, whose ids are consecutive.
const maxComponents = 128

// run is the entries of one run of a job. A requeued job has several.
type run []*entry

// splitRuns returns a job's runs, oldest first. It does not ask the entries'
// times to overlap, because the nodes' clocks may differ by more than a job lasts.
func splitRuns(entries []*entry) []run {
	began := func(e *entry) time.Time { return cmp.Or(e.Start, e.End) }
	slices.SortFunc(entries, func(a, b *entry) int {
		// An epilog that was cut off leaves its start beside its end; the end wins.
		return cmp.Or(began(a).Compare(began(b)), b.End.Compare(a.End))
	})
	var runs []run
	var starts map[string]time.Time
	var sizes map[JobID]int
	var restart *int
	for _, e := range entries {
		start, repeated := starts[e.Host]
		if repeated && start.Equal(began(e)) {
			continue
		}
		full := e.Nodes > 0 && sizes[e.Component] >= e.Nodes
		if len(runs) == 0 || repeated || full || restart != nil && e.Restart != nil && *restart != *e.Restart {
			runs, starts, sizes, restart = append(runs, nil), map[string]time.Time{}, map[JobID]int{}, nil
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], e)
		starts[e.Host], restart = began(e), cmp.Or(restart, e.Restart)
		sizes[e.Component]++
	}
	return runs
}

// census counts the nodes that Slurm gave the run, and those that reported.
func (r run) census() verdict.Census {
	sizes := map[JobID]int{}
	for _, e := range r {
		sizes[e.Component] = e.Nodes
	}
	census := verdict.Census{Reported: len(r)}
	for _, size := range sizes {
		census.Allocated += size
	}
	// A leader that is not among the components is a part that never reported.
	if _, hasLeader := sizes[r[0].Job]; !hasLeader {
		census.Allocated++
	}
	return census
}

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
			nodes[i].Before, nodes[i].After = e.Before, e.After
		}
	}
	census := chosen.census()
	record := report.New(nodes, census.Extent(), report.Job{SlurmID: chosen[0].Job.String(), User: chosen[0].User}, profile)
	record.Coverage.Expected = max(census.Allocated, census.Reported)
	return record, nil
}

// find returns a job's entries or, for a heterogeneous job's component, its leader's.
func (r *Reader) find(id JobID) []*entry {
	read := func(leader JobID, whole bool) []*entry {
		dirs := make([]root, len(r.roots))
		for i, spool := range r.roots {
			dirs[i] = root{filepath.Join(spool.dir, leader.dir()), spool.owner}
		}
		return r.entries(leader, dirs, whole)
	}
	if entries := read(id, true); len(entries) > 0 {
		return entries
	}
	for leader := id - 1; leader > 0 && id-leader < maxComponents; leader-- {
		if entries := read(leader, false); slices.ContainsFunc(entries, func(e *entry) bool { return e.Component == id }) {
			return read(leader, true)
		} else if len(entries) > 0 {
			break
		}
	}
	return nil
}
