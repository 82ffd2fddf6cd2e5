package overview

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"ibwrap/internal/slurm/spool"
)

// Order is what jobs and groups are ranked by. The zero Order leaves jobs in order
// of id, and ranks groups as ByHours does.
type Order string

// The orders.
const (
	// ByHours is by node-hours in fallback.
	ByHours Order = "hours"
	// ByWaiting is by the part of those in which data waited for the network.
	ByWaiting Order = "waiting"
)

// ParseOrder reads the value of --sort.
func ParseOrder(text string) (Order, error) {
	order := Order(strings.ToLower(text))
	if order != "" && order != ByHours && order != ByWaiting {
		return "", fmt.Errorf("--sort: %.40q is not an order; use hours or waiting", text)
	}
	return order, nil
}

// cost is what a job or a group lost to fallbacks, in node-hours.
type cost struct {
	fallbackHours float64
	// waitingHours leaves out the fallbacks that have no network share.
	waitingHours float64
}

// costOf is that of so many of a job's node-hours, all in fallback.
func costOf(job *spool.Job, nodeHours float64) cost {
	return cost{nodeHours, nodeHours * *cmp.Or(job.NetworkShare, new(0.0))}
}

// compare puts the costlier first.
func (o Order) compare(a, b cost) int {
	byHours := cmp.Compare(b.fallbackHours, a.fallbackHours)
	if o == ByWaiting {
		return cmp.Or(cmp.Compare(b.waitingHours, a.waitingHours), byHours)
	}
	return byHours
}

func (o Order) compareJobs(a, b *spool.Job) int {
	return o.compare(costOf(a, a.FallbackHours()), costOf(b, b.FallbackHours()))
}

// Sort ranks jobs, for which it must hold them all.
func (o Order) Sort(jobs iter.Seq[*spool.Job]) (iter.Seq[*spool.Job], error) {
	const maxJobs = 100_000
	var all []*spool.Job
	for job := range jobs {
		if all = append(all, job); len(all) > maxJobs {
			return nil, fmt.Errorf("--sort takes up to %s jobs; add --fallback or --since", comma(maxJobs))
		}
	}
	slices.SortStableFunc(all, o.compareJobs)
	return slices.Values(all), nil
}
