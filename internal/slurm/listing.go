package slurm

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/screen"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

const listingSchema = 1

// WriteJobs writes a table. Its columns are fixed, so that it need not be held.
func WriteJobs(w io.Writer, jobs iter.Seq[*Job]) error {
	const layout = "%-8s %-9s %-11s %5s %-17s %8s %8s %8s\n"
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, layout, "JOB", "USER", "ENDED", "NODES", "VERDICT", "VERBS", "IPOIB", "ETHERNET")
	for job := range jobs {
		nodes, state := strconv.Itoa(job.Coverage.Expected), string(job.Verdict)
		if job.Coverage.Sampled < job.Coverage.Expected {
			nodes = fmt.Sprintf("%d/%d", job.Coverage.Sampled, job.Coverage.Expected)
		}
		if job.Fallback {
			state += ",FALLBACK"
		} else if job.Shared {
			state += ",shared"
		}
		fmt.Fprintf(out, layout, job.ID, screen.Printable(job.User), job.End.Local().Format("01-02T15:04"), nodes, state,
			amount(job.Bytes.Verbs), amount(job.Bytes.IPoIB), amount(job.Bytes.Ethernet))
	}
	return out.Flush()
}

func amount(bytes sampler.Reading[sampler.Bytes]) string {
	switch {
	case !bytes.Known:
		return "?"
	case bytes.Value == 0:
		return "-"
	}
	return humanize.IBytes(uint64(bytes.Value))
}

// WriteJSON writes {"schema": 1, key: [...]} with one item to a line.
func WriteJSON[T *Job | *Total](w io.Writer, key string, items iter.Seq[T]) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `{"schema": %d, %q: [`, listingSchema, key)
	separator := "\n"
	for item := range items {
		text, err := json.Marshal(item)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s", separator, text)
		separator = ",\n"
	}
	fmt.Fprint(out, "\n]}\n")
	return out.Flush()
}

// Total sums the jobs of one user or node.
type Total struct {
	Name      string `json:"name"`
	Jobs      int    `json:"jobs"`
	Fallbacks int    `json:"fallbacks"`
	Unknown   int    `json:"unknown"`
	// AtLeast leaves out what was not known, or not known to be these jobs'.
	AtLeast verdict.PerTransport[sampler.Bytes] `json:"bytes_at_least"`
}

// Sum totals jobs by user, or else by node, with the most fallbacks first.
func Sum(jobs iter.Seq[*Job], byUser bool) []*Total {
	totals := map[string]*Total{}
	add := func(name string, outcome *verdict.Outcome, shared bool) {
		if totals[name] == nil {
			totals[name] = &Total{Name: name}
		}
		total := totals[name]
		total.Jobs++
		if outcome.Fallback {
			total.Fallbacks++
		} else if outcome.Verdict == verdict.Unknown {
			total.Unknown++
		}
		for transport, bytes := range outcome.AtLeast.All() {
			if !shared || outcome.Verdict != verdict.Unknown {
				*total.AtLeast.Of(transport) += bytes
			}
		}
	}
	for job := range jobs {
		if byUser {
			add(job.User, &job.Outcome, job.Shared)
			continue
		}
		for i, host := range job.Hosts {
			add(host, &job.Outcomes[i], job.Shared)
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
			cells = append(cells, amount(sampler.Reading[sampler.Bytes]{Value: bytes, Known: bytes > 0 || t.Unknown == 0}))
		}
		rows = append(rows, screen.Plain(cells...))
	}
	page := &screen.Page{}
	page.Table("", rows)
	return page.Flush(w)
}
