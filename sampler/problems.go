package sampler

import (
	"errors"

	"ibwrap/internal/model/reason"
)

// The faults of a port's counters that have a code.
var (
	errOtherNamespace = errors.New("no counters in sysfs, as in a container with its own network")
	errRDMAOverTCP    = errors.New("the siw driver has no traffic counters")
)

func problemCode(err error) reason.Counter {
	switch {
	case errors.Is(err, errOtherNamespace):
		return reason.OtherNamespace
	case errors.Is(err, errRDMAOverTCP):
		return reason.RDMAOverTCP
	}
	return ""
}

// uncodedProblems are the exact texts that ibwrap 1.0 stored without a code.
var uncodedProblems = map[string]reason.Counter{
	"no counters in sysfs, as in a container with its own network": reason.OtherNamespace,
	"the siw driver has no traffic counters":                       reason.RDMAOverTCP,
}

func (p *Port) restoreProblemCode() {
	if p.ProblemCode == "" {
		p.ProblemCode = uncodedProblems[p.Problem]
	}
}
