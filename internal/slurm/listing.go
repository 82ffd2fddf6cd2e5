package slurm

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strconv"

	"github.com/dustin/go-humanize"

	"ibwrap/internal/screen"
	"ibwrap/sampler"
)

const listingSchema = 1

// WriteJobs writes a table. Its columns have fixed widths, so that each line can be
// written as soon as its job is read.
func WriteJobs(w io.Writer, jobs iter.Seq[*Job]) error {
	const layout = "%-8s %-9s %-11s %5s %-17s %8s %8s %8s\n"
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, layout, "JOB", "USER", "ENDED", "NODES", "VERDICT", "VERBS", "IPOIB", "ETHERNET")
	for job := range jobs {
		nodes := strconv.Itoa(job.Coverage.Expected)
		if job.Coverage.Sampled < job.Coverage.Expected {
			nodes = fmt.Sprintf("%d/%d", job.Coverage.Sampled, job.Coverage.Expected)
		}
		state := string(job.Verdict)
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

// amount writes bytes for a table: "?" for unknown, and "-" for none.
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
