package cli

import (
	"cmp"
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"ibwrap/profiles"
	"ibwrap/report"
	"ibwrap/report/verdict"
)

func (in *invocation) diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "say what changed between two records, or classify the traffic between two snapshots",
		UsageText: "ibwrap diff [FLAGS] OLD NEW",
		Description: `Records are the files that --json writes; the gates then apply to NEW. Snapshots
are files, or directories with one file for each node, and are paired by host.`,
		Flags: reportFlags(),
		Action: func(c *cli.Context) error {
			if c.NArg() != 2 {
				return errors.New("diff needs two records, or two snapshots or directories: OLD and NEW")
			}
			publisher, errOutput := publisherFor(c, os.Stdout)
			profile, errProfile := profiles.Load(c.String("profile"))
			demands, errDemands := readDemands(c)
			if err := cmp.Or(errOutput, errProfile, errDemands); err != nil {
				return err
			}
			old, errOld := newOperand(c.Args().Get(0))
			defer old.close()
			next, errNext := newOperand(c.Args().Get(1))
			defer next.close()
			if err := cmp.Or(errOld, errNext); err != nil {
				return err
			}
			if old.isRecord() || next.isRecord() {
				return in.diffRecords(c, publisher, demands, old, next)
			}
			nodes, err := pairSnapshots(old.path, next.path)
			if err != nil {
				return err
			}
			record := report.New(nodes, verdict.Listed, report.Job{}, demands.Expecting(profile))
			return in.show(publisher, record, demands)
		},
	}
}
