package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"ibwrap/internal/watch"
)

func (in *invocation) doctorCommand() *cli.Command {
	return &cli.Command{
		Name: "doctor", Usage: "say whether verbs would work, without starting the application",
		UsageText: "ibwrap doctor [FLAGS] [PROGRAM | LAUNCHER ARG...]",
		Description: `Checks this node, or every node of a launcher line. Exits 90 on an error.

    ibwrap doctor
    ibwrap doctor mpirun --hostfile hosts ./app
    ibwrap doctor --build-only ./app`,
		Flags: slices.Concat([]cli.Flag{
			switchFlag("build-only", "check only the program's MPI, for a machine with no fabric"), jsonFlag(), profileFlag(),
		}, nodeFlags(), styleFlags()),
		Action: func(c *cli.Context) error {
			p, errOutput := newPublisher(c, os.Stdout)
			options, errOptions := watchOptions(c)
			if errOutput != nil || errOptions != nil {
				return cmp.Or(errOutput, errOptions)
			}
			checkup, err := watch.Examine(options, c.Bool("build-only"))
			if err != nil {
				return err
			}
			in.conclude(checkup.Result())
			return errors.Join(p.publishJSON(checkup.WriteJSON), checkup.WriteText(p.text, p.style))
		},
	}
}
