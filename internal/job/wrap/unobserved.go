package wrap

import (
	"errors"
	"slices"

	"ibwrap/internal/model/cmdline"
	"ibwrap/internal/node/ranks"
	"ibwrap/launcher"
)

// insideRank recognises `srun ibwrap ./app`, which starts a wrapper in every rank.
func insideRank(argv []string) bool {
	env := cmdline.CurrentEnv()
	isInteractiveShell := env.Get("SLURM_PTY_PORT") != ""
	if ranks.Rank(env, "") == "" || ranks.LayoutOf(env).World < 2 || isInteractiveShell {
		return false
	}
	return !slices.ContainsFunc(argv, launcher.IsName)
}

// runUnobserved runs one rank's program. Only the first rank says that this is a mistake.
func runUnobserved(job process, options Options) (launcher.Status, error) {
	env := cmdline.CurrentEnv()
	if ranks.Rank(env, "") == "0" {
		options.Say("nothing is measured, because ibwrap was started inside a rank; " +
			"put it before the launcher: ibwrap srun ./app")
	}
	if err := job.Start(options.Argv, env); err != nil && !errors.Is(err, launcher.ErrInterrupted) {
		return statusOfStartError(err), err
	}
	r := &run{Options: options}
	return r.exitStatus(job.Wait(), nil), nil
}
