package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// arrange rewrites the arguments as COMMAND FLAGS -- OPERANDS, which is the one
// order that the library reads safely. It would run a subcommand named after
// "--", lose a flag given before the command, and miss one after an operand.
func arrange(app *cli.App, args []string) []string {
	var path, flags, operands []string
	commands := app.Commands
	for ; len(args) > 0; args = args[1:] {
		word := args[0]
		if word == "--" {
			args = args[1:]
			break
		}
		if len(word) > 1 && word[0] == '-' {
			flags = append(flags, word)
			if takesValue(app.Commands, strings.TrimLeft(word, "-")) {
				if len(args) == 1 {
					// Last, so that the library reports its missing value.
					return slices.Concat(path, flags)
				}
				flags, args = append(flags, args[1]), args[1:]
			}
			continue
		}
		if i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.Name == word }); i >= 0 && len(operands) == 0 {
			path, commands = append(path, word), commands[i].Subcommands
			continue
		}
		if len(path) == 0 && word == "help" {
			flags = append(flags, "--help")
			continue
		}
		// From a job's first word on, everything is the job's.
		if len(path) == 0 || path[0] == "run" || path[0] == "doctor" {
			break
		}
		operands = append(operands, word)
	}
	if operands = append(operands, args...); len(operands) == 0 {
		return slices.Concat(path, flags)
	}
	if len(path) == 0 {
		path = []string{"run"}
	}
	return slices.Concat(path, flags, []string{"--"}, operands)
}

func takesValue(commands []*cli.Command, name string) bool {
	return slices.ContainsFunc(commands, func(command *cli.Command) bool {
		return takesValue(command.Subcommands, name) || slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
			_, isSwitch := flag.(*cli.BoolFlag)
			return !isSwitch && slices.Contains(flag.Names(), name)
		})
	})
}

// isHook reports whether arranged arguments are meant for a Slurm hook, however
// wrong the rest of them are.
func isHook(args []string) bool {
	return len(args) > 1 && args[0] == "slurm" && args[1] != "report" && args[1] != "jobs" &&
		(slices.Contains(args, "prolog") || slices.Contains(args, "epilog")) && !slices.Contains(args, "--help")
}
