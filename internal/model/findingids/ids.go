// Package findingids lists the ids that a finding can have. --fail-on accepts only
// these. A test holds the list to the code and to docs/findings.md.
package findingids

import "slices"

// ids is sorted. Users' scripts depend on every one, so none is ever removed.
var ids = []string{
	"cause-unknown",
	"counter-reset",
	"counter-saturated",
	"counters-disagree",
	"counters-unreadable",
	"device-not-accessible",
	"disabled-by-setting",
	"ipoib-down",
	"ipoib-mismatch",
	"ipoib-no-address",
	"link-errors",
	"link-slow",
	"memlock-low",
	"mpi-built-without-rdma",
	"mpi-not-found",
	"nccl-plugin-missing",
	"no-rdma-device",
	"node-missing",
	"node-shared",
	"node-wide",
	"nodes-differ",
	"one-sided",
	"packet-loss",
	"path-unknown",
	"pcie-slow",
	"port-down",
	"probe-incomplete",
	"quiet-window",
	"rail-unused",
	"rdma-neighbour",
	"rdma-not-the-jobs",
	"rdma-storage",
	"setting-ignored",
	"setting-needed",
	"single-node",
	"singletons",
	"slow-fabric",
	"slow-node",
	"slow-pair",
	"start-missed",
	"tcp-beside-nccl",
	"tcp-striped",
	"ucx-not-chosen",
	"unexplained-traffic",
	"verbs-library-missing",
}

// All returns the ids in alphabetical order.
func All() []string { return slices.Clone(ids) }
