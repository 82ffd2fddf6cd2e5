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
	subcommands := app.Commands
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		subcommand := commandNamed(subcommands, word)
		switch {
		case word == "--":
			operands = append(operands, args...)
			args = nil
		case isFlag(word) && takesValue(app.Commands, strings.TrimLeft(word, "-")):
			if len(args) == 0 {
				// It goes last, so that the library reports its missing value.
				return slices.Concat(path, flags, []string{word})
			}
			flags = append(flags, word, args[0])
			args = args[1:]
		case isFlag(word):
			flags = append(flags, word)
		case subcommand != nil && len(operands) == 0:
			path = append(path, word)
			subcommands = subcommand.Subcommands
		case len(path) == 0 && word == "help":
			flags = append(flags, "--help")
		case takesJob(path):
			// From a job's first word on, everything is the job's.
			operands = append([]string{word}, args...)
			args = nil
		default:
			operands = append(operands, word)
		}
	}
	if len(operands) == 0 {
		return slices.Concat(path, flags)
	}
	if len(path) == 0 {
		path = []string{"run"}
	}
	return slices.Concat(path, flags, []string{"--"}, operands)
}

// isFlag is false for "-", which names a standard stream.
func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

// takesJob reports whether a command's operands are another program's command line.
func takesJob(path []string) bool {
	return len(path) == 0 || slices.Contains([]string{"run", "doctor", "probe"}, path[0])
}

func commandNamed(commands []*cli.Command, name string) *cli.Command {
	for _, command := range commands {
		if command.Name == name {
			return command
		}
	}
	return nil
}

// takesValue reports whether any command has a flag of that name which is not a switch.
func takesValue(commands []*cli.Command, name string) bool {
	for _, command := range commands {
		for _, flag := range command.Flags {
			if _, isSwitch := flag.(*cli.BoolFlag); !isSwitch && slices.Contains(flag.Names(), name) {
				return true
			}
		}
		if takesValue(command.Subcommands, name) {
			return true
		}
	}
	return false
}

// isHook reports whether arranged arguments are meant for a Slurm hook, however
// wrong the rest of them are.
func isHook(args []string) bool {
	if len(args) < 2 || args[0] != "slurm" || slices.Contains([]string{"report", "jobs", "share"}, args[1]) {
		return false
	}
	namesHook := slices.Contains(args, "prolog") || slices.Contains(args, "epilog")
	return namesHook && !slices.Contains(args, "--help")
}
