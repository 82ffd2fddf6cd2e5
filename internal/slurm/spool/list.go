package spool

import (
	"cmp"
	"iter"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"ibwrap/internal/base/hostfs"
	"ibwrap/profiles"
	"ibwrap/report"
	"ibwrap/report/verdict"
)

// Job is one line of a listing: a job's last run.
type Job struct {
	ID JobID `json:"job"`
	// ArrayTask is the id by which users know an array's task, such as 12_3.
	ArrayTask string `json:"array_task,omitempty"`
	User      string `json:"user"`
	Account   string `json:"account,omitempty"`
	// End is when its last node ended or, if none has, began.
	End time.Time `json:"end"`
	// Running means that no node has ended, or is known to have lost the job.
	Running bool `json:"running"`
	// Seconds is the longest that a node had the job, and NodeHours that for all its
	// nodes. Both are nil unless some node saw its start and its end.
	Seconds   *float64 `json:"seconds"`
	NodeHours *float64 `json:"node_hours"`
	Runs      int      `json:"runs"`
	verdict.Outcome
	Diagnosis
	Coverage report.Coverage `json:"coverage"`
	// Shared means that it shared a node, whose node-wide figures then prove nothing about it.
	Shared bool `json:"shared"`
	// Observed means that every node that reported had an observer.
	Observed bool     `json:"observed"`
	Hosts    []string `json:"nodes"`
	// Outcomes are the nodes', in the order of Hosts.
	Outcomes []NodeOutcome `json:"-"`
	// HasEnded means that End is an epilog's.
	HasEnded bool `json:"-"`
}

// Name returns the id by which the job's user knows it.
func (j *Job) Name() string { return cmp.Or(j.ArrayTask, j.ID.String()) }

// Hours returns the job's node-hours, and 0 while they are not known.
func (j *Job) Hours() float64 {
	if j.NodeHours == nil {
		return 0
	}
	return *j.NodeHours
}

// lister judges jobs by one profile.
type lister struct {
	profile       *profiles.Profile
	profileDigest []byte
	filter        Filter
	warn          func(string)
}

// Jobs yields the jobs that a filter takes, in order of id. It holds only one
// directory of jobs in memory at a time.
func (r *Reader) Jobs(profile *profiles.Profile, filter Filter) iter.Seq[*Job] {
	l := &lister{profile: profile, profileDigest: profileDigest(profile), filter: filter, warn: r.warn}
	return func(yield func(*Job) bool) {
		buckets := childrenByNumber(r.inEachSpool("jobs"), r.warn)
		for _, bucket := range slices.Sorted(maps.Keys(buckets)) {
			for _, job := range l.readBucket(buckets[bucket]) {
				if job != nil && !yield(job) {
					return
				}
			}
		}
	}
}

// readBucket returns, in order of id, the jobs below one "jobs/<id div 1000>" of each
// spool. Those that are left out are nil.
func (l *lister) readBucket(bucket []spoolDir) []*Job {
	dirs := childrenByNumber(bucket, l.warn)
	ids := slices.Sorted(maps.Keys(dirs))
	jobs := make([]*Job, len(ids))
	var taken atomic.Int64
	var readers sync.WaitGroup
	// There are more readers than cores, because they mostly wait for a shared file system.
	for range 2 * min(8, runtime.NumCPU()) {
		readers.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(ids)); i = taken.Add(1) - 1 {
				jobs[i] = l.readJob(ids[i], dirs[ids[i]])
			}
		})
	}
	readers.Wait()
	return jobs
}

// childrenByNumber returns the directories' children by the numbers that name them.
func childrenByNumber(dirs []spoolDir, warn func(string)) map[JobID][]spoolDir {
	children := map[JobID][]spoolDir{}
	for _, dir := range dirs {
		for _, name := range hostfs.List(dir.path) {
			path := filepath.Join(dir.path, name)
			number, err := strconv.ParseUint(name, 10, 32)
			if err != nil {
				warn("skipped " + path + ": not part of a spool")
				continue
			}
			id := JobID(number)
			children[id] = append(children[id], spoolDir{path: path, owner: dir.owner})
		}
	}
	return children
}

// readJob judges a job's last run. It returns nil if there is none, or if the filter leaves it out.
func (l *lister) readJob(id JobID, dirs []spoolDir) *Job {
	runs := splitRuns(entries(id, dirs, summaryOnly, l.warn))
	if len(runs) == 0 {
		return nil
	}
	last := runs[len(runs)-1]
	job := last.outline()
	if !l.filter.takesOutline(job) {
		return nil
	}
	j := last.storedJudgement(l.profileDigest)
	switch {
	case j != nil:
	case slices.ContainsFunc(last, func(e *entry) bool { return e.Observed || e.Judgement != nil }):
		// The files that were skipped above are not to be reported twice.
		var warnings []string
		listed := len(slices.Concat(runs...))
		runs = splitRuns(entries(id, dirs, wholeEntry, func(warning string) { warnings = append(warnings, warning) }))
		if len(slices.Concat(runs...)) < listed {
			for _, warning := range warnings {
				l.warn(warning)
			}
		}
		if len(runs) == 0 {
			return nil
		}
		last = runs[len(runs)-1]
		job = last.outline()
		j = judgementOf(last.record(l.profile))
	default:
		j = last.judgeSummaries(l.profile)
	}
	job.Runs = len(runs)
	job.Outcome = j.Outcome
	job.Diagnosis = j.Diagnosis
	job.Outcomes = j.Nodes
	if l.filter.OnlyFallbacks && !job.Fallback {
		return nil
	}
	return job
}

// outline returns a job without its verdict.
func (r run) outline() *Job {
	job := &Job{ID: r[0].Job, ArrayTask: r.arrayTask(), User: r[0].User, Running: true, Hosts: make([]string, len(r))}
	observed := 0
	var longest time.Duration
	for i, e := range r {
		job.Hosts[i] = e.Host
		job.Account = cmp.Or(job.Account, e.Account)
		job.Shared = job.Shared || e.Shared
		job.End = slices.MaxFunc([]time.Time{job.End, e.Start, e.End}, time.Time.Compare)
		job.HasEnded = job.HasEnded || !e.End.IsZero()
		job.Running = job.Running && e.End.IsZero() && !e.Lost
		if e.isMeasured() {
			job.Coverage.Sampled++
			longest = max(longest, e.End.Sub(e.Start))
		}
		if e.Observed {
			observed++
		}
	}
	job.Coverage.Expected = r.census().Expected()
	job.Observed = observed > 0 && observed == job.Coverage.Sampled
	if job.Coverage.Sampled > 0 {
		job.Seconds = new(longest.Seconds())
		job.NodeHours = new(longest.Hours() * float64(job.Coverage.Expected))
	}
	return job
}

// storedJudgement returns nil unless an epilog has judged just these entries by that profile.
func (r run) storedJudgement(profileDigest []byte) *judgement {
	for _, e := range r {
		if j := e.Judgement; j != nil && len(j.Nodes) == len(r) && j.Of == r.digest(profileDigest) {
			return j
		}
	}
	return nil
}

// judgeSummaries is for node-wide figures. It gives the record's verdict, but no cause.
func (r run) judgeSummaries(profile *profiles.Profile) *judgement {
	nodes := make([]verdict.Node, len(r))
	for i, e := range r {
		nodes[i] = verdict.Node{Usage: e.Usage, Shared: e.Shared}
	}
	result := verdict.Judge(nodes, r.census().Extent(), profile)
	j := &judgement{Outcome: result.Outcome, Nodes: make([]NodeOutcome, len(r))}
	for i := range result.Nodes {
		j.Nodes[i] = outcomeOfNode(&result.Nodes[i])
	}
	return j
}
