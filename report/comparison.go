package report

import (
	"io"

	"ibwrap/internal/base/screen"
	"ibwrap/internal/base/version"
	"ibwrap/report/internal/comparison"
)

// Comparison is the result of `ibwrap diff` on two records: what changed, most telling first.
// docs/diff.md describes its fields, by their keys in JSON.
type Comparison comparison.Comparison

// Compare says what changed from one record to a later one. What either of them does not
// know is never a change.
func Compare(old, next *Record) *Comparison {
	c := (*Comparison)(comparison.Compare(old.compared(), next.compared()))
	c.Schema = recordSchema
	c.Generator = version.Line
	return c
}

func (r *Record) compared() *comparison.Run {
	result := r.jobResult()
	peaks := peakRates(r.Timeline)
	return &comparison.Run{
		Outcome: r.Outcome, Via: r.Via, Profile: r.Profile, Probe: r.Probe, Findings: r.Findings, Nodes: r.Nodes,
		Sampled: r.Coverage.Sampled, Expected: r.Coverage.Expected, Launches: len(r.Launches),
		Seconds: r.Seconds, End: r.End, Attached: r.Job.Attached,
		IsWhole:  r.Coverage.Sampled > 0 && !r.Partial && r.Probe == nil && (result == "" || result == jobSucceeded),
		PeakRate: max(peaks.Verbs, peaks.IPoIB, peaks.Ethernet) / 8, PeakWindow: peakWindow,
		Command: r.Job.Command, Program: r.Job.Program, LauncherVersion: r.Job.LauncherVersion,
		Result: result, ResultSentence: r.jobSentence(), Succeeded: result == jobSucceeded,
	}
}

// WriteJSON writes the comparison.
func (c *Comparison) WriteJSON(w io.Writer) error { return writeIndented(w, c) }

// WriteText writes how the newer run fared, and then as many changes as fit a screen.
func (c *Comparison) WriteText(w io.Writer, style Style) error {
	page := &screen.Page{Width: style.Width, Color: style.Color}
	if result := (*comparison.Comparison)(c); !style.Quiet || result.NeedsAttention() {
		result.Write(page, style.Verbose)
	}
	return page.Flush(w)
}
