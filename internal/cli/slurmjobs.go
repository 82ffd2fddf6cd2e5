package cli

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"ibwrap/internal/slurm/overview"
	"ibwrap/internal/slurm/spool"
)

const listingGCPercent = 300

func slurmJobsCommand() *cli.Command {
	return &cli.Command{
		Name:      "jobs",
		Usage:     "list the recorded jobs, or sum up who falls back and why",
		UsageText: "ibwrap slurm jobs [--spool DIR] [FLAGS]",
		Flags: []cli.Flag{
			spoolsFlag(),
			textFlag("since", "only jobs that ended after `TIME`: 7d, 12h, 2026-01-31 or RFC 3339"),
			textFlag("until", "only jobs that ended before `TIME`"),
			textFlag("user", "only the jobs of `NAME`, as a note to send to that user"),
			switchFlag("list", "with --user, list the jobs instead"),
			switchFlag("fallback", "only jobs that fell back"),
			textFlag("by", "sum up by `KEYS`, with commas between: user, account, program, cause, node"),
			jsonFlag(),
			textFlag("csv", "write CSV to `FILE`; - is stdout"),
			// IBWRAP_HTML is where the user's own jobs put their page.
			&cli.StringFlag{Name: "html", Usage: "write a page about all these jobs to `FILE`", TakesFile: true},
			profileFlag(),
		},
		Action: listJobs,
	}
}

func listJobs(c *cli.Context) error {
	if c.Args().Present() {
		return errors.New("slurm jobs takes only flags")
	}
	keys, errKeys := overview.ParseKeys(c.String("by"))
	since, errSince := spool.ParseTime(c.String("since"), time.Now())
	until, errUntil := spool.ParseTime(c.String("until"), time.Now())
	publisher, errOutput := publisherFor(c, os.Stdout)
	reader, profile, errSpool := openSpools(c)
	if err := cmp.Or(errKeys, errSince, errUntil, errOutput, errSpool); err != nil {
		return err
	}
	// A listing keeps little and discards much, so the collector would otherwise run all the time.
	debug.SetGCPercent(listingGCPercent)
	filter := spool.Filter{Since: since, Until: until, User: c.String("user"), OnlyFallbacks: c.Bool("fallback")}
	jobs := reader.Jobs(profile, filter)
	page := jobsFile{HTML, func(w io.Writer) overview.Writer { return overview.NewPage(w, describeSelection(c)) }}
	asText := !slices.ContainsFunc(outputFormats(), publisher.Wants)

	switch {
	case len(keys) > 0:
		totals := overview.NewTotals(keys...)
		if err := writeJobs(publisher, jobs, []jobsFile{page}, totals); err != nil {
			return err
		}
		if asText {
			return totals.WriteText(os.Stdout)
		}
		return errors.Join(publisher.Write(JSON, totals.WriteJSON), publisher.Write(CSV, totals.WriteCSV))
	case !asText:
		return writeJobs(publisher, jobs, []jobsFile{{JSON, overview.NewJSONList}, {CSV, overview.NewCSVList}, page})
	case filter.User != "" && !c.Bool("list"):
		return writeJobs(publisher, jobs, nil, overview.NewNote(os.Stdout, filter.User, profile.Expect))
	}
	return writeJobs(publisher, jobs, nil, overview.NewTextList(os.Stdout))
}

// describeSelection names the flags that leave jobs out, or is empty if there are none.
func describeSelection(c *cli.Context) string {
	var words []string
	for _, name := range []string{"since", "until", "user"} {
		if value := c.String(name); value != "" {
			words = append(words, "--"+name, value)
		}
	}
	if c.Bool("fallback") {
		words = append(words, "--fallback")
	}
	if len(words) == 0 {
		return ""
	}
	return "chosen by " + strings.Join(words, " ")
}

// jobsFile is a format that the user may have asked for.
type jobsFile struct {
	format    outputFormat
	newWriter func(io.Writer) overview.Writer
}

// writeJobs reads the spool once for all outputs. It opens each file that was asked
// for in turn, and then gives the jobs to those and to the further writers.
func writeJobs(publisher *outputs, jobs iter.Seq[*spool.Job], files []jobsFile, writers ...overview.Writer) error {
	for i, file := range files {
		if publisher.Wants(file.format) {
			return publisher.Write(file.format, func(w io.Writer) error {
				return writeJobs(publisher, jobs, files[i+1:], append(writers, file.newWriter(w))...)
			})
		}
	}
	for job := range jobs {
		for _, writer := range writers {
			if err := writer.Add(job); err != nil {
				return err
			}
		}
	}
	var errs []error
	for _, writer := range writers {
		errs = append(errs, writer.Close())
	}
	return errors.Join(errs...)
}
