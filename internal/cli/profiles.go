package cli

import (
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"ibwrap/internal/base/screen"
	"ibwrap/profiles"
)

func profilesCommand() *cli.Command {
	return &cli.Command{
		Name:      "profiles",
		Usage:     "list the profiles, or print one with its overrides",
		UsageText: "ibwrap profiles [NAME|FILE]",
		Action: func(c *cli.Context) error {
			if c.NArg() > 1 {
				return errors.New("profiles takes at most one name")
			}
			if c.Args().Present() {
				profile, err := profiles.Load(c.Args().First())
				if err != nil {
					return err
				}
				return profile.WriteYAML(os.Stdout)
			}
			var rows [][]screen.Cell
			for _, name := range profiles.Names() {
				profile, err := profiles.Load(name)
				if err != nil {
					return err
				}
				rows = append(rows, screen.Plain(name, profile.Description))
			}
			page := &screen.Page{}
			page.Table("", rows)
			return page.Flush(os.Stdout)
		},
	}
}
