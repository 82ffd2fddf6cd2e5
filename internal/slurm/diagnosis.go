package slurm

import (
	"slices"
	"strings"

	"ibwrap/internal/hostlist"
	"ibwrap/report"
	"ibwrap/report/diagnose"
)

// CauseUnknown is the finding of a fallback for which no cause was found.
const CauseUnknown = "cause-unknown"

// maxSentence bounds the words that a Diagnosis keeps, which quote the user's text.
const maxSentence = 1000

// Diagnosis is a job's program, and its likeliest cause of trouble. Each is empty if it is not known.
type Diagnosis struct {
	Program string `json:"program,omitempty"`
	// Cause is a finding's id, and Why and Fix are its words.
	Cause string `json:"cause,omitempty"`
	Why   string `json:"why,omitempty"`
	Fix   string `json:"fix,omitempty"`
}

// diagnosisOf adds to the likeliest cause any others that would still keep that
// launch off the expected transport, since the first fix alone would not work.
func diagnosisOf(record *report.Record) Diagnosis {
	const widestNodeList = 40
	likeliest := likeliestCause(record)
	var ids, messages, fixes []string
	for _, f := range slices.Concat([]diagnose.Finding{likeliest}, record.Findings) {
		alsoBlocks := f.Severity == diagnose.Error && slices.Equal(f.Launches, likeliest.Launches) && !slices.Contains(ids, f.ID)
		if !f.Cause || len(ids) > 0 && !alsoBlocks {
			continue
		}
		ids = append(ids, f.ID)
		message := f.Message
		if len(f.Nodes) > 0 && len(f.Nodes) < record.Coverage.Sampled && slices.Contains(nodeFaults, f.ID) {
			message = "on " + hostlist.Brief(f.Nodes, widestNodeList) + ", " + message
		}
		messages = append(messages, message)
		if f.Fix != "" && !slices.Contains(fixes, f.Fix) {
			fixes = append(fixes, f.Fix)
		}
	}
	return Diagnosis{
		Program: record.Job.Program,
		Cause:   likeliest.ID,
		Why:     shortened(strings.Join(messages, "; also, ")),
		Fix:     shortened(strings.Join(fixes, "; then ")),
	}
}

func shortened(sentence string) string {
	if len(sentence) <= maxSentence {
		return sentence
	}
	return strings.ToValidUTF8(sentence[:maxSentence], "") + "... (`ibwrap slurm report` has the rest)"
}

// likeliestCause returns the zero Finding if there is none. In a job of several
// launches, it takes one of the program that the record names.
func likeliestCause(record *report.Record) (likeliest diagnose.Finding) {
	best := 0
	for _, f := range record.Findings {
		if !f.Cause {
			continue
		}
		score := 1
		ofProgram := func(number int) bool { return record.Launches[number-1].Program == record.Job.Program }
		if slices.ContainsFunc(f.Launches, ofProgram) {
			score += 2
		}
		if f.ID != CauseUnknown {
			score++
		}
		if score > best {
			best = score
			likeliest = f
		}
	}
	return likeliest
}

// nodeFaults are the findings that are about a node itself, and not about a job or its measurement.
var nodeFaults = []string{
	"device-not-accessible", "ipoib-down", "ipoib-mismatch", "ipoib-no-address", "link-errors", "link-slow",
	"memlock-low", "no-rdma-device", "packet-loss", "pcie-slow", "port-down", "verbs-library-missing",
}

// oddNodes returns, by host, the first fault that at most half of the job's nodes have.
func oddNodes(record *report.Record) map[string]string {
	// One fault may be several findings, whose words differ by node.
	hosts := map[string][]string{}
	for _, f := range record.Findings {
		hosts[f.ID] = append(hosts[f.ID], f.Nodes...)
	}
	odd := map[string]string{}
	for _, f := range slices.Backward(record.Findings) {
		if !slices.Contains(nodeFaults, f.ID) || f.Severity == diagnose.Info {
			continue
		}
		affected := slices.Compact(slices.Sorted(slices.Values(hosts[f.ID])))
		if 2*len(affected) <= record.Coverage.Sampled {
			for _, host := range f.Nodes {
				odd[host] = f.ID
			}
		}
	}
	return odd
}
