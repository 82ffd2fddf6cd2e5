package slurm

import (
	"iter"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"ibwrap/internal/hostfs"
	"ibwrap/profiles"
	"ibwrap/report"
	"ibwrap/report/verdict"
)

// Job is one line of a listing: a job's last run.
type Job struct {
	ID   JobID  `json:"job"`
	User string `json:"user"`
	// End is when its last node ended or, while it runs, began.
	End  time.Time `json:"end"`
	Runs int       `json:"runs"`
	verdict.Outcome
	Coverage report.Coverage `json:"coverage"`
	// Shared means that it shared a node, whose figures are held against nobody.
	Shared bool     `json:"shared"`
	Hosts  []string `json:"nodes"`
	// Outcomes are the nodes', in the order of Hosts.
	Outcomes []verdict.Outcome `json:"-"`
}

// Jobs yields every job in order of id. It holds one directory of them at a time.
func (r *Reader) Jobs(profile *profiles.Profile) iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		var tops []root
		for _, spool := range r.roots {
			tops = append(tops, root{filepath.Join(spool.dir, "jobs"), spool.owner})
		}
		buckets := r.numbered(tops)
		for _, bucket := range slices.Sorted(maps.Keys(buckets)) {
			dirs := r.numbered(buckets[bucket])
			ids := slices.Sorted(maps.Keys(dirs))
			jobs := make([]*Job, len(ids))
			var readers errgroup.Group
			// More than the cores, since a shared file system is mostly waited for.
			readers.SetLimit(2 * min(8, runtime.NumCPU()))
			for i, id := range ids {
				readers.Go(func() error {
					jobs[i] = summarise(splitRuns(r.entries(id, dirs[id], false)), profile)
					return nil
				})
			}
			_ = readers.Wait()
			for _, job := range jobs {
				if job != nil && !yield(job) {
					return
				}
			}
		}
	}
}

// numbered returns the directories' children by the numbers that name them.
func (r *Reader) numbered(dirs []root) map[JobID][]root {
	children := map[JobID][]root{}
	for _, dir := range dirs {
		for _, name := range hostfs.List(dir.dir) {
			path := filepath.Join(dir.dir, name)
			if number, err := strconv.ParseUint(name, 10, 32); err == nil {
				children[JobID(number)] = append(children[JobID(number)], root{path, dir.owner})
			} else {
				r.warn("skipped " + path + ": not part of a spool")
			}
		}
	}
	return children
}

func summarise(runs []run, profile *profiles.Profile) *Job {
	if len(runs) == 0 {
		return nil
	}
	last := runs[len(runs)-1]
	job := &Job{ID: last[0].Job, User: last[0].User, Runs: len(runs)}
	nodes := make([]verdict.Node, len(last))
	for i, e := range last {
		nodes[i] = verdict.Node{Usage: e.Usage, Shared: e.Shared}
		job.Hosts, job.Shared = append(job.Hosts, e.Host), job.Shared || e.Shared
		job.End = slices.MaxFunc([]time.Time{job.End, e.Start, e.End}, time.Time.Compare)
		if e.Usage != nil {
			job.Coverage.Sampled++
		}
	}
	census := last.census()
	result := verdict.Judge(nodes, census.Extent(), profile)
	job.Outcome = result.Outcome
	job.Outcomes = result.Nodes
	job.Coverage.Expected = max(census.Allocated, census.Reported)
	return job
}
