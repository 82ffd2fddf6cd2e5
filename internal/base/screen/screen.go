// Package screen lays out text for a terminal or a log. Everything passes
// through Printable, so that users' text cannot act on the terminal.
package screen

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/fatih/color"
	"golang.org/x/sys/unix"
)

// Printable replaces control characters and invalid bytes. It keeps every kind of
// space, such as the no-break space that comes with text copied from a web page.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// Page collects lines.
type Page struct {
	// Width is where text wraps; with 0, as in a log, it does not.
	Width int
	Color bool

	lines []string
}

// Cell is a piece of text and its look.
type Cell struct {
	Text  string
	Style []color.Attribute
}

// Styled returns a Cell.
func Styled(text string, style ...color.Attribute) Cell { return Cell{Text: text, Style: style} }

// Plain returns a Cell for each text.
func Plain(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

func (c Cell) width() int { return utf8.RuneCountInString(c.Text) }

func (p *Page) paint(c Cell) string {
	if !p.Color || len(c.Style) == 0 {
		return Printable(c.Text)
	}
	// The library turns colour off unless stdout is a terminal, but this page may go to stderr.
	style := color.New(c.Style...)
	style.EnableColor()
	return style.Sprint(Printable(c.Text))
}

// maxLines is where a list stops, so that any report fits a screen.
const maxLines = 33

// List has write add that many items. Unless all are wanted, it stops at a full
// page, and counts the rest by their noun.
func (p *Page) List(count int, noun string, all bool, write func(i int)) {
	for i := range count {
		start := len(p.lines)
		write(i)
		if len(p.lines) > maxLines && !all {
			p.lines = p.lines[:start]
			p.More(count-i, noun, noun+"s")
			return
		}
	}
}

// More says how many items were left out, and where to find them.
func (p *Page) More(count int, singular, plural string) {
	p.Paragraph(english.Plural(count, "more "+singular, "more "+plural)+"; see --verbose or --json", Styled("  "))
}

// Gap adds an empty line, unless there is one.
func (p *Page) Gap() {
	if n := len(p.lines); n > 0 && p.lines[n-1] != "" {
		p.lines = append(p.lines, "")
	}
}

// Paragraph adds a line that begins with the lead cells. Where the text wraps,
// the following lines are indented to the lead's width.
func (p *Page) Paragraph(text string, lead ...Cell) {
	line := ""
	indent := 0
	for _, cell := range lead {
		line += p.paint(cell)
		indent += cell.width()
	}
	column := indent
	for i, word := range words(Printable(text)) {
		length := utf8.RuneCountInString(word)
		if i > 0 {
			if p.Width > 0 && column+1+length > p.Width {
				p.lines = append(p.lines, line)
				line = strings.Repeat(" ", indent)
				column = indent
			} else {
				line += " "
				column++
			}
		}
		line += word
		column += length
	}
	p.lines = append(p.lines, line)
}

// words splits at spaces outside backquotes, so that a command can be copied whole.
func words(text string) []string {
	quoted := false
	return strings.FieldsFunc(text, func(r rune) bool {
		if r == '`' {
			quoted = !quoted
		}
		return r == ' ' && !quoted
	})
}

// Table adds rows in aligned columns. text/tabwriter would count colour codes as width.
func (p *Page) Table(indent string, rows [][]Cell) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], cell.width())
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			line += p.paint(cell) + strings.Repeat(" ", widths[i]-cell.width()+2)
		}
		p.lines = append(p.lines, strings.TrimRight(line, " "))
	}
}

// Flush writes the page in one piece, so that it is not mixed with a job's output.
func (p *Page) Flush(w io.Writer) error {
	if len(p.lines) == 0 {
		return nil
	}
	_, err := io.WriteString(w, strings.Join(p.lines, "\n")+"\n")
	p.lines = nil
	return err
}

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
