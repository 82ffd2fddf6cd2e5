// Package agent is the process that samples one node while a job runs, and the
// wrapper's end of its pipe.
//
// Agents are started by the cluster's own launcher and answer on standard
// output, so they need no port, daemon or shared file system.
package agent

import (
	"net/netip"

	"ibwrap/internal/ranks"
	"ibwrap/sampler"
)

// message is one report from an agent. Each holds totals, so any but the first
// may be lost.
type message struct {
	// Hello marks the first, whose snapshot is the baseline.
	Hello    *hello            `json:"hello,omitempty"`
	Last     bool              `json:"last,omitempty"`
	Snapshot *sampler.Snapshot `json:"snapshot"`
	Sighting *ranks.Sighting   `json:"sighting,omitempty"`
	// Software is sent when it changes, and with the last message.
	Software *sampler.Software `json:"software,omitempty"`
}

// hello says which node an agent is on.
type hello struct {
	// Node is the same for two agents exactly when they read the same counters.
	Node string `json:"node"`
	// Name is what Slurm calls the node, or else its host name.
	Name      string       `json:"name"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Launched is how many agents the launcher says that it started.
	Launched int `json:"launched,omitempty"`
}
