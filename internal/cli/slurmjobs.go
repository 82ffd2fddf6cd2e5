package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"ibwrap/internal/slurm"
)

func slurmJobsCommand() *cli.Command {
	return &cli.Command{
		Name: "jobs", Usage: "list the recorded jobs", UsageText: "ibwrap slurm jobs [--spool DIR] [FLAGS]",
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
	since, errSince := parseTime(c.String("since"), time.Now())
	until, errUntil := parseTime(c.String("until"), time.Now())
	p, errOutput := newPublisher(c, os.Stdout)
	reader, profile, errSpool := openSpools(c)
	if err := cmp.Or(errSince, errUntil, errOutput, errSpool); err != nil {
		return err
	}
	user, fallback := c.String("user"), c.Bool("fallback")
	jobs := func(yield func(*slurm.Job) bool) {
		for job := range reader.Jobs(profile) {
			wanted := !job.End.Before(since) && (until.IsZero() || job.End.Before(until)) &&
				(user == "" || job.User == user) && (!fallback || job.Fallback)
			if wanted && !yield(job) {
				return
			}
		}
	}
	asJSON := len(p.outputs) > 0
	switch {
	case by == "" && asJSON:
		return p.publishJSON(func(w io.Writer) error { return slurm.WriteJSON(w, "jobs", jobs) })
	case by == "":
		return slurm.WriteJobs(os.Stdout, jobs)
	case asJSON:
		return p.publishJSON(func(w io.Writer) error {
			return slurm.WriteJSON(w, by+"s", slices.Values(slurm.Sum(jobs, slurm.Grouping(by))))
		})
	}
	return slurm.WriteTotals(os.Stdout, strings.ToUpper(by), slurm.Sum(jobs, slurm.Grouping(by)))
}

// parseTime reads a moment in local time, or an age. Nothing is the zero time.
func parseTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; use 7d, 12h, 2026-01-31 or 2026-01-31T08:00", text)
}
