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
	// Shared means that it shared a node, whose figures then prove nothing about it.
	Shared bool     `json:"shared"`
	Hosts  []string `json:"nodes"`
	// Outcomes are the nodes', in the order of Hosts.
	Outcomes []verdict.Outcome `json:"-"`
}

// Jobs yields every job in order of id. It holds only one directory of jobs in memory at a time.
func (r *Reader) Jobs(profile *profiles.Profile) iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		buckets := r.childrenByNumber(r.inEachSpool("jobs"))
		for _, bucket := range slices.Sorted(maps.Keys(buckets)) {
			for _, job := range r.readBucket(buckets[bucket], profile) {
				if !yield(job) {
					return
				}
			}
		}
	}
}

// readBucket returns, in order of id, the jobs below one "jobs/<id div 1000>" of each spool.
func (r *Reader) readBucket(bucket []spoolDir, profile *profiles.Profile) []*Job {
	dirs := r.childrenByNumber(bucket)
	ids := slices.Sorted(maps.Keys(dirs))
	jobs := make([]*Job, len(ids))
	var readers errgroup.Group
	// There are more readers than cores, because they mostly wait for a shared file system.
	readers.SetLimit(2 * min(8, runtime.NumCPU()))
	for i, id := range ids {
		readers.Go(func() error {
			jobs[i] = summarise(splitRuns(r.entries(id, dirs[id], summaryOnly)), profile)
			return nil
		})
	}
	_ = readers.Wait()
	return slices.DeleteFunc(jobs, func(job *Job) bool { return job == nil })
}

// childrenByNumber returns the directories' children by the numbers that name them.
func (r *Reader) childrenByNumber(dirs []spoolDir) map[JobID][]spoolDir {
	children := map[JobID][]spoolDir{}
	for _, dir := range dirs {
		for _, name := range hostfs.List(dir.path) {
			path := filepath.Join(dir.path, name)
			number, err := strconv.ParseUint(name, 10, 32)
			if err != nil {
				r.warn("skipped " + path + ": not part of a spool")
				continue
			}
			id := JobID(number)
			children[id] = append(children[id], spoolDir{path: path, owner: dir.owner})
		}
	}
	return children
}

// summarise judges a job's last run. It returns nil if there is no run.
func summarise(runs []run, profile *profiles.Profile) *Job {
	if len(runs) == 0 {
		return nil
	}
	last := runs[len(runs)-1]
	job := &Job{ID: last[0].Job, User: last[0].User, Runs: len(runs)}
	nodes := make([]verdict.Node, len(last))
	for i, e := range last {
		nodes[i] = verdict.Node{Usage: e.Usage, Shared: e.Shared}
		job.Hosts = append(job.Hosts, e.Host)
		job.Shared = job.Shared || e.Shared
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
