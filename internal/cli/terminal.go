package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"ibwrap/profiles"
	"ibwrap/report"
)

// maxWidth keeps lines readable in a very wide terminal.
const maxWidth = 110

// textStyle reads the flags that shape a report written to that stream.
func textStyle(c *cli.Context, to *os.File) (style report.Style, err error) {
	style = report.Style{Verbose: c.Bool("verbose"), Quiet: c.Bool("quiet")}
	terminal := term.IsTerminal(int(to.Fd()))
	if terminal {
		width, _, _ := term.GetSize(int(to.Fd()))
		style.Width = min(width, maxWidth)
	}
	switch when := c.String("color"); when {
	case "", "auto":
		style.Color = terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	case "always", "never":
		style.Color = when == "always"
	default:
		return style, fmt.Errorf("--color: %q is not auto, always or never", when)
	}
	if required := c.String("require"); required != "" {
		if style.Require, err = profiles.ParseTransport(required); err != nil {
			return style, fmt.Errorf("--require: %w", err)
		}
	}
	return style, nil
}

// progress returns a function that keeps one line up to date on a terminal.
func progress(c *cli.Context) func(heard, expected int, done bool) {
	const clearLine = "\r\x1b[K"
	return func(heard, expected int, done bool) {
		// A job in the background must not write over the shell's prompt.
		foreground, err := unix.IoctlGetUint32(unix.Stderr, unix.TIOCGPGRP)
		switch {
		case err != nil || int(foreground) != unix.Getpgrp() || c.Bool("quiet") || os.Getenv("TERM") == "dumb":
		case done:
			fmt.Fprint(os.Stderr, clearLine)
		default:
			fmt.Fprintf(os.Stderr, "%sibwrap: starting agents: %d of %d nodes", clearLine, heard, expected)
		}
	}
}
