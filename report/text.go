package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/fatih/color"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/screen"
	"ibwrap/profiles"
	"ibwrap/report/diagnose"
	"ibwrap/report/verdict"
)

const (
	// maxLines is where findings stop, so that any report fits a screen.
	maxLines = 33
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
	// something is wrong.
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
	wrong := r.Fallback || r.Verdict == verdict.Unknown || slices.ContainsFunc(r.Findings, isProblem)
	if style.Quiet && !wrong && check == Met {
		return nil
	}
	page := &screen.Page{Width: style.Width, Color: style.Color}
	page.Paragraph(r.Headline(), screen.Styled("ibwrap: "), screen.Styled(r.label(), color.Bold, tint(r.Verdict, r.Fallback)), screen.Styled("  "))
	indent := screen.Styled("  ")
	if details := r.details(); details != "" {
		page.Paragraph(details, indent)
	}
	roomy := wrong || style.Verbose || r.Verdict == verdict.Mixed
	if roomy && len(r.Nodes) > 0 {
		page.Gap()
		r.writeTable(page, style.Verbose)
		page.Gap()
	}
	writeFindings(page, r.Findings, style.Verbose)
	if roomy {
		page.Gap()
	}
	page.Paragraph(r.footnote(), indent)
	if check != Met {
		page.Paragraph(r.unmet(style.Require, check), indent)
	}
	return page.Flush(w)
}

func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

func isProblem(f diagnose.Finding) bool { return f.Severity != diagnose.Info }

func tint(v verdict.Verdict, fallback bool) color.Attribute {
	switch {
	case fallback:
		return color.FgRed
	case v == verdict.Unknown:
		return color.FgYellow
	case v == verdict.Idle:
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

func (r *Record) writeTable(page *screen.Page, verbose bool) {
	table := [][]screen.Cell{screen.Plain("nodes", "transport", "verbs", "IPoIB", "Ethernet", "link")}
	rows := r.rows(!verbose)
	for _, w := range rows {
		look := verdict.Verdict(w.State)
		switch w.State {
		case "missing", "shared":
			look = verdict.Unknown
		case "unused":
			look = verdict.Idle
		}
		cells := []screen.Cell{{Text: hostlist.Brief(w.Hosts, nodeColumn)}, screen.Styled(w.State, tint(look, w.Fallback))}
		table = append(table, append(cells, screen.Plain(append(w.Amounts(), w.Link)...)...))
	}
	page.Table("  ", table)
	// The exceptions are the point, so name those that the column had no room for.
	for _, w := range rows[1:] {
		if w.Fallback && hostlist.Brief(w.Hosts, nodeColumn) != hostlist.Fold(w.Hosts) {
			page.Paragraph(hostlist.Brief(w.Hosts, nodeList), screen.Styled("  "+w.State+": "))
		}
	}
}

func writeFindings(page *screen.Page, findings []diagnose.Finding, verbose bool) {
	// Each kind of finding is shown once before any is shown twice.
	order := make([]int, 0, len(findings))
	kinds := map[string]bool{}
	var repeats []int
	for i, f := range findings {
		if kinds[f.ID] && !verbose && len(findings) > 6 {
			repeats = append(repeats, i)
		} else {
			kinds[f.ID], order = true, append(order, i)
		}
	}
	order = append(order, repeats...)
	for shown, i := range order {
		start := page.Len()
		writeFinding(page, findings[i], verbose)
		if page.Len() > maxLines && !verbose {
			page.Truncate(start)
			page.Paragraph(english.Plural(len(order)-shown, "more finding", "")+"; see --verbose or --json", screen.Styled("  "))
			return
		}
	}
}

func writeFinding(page *screen.Page, f diagnose.Finding, verbose bool) {
	lead := screen.Styled("  note  ")
	switch {
	case f.Cause:
		lead = screen.Styled("  why   ", color.Bold)
	case isProblem(f):
		lead = screen.Styled("  warn  ", color.FgYellow)
	}
	text := f.Message
	switch {
	case verbose && len(f.Nodes) > 0:
		text = hostlist.Fold(f.Nodes) + ": " + text
	case len(f.Nodes) > 0:
		text = hostlist.Brief(f.Nodes, nodeList/2) + ": " + text
	}
	if verbose {
		text += " [" + f.ID + "]"
	}
	page.Paragraph(text, lead)
	if f.Fix != "" {
		page.Paragraph(f.Fix, screen.Styled("  fix   ", color.Bold))
	}
}

// explanation is findings as plain text.
func explanation(findings []diagnose.Finding) string {
	page := &screen.Page{}
	writeFindings(page, findings, false)
	var text strings.Builder
	_ = page.Flush(&text)
	return text.String()
}
