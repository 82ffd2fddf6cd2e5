package diagnose

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"ibwrap/profiles"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// checkMeasurement says what limits the verdict.
func (d *diagnosis) checkMeasurement() {
	d.each(d.all(), nodeMissing)
	if d.Extent == verdict.Short {
		fix := "name the job's nodes with `--hosts`, or put ibwrap directly before the launcher"
		if d.Launcher == "" {
			fix = "see the system log of the job's other nodes for the hooks' messages"
		}
		d.add(nil, "node-missing", Warning, "the job ran on more nodes than were sampled", fix)
	}
	d.each(d.sampled(), counterProblems, nodeShared, verbsNotTheJobs, rdmaStorage, nodeWide)
	if len(d.Nodes) == 1 && d.Nodes[0].Usage != nil && d.Extent != verdict.Short {
		message := "only one node was sampled, so no other confirms its traffic"
		if ranks := d.Nodes[0].Ranks; d.Extent == verdict.OneNode || ranks != nil && ranks.Seen > 0 && (ranks.Local == ranks.World || ranks.Nodes == 1) {
			message = "the job ran on one node, where MPI needs no network"
		}
		d.add(&d.Nodes[0], "single-node", Info, message, "")
	}
	if len(d.Result.Transports) == 0 {
		for transport, bytes := range d.Result.OneSided.All() {
			if bytes > 0 {
				d.add(nil, "one-sided", Info, fmt.Sprintf("%s of %s traffic had no other end among the sampled nodes, "+
					"as with storage, and proves nothing", humanize.IBytes(uint64(bytes)), transport), "")
			}
		}
	}
}

func nodeMissing(d *diagnosis, n *Node) {
	if n.Usage == nil {
		message, fix, _ := strings.Cut(n.Missing, "; ")
		d.add(n, "node-missing", Warning, "not sampled: "+message, fix)
	}
}

func counterProblems(d *diagnosis, n *Node) {
	for _, problem := range n.Usage.Problems {
		fix := ""
		switch {
		case problem.Kind == verdict.Saturated:
			fix = "use the Slurm hooks, which read 64-bit counters with perfquery, or ask the administrator to clear them between jobs"
		case problem.Kind == verdict.Reset && strings.Contains(problem.Detail, "counters were reset"):
			fix = "ask the administrator whether a monitor runs `perfquery -R`"
		case strings.Contains(problem.Detail, "container") || strings.Contains(problem.Detail, "namespace"):
			fix = "run ibwrap outside the container, or give the container the host's network"
		case strings.Contains(problem.Detail, "siw driver"):
			problem.Detail += ", and its RDMA looks like any other TCP"
		}
		d.add(n, string(problem.Kind), Warning, problem.Detail, fix)
	}
}

func nodeShared(d *diagnosis, n *Node) {
	if n.Shared && n.Basis == verdict.BasisNode {
		d.add(n, "node-shared", Info, "another job ran here at the same time, so the node-wide figures are held against neither", "")
	}
}

func movedVerbs(n *Node, profile *profiles.Profile) bool {
	verbs := n.Usage.NodeWide.Verbs
	return max(verbs.Sent, verbs.Received)+n.Usage.RDMAStorage > sampler.Bytes(profile.Thresholds.NoiseFloor)
}

func verbsNotTheJobs(d *diagnosis, n *Node) {
	if n.Basis == verdict.BasisJob && n.Ranks.NoDeviceOpen && !n.Bytes.Verbs.Known && !n.Usage.NodeWide.Verbs.Incomplete {
		d.add(n, "rdma-not-the-jobs", Info, "the RDMA ports were busy, but no rank was seen to open a device", "")
	}
}

func rdmaStorage(d *diagnosis, n *Node) {
	switch {
	case !movedVerbs(n, d.Profile):
	case len(n.Usage.OpaqueStorage) > 0:
		d.add(n, "rdma-storage", Info, "some verbs bytes may be "+strings.Join(n.Usage.OpaqueStorage, " or ")+
			", whose own traffic cannot be read here", "")
	case n.Usage.RDMAStorage > sampler.Bytes(d.Profile.Thresholds.NoiseFloor):
		d.add(n, "rdma-storage", Info, "storage over RDMA was subtracted from the verbs bytes", "")
	}
}

// nodeWide says why the ranks' own sockets did not decide, where that matters.
func nodeWide(d *diagnosis, n *Node) {
	if n.Basis != verdict.BasisNode || n.Ranks == nil {
		return
	}
	reason := n.Ranks.Gap
	switch {
	case reason != "":
	case !n.Fallback:
		return
	case n.Ranks.Seen == 0:
		reason = "no rank was seen"
	case n.Ranks.Seen < n.Ranks.Local:
		reason = "not every rank was seen"
	case n.Ranks.Unowned > n.Ranks.Outside:
		reason = "some sockets closed before their owner was found"
	default:
		reason = "the ranks talked to hosts that were not sampled"
	}
	d.add(n, "node-wide", Info, "the socket figures are the whole node's: "+reason, "")
}
