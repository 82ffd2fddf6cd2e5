package verdict

import (
	"slices"

	"ibwrap/internal/model/reason"
	"ibwrap/profiles"
	"ibwrap/sampler"
)

// SetAside is traffic on the job's nodes that was left out of the verdict.
type SetAside struct {
	Reason    reason.Aside       `json:"reason"`
	Transport profiles.Transport `json:"transport"`
	Bytes     sampler.Bytes      `json:"bytes"`
}

// listSetAside says what was left out, where that is more than the noise floor.
func (j *judgement) listSetAside() {
	for _, transport := range transports {
		add := func(why reason.Aside, bytes float64) {
			if bytes > float64(j.profile.Thresholds.NoiseFloor) {
				j.result.SetAside = append(j.result.SetAside, SetAside{why, transport, toBytes(bytes)})
			}
		}
		var launcher, others, storage, outside, unmatched exchange
		aboveNoise := false
		for i, node := range j.nodes {
			if node.Usage == nil {
				continue
			}
			parts := j.partsSetAside(i, transport)
			launcher.add(parts.launcher)
			others.add(parts.others)
			storage.add(parts.storage)
			outside.add(parts.outside)
			unmatched.add(parts.unmatched)
			loud := j.aboveNoise(j.proved, i)
			aboveNoise = aboveNoise || *loud.Of(transport) > 0
		}
		// What one node sent and another received counts once.
		add(reason.OfLauncher, launcher.larger())
		add(reason.OfOthers, others.larger())
		add(reason.OfStorage, storage.sum())
		add(reason.ToOutside, outside.sum())

		account := j.proved.accounts.Of(transport)
		add(reason.OneSided, account.oneSided+unmatched.larger())
		switch {
		case slices.Contains(j.result.Transports, transport) || slices.ContainsFunc(j.nodes, func(n Node) bool { return n.Shared }):
		case aboveNoise:
			add(reason.MinorShare, account.total)
		default:
			add(reason.BelowNoise, account.total)
		}
	}
}

// asideParts is what one node set aside on one transport.
type asideParts struct{ launcher, others, storage, outside, unmatched exchange }

func (j *judgement) partsSetAside(i int, transport profiles.Transport) (parts asideParts) {
	usage, view := j.nodes[i].Usage, &j.views[i]
	if transport == profiles.Verbs {
		parts.others = view.verbs.others
		parts.storage = view.verbs.storage
		if usage.verbs == nil && !usage.WithinStorage {
			parts.storage = exchange{float64(usage.RDMAStorage), 0}
		}
		if j.oneNode || view.basis == BasisUnused {
			parts.unmatched = total(view.verbs.counted, view.verbs.ambiguous, view.verbs.unheld)
		}
		return parts
	}
	if usage.books == nil {
		parts.storage = *usage.tcpStorage.Of(transport)
		if j.oneNode || view.basis != BasisNode {
			parts.others = view.sockets.Of(transport).unexplained
		}
		return parts
	}
	b, s := usage.books.Of(transport), view.sockets.Of(transport)
	parts.launcher = b.launcher
	// Sockets of unknown owner are others' where their other end is.
	parts.others = total(b.others, total(b.strays, b.unowned, b.elsewhere, b.beyond).minus(s.unattributed))
	parts.outside = b.services
	if !j.open {
		parts.outside.add(b.outside)
	}
	return parts
}

// sumUnexplained sets the bytes that were neither the job's nor a known other's,
// for each node and for the job.
func (j *judgement) sumUnexplained() {
	for _, transport := range transports {
		account := j.proved.accounts.Of(transport)
		// itemised is from the nodes that have books, and nodeWide from the rest.
		var itemised exchange
		var nodeWide float64
		known := j.extent != Short
		for i, node := range j.nodes {
			if node.Usage == nil || node.Usage.NodeWide.Of(transport).Incomplete {
				known = false
				continue
			}
			var bytes exchange
			switch view := &j.views[i]; {
			case transport == profiles.Verbs && (j.oneNode || view.basis == BasisUnused):
			case transport == profiles.Verbs:
				bytes = total(view.verbs.ambiguous, view.verbs.unheld)
				itemised.add(bytes)
			case node.Usage.books != nil:
				bytes = view.sockets.Of(transport).unattributed
				itemised.add(bytes)
			default:
				bytes[sent] = max(0, account.nodes[i]-view.sockets.Of(transport).own.larger())
				nodeWide += bytes[sent]
			}
			*j.result.Nodes[i].Unexplained.Of(transport) = sampler.Known(toBytes(bytes.larger()))
		}
		if known {
			*j.result.Unexplained.Of(transport) = sampler.Known(toBytes(itemised.larger() + min(nodeWide, account.total)))
		}
	}
}
