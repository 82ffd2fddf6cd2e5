package verdict

import (
	"ibwrap/profiles"
	"ibwrap/sampler"
)

func (j *judgement) judgeNode(i int) {
	node, outcome := j.nodes[i], &j.result.Nodes[i]
	if node.Usage == nil {
		outcome.Verdict = Unknown
		return
	}
	var moved PerTransport[float64]
	var incomplete PerTransport[bool]
	for transport, a := range j.accounts.All() {
		*moved.Of(transport) = a.nodes[i]
		*incomplete.Of(transport) = j.extent != OneNode && node.Usage.NodeWide.Of(transport).Incomplete &&
			(outcome.Basis == BasisNode || outcome.Basis == BasisJob && transport == profiles.Verbs)
	}
	used := j.realTraffic(i, moved)
	if used.Verbs && j.verbsMayBeAnothers(i) {
		moved.Verbs, incomplete.Verbs = 0, true
		j.accounts.Verbs.total = max(0, j.accounts.Verbs.total-j.accounts.Verbs.nodes[i])
		used = j.realTraffic(i, moved)
	}
	for transport, bytes := range moved.All() {
		*outcome.AtLeast.Of(transport) = toBytes(bytes)
		if !*incomplete.Of(transport) {
			*outcome.Bytes.Of(transport) = sampler.Known(toBytes(bytes))
		}
	}

	sockets, nothing := used.IPoIB || used.Ethernet, used == PerTransport[bool]{}
	unknown := !sockets && (incomplete.IPoIB || incomplete.Ethernet) ||
		nothing && (incomplete.Verbs || j.open && outcome.Basis != BasisUnused && j.hasUnmatched(i))
	if node.Shared && outcome.Basis == BasisNode && !nothing {
		used, unknown = PerTransport[bool]{}, true
		outcome.Bytes = PerTransport[sampler.Reading[sampler.Bytes]]{}
	}
	outcome.conclude(used, unknown, j.profile.Expect)
}

// verbsMayBeAnothers reports whether the port's bytes fail to prove that the job used it.
func (j *judgement) verbsMayBeAnothers(i int) bool {
	node := j.nodes[i]
	return len(j.nodes) == 1 && len(node.Usage.OpaqueStorage) > 0 ||
		j.result.Nodes[i].Basis == BasisJob && node.Ranks.NoDeviceOpen
}

// hasUnmatched reports whether the node moved more than noise, which an
// unsampled node of the job could have been the other end of.
func (j *judgement) hasUnmatched(i int) bool {
	for _, transport := range transports {
		if e, _ := j.entry(i, transport); e.loud != e.own {
			return true
		}
	}
	return false
}

// realTraffic says which transports carried more than noise and management traffic.
func (j *judgement) realTraffic(i int, moved PerTransport[float64]) (used PerTransport[bool]) {
	usage, thresholds := j.nodes[i].Usage, &j.profile.Thresholds
	var loud, seconds PerTransport[float64]
	var allBytes, allSeconds float64
	timed := true
	for transport, bytes := range moved.All() {
		floor := noise(thresholds, transport, usage.Seconds)
		if own := float64(usage.Own.Of(transport).busier()); own > float64(thresholds.JobSocketFloor) && bytes <= floor {
			bytes, floor = own, 0
		}
		if bytes <= floor {
			continue
		}
		*loud.Of(transport) = bytes
		allBytes += bytes
		if rate := usage.NodeWide.Of(transport).Rate; rate.Value > 0 {
			*seconds.Of(transport) = 8 * bytes / float64(rate.Value)
			allSeconds += *seconds.Of(transport)
		} else {
			timed = false
		}
	}
	for transport, bytes := range loud.All() {
		large := bytes >= thresholds.MinShare*allBytes || timed && *seconds.Of(transport) >= thresholds.MinShare*allSeconds
		// No share excuses the ranks' own TCP, nor any sockets beside verbs bytes
		// that may be storage.
		inexcusable := transport != profiles.Verbs &&
			(len(usage.OpaqueStorage) > 0 || j.ownTCPIsInexcusable(i, transport))
		*used.Of(transport) = bytes > 0 && (large || inexcusable)
	}
	if loud.Verbs > 0 && loud.IPoIB+loud.Ethernet <= j.profile.AllowTCP*allBytes {
		return PerTransport[bool]{Verbs: true}
	}
	return used
}
