package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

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
	return style, nil
}
