package overview

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"ibwrap/sampler"
)

// WriteText writes a table with a line for each group, which ends in its fix.
func (t *Totals) WriteText(w io.Writer) error {
	var heading []string
	for _, key := range t.keys {
		heading = append(heading, strings.ToUpper(key.String()))
	}
	heading = append(heading, "JOBS", "FALLBACKS", "UNKNOWN", "VERBS", "IPOIB", "ETHERNET", "FALLBACK-NODE-HOURS", "FIX")
	groups := t.sorted()
	// The rows are made twice, because all of them together may be far larger than the groups.
	widths := make([]int, len(heading))
	widen := func(row []string) {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	widen(heading)
	for _, g := range groups {
		widen(t.figures(g))
	}
	out := bufio.NewWriter(w)
	write := func(row []string) {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprintf(out, "%-*s  ", widths[i], cell)
		}
		fmt.Fprintln(out, row[last])
	}
	write(heading)
	for _, g := range groups {
		write(append(t.figures(g), shown(g.fixes.leading().text())))
	}
	return out.Flush()
}

// figures returns a group's row, but for its fix.
func (t *Totals) figures(g *group) []string {
	var row []string
	for _, key := range t.keys {
		row = append(row, shown(g.names[key]))
	}
	row = append(row, strconv.Itoa(g.jobs), strconv.Itoa(g.fallbacks), strconv.Itoa(g.unknown))
	for _, bytes := range g.atLeast.All() {
		// No bytes mean "none" only if every job was measured.
		row = append(row, amount(sampler.Reading[sampler.Bytes]{Value: bytes, Known: bytes > 0 || g.unknown == 0}))
	}
	return append(row, hours(g.fallbackHours))
}
