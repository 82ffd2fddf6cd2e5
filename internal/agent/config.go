package agent

import (
	"flag"
	"io"
	"os"
	"strings"
	"time"

	"ibwrap/internal/ranks"
)

// Command is the first argument that makes ibwrap an agent. It is a word that
// no job's command is likely to be.
const Command = "--agent"

// config is what the wrapper tells its agents.
type config struct {
	identity ranks.Identity
	// interval is the time between messages once the job has settled.
	interval time.Duration
	// program and settings stand in for a rank until one is seen.
	program  string
	settings []string
	// roots are HOST_SYS and its like, which most launchers would not forward.
	roots []string
	// stdin means that the agent ends when its input does, not on SIGUSR1.
	stdin bool
	// temporary means that the executable was shipped, and deletes itself.
	temporary bool
}

func (c config) args() []string {
	args := []string{Command, "-job=" + c.identity.Token, "-interval=" + c.interval.String()}
	add := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, "-"+name+"="+value)
			}
		}
	}
	add("step", c.identity.OuterStep)
	add("program", c.program)
	add("setting", c.settings...)
	add("root", c.roots...)
	if c.stdin {
		args = append(args, "-stdin")
	}
	if c.temporary {
		args = append(args, "-temporary")
	}
	return args
}

func parseConfig(args []string) (config, error) {
	var c config
	flags := flag.NewFlagSet("agent", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&c.identity.Token, "job", "", "")
	flags.StringVar(&c.identity.OuterStep, "step", "", "")
	flags.DurationVar(&c.interval, "interval", baseInterval, "")
	flags.StringVar(&c.program, "program", "", "")
	flags.BoolVar(&c.stdin, "stdin", false, "")
	flags.BoolVar(&c.temporary, "temporary", false, "")
	flags.Func("setting", "", func(setting string) error {
		c.settings = append(c.settings, setting)
		return nil
	})
	flags.Func("root", "", func(root string) error {
		name, value, _ := strings.Cut(root, "=")
		return os.Setenv(name, value)
	})
	err := flags.Parse(args)
	return c, err
}
