package cli

import (
	"cmp"
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"ibwrap/internal/snapshots"
	"ibwrap/profiles"
	"ibwrap/report"
	"ibwrap/report/verdict"
)

func (in *invocation) diffCommand() *cli.Command {
	return &cli.Command{
		Name:        "diff",
		Usage:       "classify the traffic between two snapshots",
		UsageText:   "ibwrap diff [FLAGS] BEFORE AFTER",
		Description: "Each is a file, or a directory with one file for each node; they are paired by host.",
		Flags:       reportFlags(),
		Action: func(c *cli.Context) error {
			if c.NArg() != 2 {
				return errors.New("diff needs two snapshots or directories: BEFORE and AFTER")
			}
			publisher, errOutput := newPublisher(c, os.Stdout)
			profile, errProfile := profiles.Load(c.String("profile"))
			demands, errDemands := readDemands(c)
			if err := cmp.Or(errOutput, errProfile, errDemands); err != nil {
				return err
			}
			nodes, err := snapshots.Pair(c.Args().Get(0), c.Args().Get(1))
			if err != nil {
				return err
			}
			record := report.New(nodes, verdict.Listed, report.Job{}, demands.Expecting(profile))
			return in.show(publisher, record, demands)
		},
	}
}
