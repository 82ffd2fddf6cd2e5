package cli

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"ibwrap/internal/publish"
	"ibwrap/internal/slurm"
)

func slurmJobsCommand() *cli.Command {
	return &cli.Command{
		Name:      "jobs",
		Usage:     "list the recorded jobs",
		UsageText: "ibwrap slurm jobs [--spool DIR] [FLAGS]",
		Flags: []cli.Flag{
			spoolsFlag(),
			textFlag("since", "only jobs that ended after `TIME`: 7d, 12h, 2026-01-31 or RFC 3339"),
			textFlag("until", "only jobs that ended before `TIME`"),
			textFlag("user", "only the jobs of `NAME`"),
			switchFlag("fallback", "only jobs that fell back"),
			textFlag("by", "sum up by `KEY`: user or node"),
			jsonFlag(), profileFlag(),
		},
		Action: listJobs,
	}
}

func listJobs(c *cli.Context) error {
	by := strings.ToLower(c.String("by"))
	if c.Args().Present() || !slices.Contains([]string{"", "user", "node"}, by) {
		return errors.New("slurm jobs takes only flags, and --by only user or node")
	}
	since, errSince := slurm.ParseTime(c.String("since"), time.Now())
	until, errUntil := slurm.ParseTime(c.String("until"), time.Now())
	publisher, errOutput := newPublisher(c, os.Stdout)
	reader, profile, errSpool := openSpools(c)
	if err := cmp.Or(errSince, errUntil, errOutput, errSpool); err != nil {
		return err
	}
	filter := slurm.Filter{Since: since, Until: until, User: c.String("user"), OnlyFallbacks: c.Bool("fallback")}
	jobs := filter.Apply(reader.Jobs(profile))
	asJSON := publisher.Wants(publish.JSON)
	switch {
	case by == "" && asJSON:
		return publisher.Write(publish.JSON, func(w io.Writer) error { return slurm.WriteJSON(w, "jobs", jobs) })
	case by == "":
		return slurm.WriteJobs(os.Stdout, jobs)
	case asJSON:
		return publisher.Write(publish.JSON, func(w io.Writer) error {
			return slurm.WriteJSON(w, by+"s", slices.Values(slurm.Sum(jobs, slurm.Grouping(by))))
		})
	}
	return slurm.WriteTotals(os.Stdout, strings.ToUpper(by), slurm.Sum(jobs, slurm.Grouping(by)))
}
