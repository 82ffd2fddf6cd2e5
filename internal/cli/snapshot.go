package cli

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"ibwrap/sampler"
)

func snapshotCommand() *cli.Command {
	return &cli.Command{
		Name:      "snapshot",
		Usage:     "print this node's counters as JSON",
		UsageText: "ibwrap snapshot > FILE",
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return errors.New("snapshot takes no arguments; redirect its output to a file")
			}
			encoder := json.NewEncoder(os.Stdout)
			encoder.SetIndent("", "  ")
			return encoder.Encode(new(sampler.Node).Snapshot())
		},
	}
}
