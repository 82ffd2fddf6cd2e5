package cli

import (
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// commandLike returns the command, such as "slurm jobs", that a word most likely was meant to be, or "".
func commandLike(word string, commands []*cli.Command) (likeliest string) {
	// Two slips turn a short name into anything.
	fewestSlips := min(2, len(word)/3) + 1
	consider := func(name, typed string) {
		if slips := smetrics.WagnerFischer(strings.ToLower(word), name, 1, 1, 1); slips < fewestSlips {
			fewestSlips = slips
			likeliest = typed
		}
	}
	consider("version", "--version")
	for _, command := range commands {
		consider(command.Name, command.Name)
		for _, inner := range command.Subcommands {
			consider(inner.Name, command.Name+" "+inner.Name)
		}
	}
	return likeliest
}
