package slurm

import (
	"cmp"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/screen"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// Total sums the jobs of one user or node.
type Total struct {
	Name      string `json:"name"`
	Jobs      int    `json:"jobs"`
	Fallbacks int    `json:"fallbacks"`
	Unknown   int    `json:"unknown"`
	// AtLeast leaves out what was not known, or not known to be these jobs'.
	AtLeast verdict.PerTransport[sampler.Bytes] `json:"bytes_at_least"`
}

// add counts one job. On a shared node, bytes that gave no verdict may be another job's.
func (t *Total) add(job *Job, outcome *verdict.Outcome) {
	t.Jobs++
	if outcome.Fallback {
		t.Fallbacks++
	} else if outcome.Verdict == verdict.Unknown {
		t.Unknown++
	}
	if job.Shared && outcome.Verdict == verdict.Unknown {
		return
	}
	for transport, bytes := range outcome.AtLeast.All() {
		*t.AtLeast.Of(transport) += bytes
	}
}

// Grouping is what jobs are summed by.
type Grouping string

// The groupings.
const (
	ByUser Grouping = "user"
	ByNode Grouping = "node"
)

// Sum totals jobs by user or by node, with the most fallbacks first.
func Sum(jobs iter.Seq[*Job], by Grouping) []*Total {
	totals := map[string]*Total{}
	totalOf := func(name string) *Total {
		if totals[name] == nil {
			totals[name] = &Total{Name: name}
		}
		return totals[name]
	}
	for job := range jobs {
		switch by {
		case ByUser:
			totalOf(job.User).add(job, &job.Outcome)
		case ByNode:
			for i, host := range job.Hosts {
				totalOf(host).add(job, &job.Outcomes[i])
			}
		}
	}
	return slices.SortedFunc(maps.Values(totals), func(a, b *Total) int {
		return cmp.Or(cmp.Compare(b.Fallbacks, a.Fallbacks), hostlist.Compare(a.Name, b.Name))
	})
}

// WriteTotals writes a table whose first column has that heading.
func WriteTotals(w io.Writer, heading string, totals []*Total) error {
	rows := [][]screen.Cell{screen.Plain(heading, "JOBS", "FALLBACKS", "UNKNOWN", "VERBS", "IPOIB", "ETHERNET")}
	for _, t := range totals {
		cells := []string{t.Name, strconv.Itoa(t.Jobs), strconv.Itoa(t.Fallbacks), strconv.Itoa(t.Unknown)}
		for _, bytes := range t.AtLeast.All() {
			// No bytes mean "none" only if every job was measured.
			known := bytes > 0 || t.Unknown == 0
			cells = append(cells, amount(sampler.Reading[sampler.Bytes]{Value: bytes, Known: known}))
		}
		rows = append(rows, screen.Plain(cells...))
	}
	page := &screen.Page{}
	page.Table("", rows)
	return page.Flush(w)
}
