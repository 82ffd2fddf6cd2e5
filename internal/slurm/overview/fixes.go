package overview

import (
	"cmp"
	"slices"

	"ibwrap/internal/slurm/spool"
)

// maxFixes is how many different fixes a group keeps count of.
const maxFixes = 8

// advice is a fix, and the latest job that it was written for.
type advice struct {
	spool.Diagnosis
	job   string
	hours float64
}

// text is empty for a group in which nothing fell back.
func (a advice) text() string {
	if a.job == "" || a.Fix != "" {
		return a.Fix
	}
	return "see `ibwrap slurm report " + a.job + "`"
}

// fixTally finds the fix for the most node-hours. Fixes quote paths, so
// each job may have its own. When the tally is full, a new fix takes over the least
// one's place and hours (the Space-Saving algorithm), which never loses a fix that
// has more than an eighth of all hours.
type fixTally []advice

func (t *fixTally) add(job *spool.Job, hours float64) {
	i := slices.IndexFunc(*t, func(a advice) bool { return a.Fix == job.Fix && a.Cause == job.Cause })
	if i < 0 && len(*t) < maxFixes {
		i = len(*t)
		*t = append(*t, advice{})
	}
	if i < 0 {
		least := slices.MinFunc(*t, func(a, b advice) int { return cmp.Compare(a.hours, b.hours) })
		i = slices.Index(*t, least)
	}
	(*t)[i] = advice{Diagnosis: job.Diagnosis, job: job.Name(), hours: (*t)[i].hours + hours}
}

// leading returns the zero advice if there is none. Any fix is better than none.
func (t fixTally) leading() (best advice) {
	for _, a := range t {
		hasFix, bestHasFix := a.Fix != "", best.Fix != ""
		if best.job == "" || hasFix && !bestHasFix || hasFix == bestHasFix && a.hours > best.hours {
			best = a
		}
	}
	return best
}
