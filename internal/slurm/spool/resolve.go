package spool

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/slurm/squeue"
)

// partID matches an array's task and a heterogeneous job's component.
var partID = regexp.MustCompile(`^(\d{1,10})([_+])(\d{1,10})$`)

// Resolve returns the number of the job that a user knows by some id.
func (r *Reader) Resolve(ctx context.Context, text string) (JobID, error) {
	match := partID.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return ParseJobID(strings.TrimSpace(text))
	}
	whole, err := ParseJobID(match[1])
	if err != nil || match[2] == "+" {
		// All components are filed under the first.
		return whole, err
	}
	index, _ := strconv.ParseUint(match[3], 10, 64)
	task := fmt.Sprintf("%s_%d", whole, index)
	if id := r.findArrayTask(whole, task); id != 0 {
		return id, nil
	}
	// The entries of a task that still runs do not have its id yet.
	if jobs, _ := squeue.FindIfConfigured(ctx, task); len(jobs) == 1 && jobs[0].Shown == task && jobs[0].NodeList != "" {
		return ParseJobID(jobs[0].ID)
	}
	return 0, fmt.Errorf("the spool has no job %s; if an older ibwrap recorded it, "+
		"use the number that `sacct -X -o JobIDRaw -j %[1]s` shows", task)
}

// findArrayTask returns 0 if there is none. Slurm numbers a task when it starts, so
// the search goes upwards from the array's own number, and is mostly short.
func (r *Reader) findArrayTask(array JobID, task string) JobID {
	buckets := childrenByNumber(r.inEachSpool("jobs"), ignoreSkipped)
	for _, bucket := range slices.Sorted(maps.Keys(buckets)) {
		if bucket < array/jobsPerDir {
			continue
		}
		dirs := childrenByNumber(buckets[bucket], ignoreSkipped)
		for _, id := range slices.Sorted(maps.Keys(dirs)) {
			if id >= array && run(entries(id, dirs[id], summaryOnly, ignoreSkipped)).arrayTask() == task {
				return id
			}
		}
	}
	return 0
}
