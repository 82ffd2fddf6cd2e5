// Package observer follows one Slurm job on one node, from its prolog to its epilog.
//
// The observer is the wrapper's agent in a process of root's, so no user can stop
// it or write its result. It opens no file that the job names: a reader does that,
// which is a short-lived child with the user's rights. Neither knows where the spool is.
//
//	prolog -> Start -> observer -> a file in /run/ibwrap -> Collect -> epilog
//
// [Merge] later makes one record of all the nodes' observations.
package observer

import (
	"encoding/json"
	"errors"

	"ibwrap/internal/ranks"
	"ibwrap/sampler"
)

// maxStints is how many of a job's launches a node keeps apart. The rest count
// only towards the whole.
const maxStints = 16

// Result is what an observer leaves for the epilog.
type Result struct {
	Before, After *sampler.Snapshot
	Observation   *Observation
	// NoArray means that the ranks' variables showed the job to be no array's task.
	NoArray bool
}

// encode gives up the launches of a result that is too large, which leaves its verdict.
func (r *Result) encode() []byte {
	text, _ := json.Marshal(r)
	if len(text) > maxResultSize {
		r.Observation.Stints = nil
		r.Observation.MoreStints = true
		text, _ = json.Marshal(r)
	}
	return text
}

// Observation is what was seen of a job's processes on one node. Spools store it.
type Observation struct {
	Sighting *ranks.Sighting `json:"sighting"`
	Stints   []*Stint        `json:"stints,omitempty"`
	// MoreStints means that some were dropped.
	MoreStints bool `json:"more_stints,omitempty"`
	// DeviceProblems says, by path, why the job's user cannot open a verbs device.
	DeviceProblems map[string]string `json:"device_problems,omitempty"`
}

// Stint is one launch's time on the node.
type Stint struct {
	ranks.Stint
	// Software is nil if no reader described its ranks.
	Software *sampler.Software `json:"software,omitempty"`
	// Traced means that its launcher ran here, so that the settings have their true origins.
	Traced bool `json:"traced,omitempty"`
	// Before and After bound it. Where one is nil, the job's own start or end stands in.
	Before *Moment `json:"before,omitempty"`
	After  *Moment `json:"after,omitempty"`
	// Overlapped means that another launch ran on the node at the same time.
	Overlapped bool `json:"overlapped,omitempty"`
}

// Moment is the node's counters and accounts at one time.
type Moment struct {
	Snapshot *sampler.Snapshot `json:"snapshot"`
	Sighting *ranks.Sighting   `json:"sighting"`
}

var errIncomplete = errors.New("its observation is incomplete")

// Validate reports why a decoded observation cannot be used.
func (o *Observation) Validate() error {
	if o.Sighting == nil || len(o.Stints) > maxStints {
		return errIncomplete
	}
	for _, s := range o.Stints {
		if s == nil {
			return errIncomplete
		}
		if err := errors.Join(s.Before.validate(), s.After.validate()); err != nil {
			return err
		}
	}
	return nil
}

func (m *Moment) validate() error {
	switch {
	case m == nil:
		return nil
	case m.Snapshot == nil || m.Sighting == nil:
		return errIncomplete
	}
	return m.Snapshot.Validate()
}

// socketBytes is the TCP payload of the stint's own ranks.
func (s *Stint) socketBytes() (total sampler.Bytes) {
	for _, peer := range s.Account.Peers {
		total += peer.Sent + peer.Received
	}
	return total
}

// hasMPI reports whether the stint's ranks are known to have had an MPI library.
func (s *Stint) hasMPI() bool { return s.Software != nil && s.Software.Library != "" }
