package screen

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// eraseLine moves to the start of the line and clears it.
const eraseLine = "\r\x1b[K"

// StatusLine is one line on stderr that is kept up to date. It writes nothing
// unless stderr is a terminal.
type StatusLine struct{ Hidden bool }

// Show replaces the line's text.
func (s StatusLine) Show(text string) { s.write("ibwrap: " + Printable(text)) }

// Clear leaves the line empty.
func (s StatusLine) Clear() { s.write("") }

func (s StatusLine) write(text string) {
	foreground, err := unix.IoctlGetUint32(unix.Stderr, unix.TIOCGPGRP)
	// A job in the background must not write over the shell's prompt.
	inForeground := err == nil && int(foreground) == unix.Getpgrp()
	if inForeground && !s.Hidden && os.Getenv("TERM") != "dumb" {
		fmt.Fprint(os.Stderr, eraseLine, text)
	}
}
