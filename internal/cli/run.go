package cli

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"ibwrap/internal/environ"
	"ibwrap/internal/ranks"
	"ibwrap/internal/watch"
	"ibwrap/launcher"
	"ibwrap/report"
)

func (in *invocation) runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "run a job, even one named like these commands", UsageText: "ibwrap run [FLAGS] -- COMMAND ARG...",
		Flags: slices.Concat(reportFlags(), nodeFlags(), []cli.Flag{
			switchFlag("strict", "make the job's MPI fail rather than fall back"),
			switchFlag("abort-on-fallback", "end the job once a fallback is certain"),
			switchFlag("dry-run", "print the plan and start nothing"),
		}),
		Action: in.run,
	}
}

func (in *invocation) run(c *cli.Context) error {
	text := os.Stderr
	if c.Bool("dry-run") {
		text = os.Stdout
	}
	p, err := newPublisher(c, text)
	if err != nil {
		return err
	}
	options, err := watchOptions(c)
	switch {
	case err != nil:
		return err
	case len(options.Argv) == 0:
		return errors.New("no command to run; see ibwrap --help")
	case c.Bool("dry-run"):
		return dryRun(options, p)
	case !options.Local && insideRank(options.Argv):
		return in.runAsRank(options.Argv, p.style.Require != "")
	}

	var publishErr error
	options.Publish = func(record *report.Record, interim bool) { publishErr = p.publish(record, interim) }
	outcome, err := watch.Run(options)
	if err != nil {
		return in.notStarted(err)
	}
	switch record := outcome.Record; {
	case outcome.Aborted:
		in.conclude(report.Violated)
	case outcome.Status.Failed():
		in.status = outcome.Status
	case record != nil && options.Strict && record.Fallback:
		in.conclude(report.Violated)
	case p.style.Require != "" && record == nil:
		in.conclude(report.Unproved)
	case p.style.Require != "":
		in.conclude(record.Require(p.style.Require))
	}
	// The path was writable before the job. Failing now must not fail a job that ran well.
	if publishErr != nil {
		say(publishErr.Error())
	}
	return nil
}

func (in *invocation) notStarted(err error) error {
	in.status.Code = exitNotExecutable
	if errors.Is(err, fs.ErrNotExist) {
		in.status.Code = exitNotFound
	}
	return err
}

// insideRank recognises `srun ibwrap ./app`, which starts a wrapper in every rank.
func insideRank(argv []string) bool {
	env := environ.Current()
	if ranks.Rank(env, "") == "" || ranks.LayoutOf(env).World < 2 || env.Get("SLURM_PTY_PORT") != "" {
		return false
	}
	return !slices.ContainsFunc(argv, launcher.IsName)
}

func (in *invocation) runAsRank(argv []string, required bool) error {
	if ranks.Rank(environ.Current(), "") == "0" {
		say("nothing is measured, because ibwrap was started inside a rank; put it before the launcher: ibwrap srun ./app")
	}
	job, err := launcher.NewJob(argv[0])
	if err == nil {
		err = job.Start(argv, os.Environ())
	}
	if err != nil && !errors.Is(err, launcher.ErrInterrupted) {
		return in.notStarted(err)
	}
	if in.status = job.Wait(); required && !in.status.Failed() {
		in.conclude(report.Unproved)
	}
	return nil
}
