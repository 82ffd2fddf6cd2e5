package report

import (
	"slices"

	"ibwrap/profiles"
	"ibwrap/report/verdict"
)

// Check is the answer to whether a job used a required transport.
type Check int

// The answers.
const (
	Met Check = iota
	// Violated means that real traffic took another transport.
	Violated
	// Unproved means too little traffic, a missing node or unreadable counters.
	Unproved
)

// Require says whether the job used that transport, and no other, on every node.
func (r *Record) Require(transport profiles.Transport) Check {
	check := require(&r.Outcome, transport)
	someNodeUnknown := slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Verdict == verdict.Unknown })
	incomplete := r.Job.CutShort || r.missedStart() || r.Coverage.Sampled < r.Coverage.Expected || someNodeUnknown
	if check == Met && incomplete {
		return Unproved
	}
	return check
}

func require(outcome *verdict.Outcome, transport profiles.Transport) Check {
	switch {
	case slices.ContainsFunc(outcome.Transports, func(t profiles.Transport) bool { return t != transport }):
		return Violated
	case outcome.Verdict == verdict.Verdict(transport):
		return Met
	}
	return Unproved
}
