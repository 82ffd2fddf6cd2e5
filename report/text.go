package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/fatih/color"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/screen"
	"ibwrap/profiles"
	"ibwrap/report/verdict"
)

const (
	// maxLines is where findings stop, so that any report fits a screen.
	maxLines = 33
	// fewFindings is how many findings are sure enough to fit that they keep their order.
	fewFindings = 6
	// nodeColumn and nodeList are how much of a list of names is shown.
	nodeColumn = 18
	nodeList   = 140
)

// Style says how to write a report as text.
type Style struct {
	// Width is where lines wrap; 0 leaves them whole, for a log.
	Width int
	Color bool
	// Verbose shows every node and finding. Quiet writes nothing unless
	// something is needsAttention.
	Verbose, Quiet bool
	// Require is the transport that the user demanded, if any.
	Require profiles.Transport
}

// WriteText writes the report for people: the answer, the exceptions, and what to do.
func (r *Record) WriteText(w io.Writer, style Style) error {
	check := Met
	if style.Require != "" {
		check = r.Require(style.Require)
	}
	needsAttention := r.Fallback || r.Verdict == verdict.Unknown || slices.ContainsFunc(r.Findings, isProblem)
	if style.Quiet && !needsAttention && check == Met {
		return nil
	}
	page := &screen.Page{Width: style.Width, Color: style.Color}
	label := screen.Styled(r.label(), color.Bold, colorOf(&r.Outcome))
	page.Paragraph(r.Headline(), screen.Styled("ibwrap: "), label, screen.Styled("  "))
	indent := screen.Styled("  ")
	if details := r.details(); details != "" {
		page.Paragraph(details, indent)
	}
	showTable := needsAttention || style.Verbose || r.Verdict == verdict.Mixed
	if showTable && len(r.Nodes) > 0 {
		page.Gap()
		r.writeTable(page, style)
		page.Gap()
	}
	writeFindings(page, r.Findings, style.Verbose)
	if showTable {
		page.Gap()
	}
	page.Paragraph(r.footnote(), indent)
	if check != Met {
		page.Paragraph(r.unmet(style.Require, check), indent)
	}
	return page.Flush(w)
}

func colorOf(outcome *verdict.Outcome) color.Attribute {
	switch {
	case outcome.Fallback:
		return color.FgRed
	case outcome.Verdict == verdict.Unknown:
		return color.FgYellow
	case outcome.Verdict == verdict.Idle:
		return color.FgCyan
	}
	return color.FgGreen
}

// unmet says why a requirement failed.
func (r *Record) unmet(required profiles.Transport, check Check) string {
	reason := "not every node's whole run could be measured"
	switch {
	case check == Violated:
		return fmt.Sprintf("--require %s failed: the job used %s", required, transportNames(r.Transports))
	case r.Verdict == verdict.Idle:
		reason = "there was too little traffic between nodes"
	}
	return fmt.Sprintf("--require %s could not be proved: %s", required, reason)
}

func (r *Record) writeTable(page *screen.Page, style Style) {
	rows := r.foldedRows()
	if style.Verbose {
		rows = r.nodeRows()
	}
	table := [][]screen.Cell{screen.Plain("nodes", "transport", "verbs", "IPoIB", "Ethernet", "link")}
	for _, w := range rows {
		cells := []screen.Cell{{Text: hostlist.Brief(w.Hosts, nodeColumn)}, screen.Styled(w.State, rowColor(w))}
		cells = append(cells, screen.Plain(w.Amounts()...)...)
		cells = append(cells, screen.Cell{Text: w.Link})
		table = append(table, cells)
	}
	page.Table("  ", table)
	// Readers need the names of the few nodes that fell back, even if the column has no room for them.
	for _, w := range rows[1:] {
		if w.Fallback && hostlist.Brief(w.Hosts, nodeColumn) != hostlist.Fold(w.Hosts) {
			page.Paragraph(hostlist.Brief(w.Hosts, nodeList), screen.Styled("  "+w.State+": "))
		}
	}
}

func rowColor(w *row) color.Attribute {
	outcome := verdict.Outcome{Verdict: verdict.Verdict(w.State), Fallback: w.Fallback}
	switch w.State {
	case stateMissing, stateShared:
		outcome.Verdict = verdict.Unknown
	case stateUnused:
		outcome.Verdict = verdict.Idle
	}
	return colorOf(&outcome)
}
