package verdict

import "ibwrap/profiles"

// balancedShare is how closely the nodes' sent and received sums must agree to
// show that the traffic stayed among them. Any looser, and one node's
// checkpoint is too easily matched by the others' broadcast noise.
const balancedShare = 0.97

// account is one transport's traffic between the job's nodes.
type account struct {
	// total counts each byte once.
	total float64
	// nodes holds each node's busier direction, as far as the others account for it.
	nodes []float64
	// oneSided is what was left out because nobody in the job was at its other end.
	oneSided float64
}

// exchange is one node's sent and received bytes.
type exchange [2]float64

func (e *exchange) add(other exchange) {
	e[sent] += other[sent]
	e[received] += other[received]
}

func (e exchange) smaller() float64 { return min(e[sent], e[received]) }

func (e exchange) larger() float64 { return max(e[sent], e[received]) }

// matched returns e's busier direction, as far as the rest of all is its counterpart.
func (e exchange) matched(own, all exchange) float64 {
	return max(min(e[sent], all[received]-own[received]), min(e[received], all[sent]-own[sent]))
}

// ledgerEntry is one node's part in an account.
type ledgerEntry struct {
	// raw is all it moved; real leaves out a direction that may be only replies;
	// loud also leaves out background noise.
	raw, real, loud exchange
	// own is what its ranks are known to have exchanged with the job's nodes.
	own exchange
}

func (j *judgement) entry(i int, transport profiles.Transport) (e ledgerEntry, incomplete bool) {
	usage, basis := j.nodes[i].Usage, j.result.Nodes[i].Basis
	if usage == nil || basis == BasisUnused || j.extent == OneNode {
		return e, usage == nil
	}
	own := usage.Own.Of(transport)
	e.own = exchange{float64(own.Sent), float64(own.Received)}
	if basis == BasisJob && transport != profiles.Verbs {
		return ledgerEntry{e.own, e.own, e.own, e.own}, false
	}
	traffic := usage.NodeWide.Of(transport)
	e.raw = exchange{float64(traffic.Sent), float64(traffic.Received)}
	for way, bytes := range e.raw {
		if bytes >= j.profile.Thresholds.ReplyShare*e.raw[1-way] {
			e.real[way] = bytes
		}
		if e.real[way] > noise(&j.profile.Thresholds, transport, usage.Seconds) {
			e.loud[way] = bytes
		}
	}
	return e, traffic.Incomplete
}

// account applies the rule that what MPI sends, MPI receives.
func (j *judgement) account(transport profiles.Transport) account {
	entries := make([]ledgerEntry, len(j.nodes))
	var all ledgerEntry
	var twoSided float64
	open := j.open || len(j.nodes) == 1
	for i := range entries {
		e, incomplete := j.entry(i, transport)
		entries[i], open = e, open || incomplete
		all.raw.add(e.raw)
		all.real.add(e.real)
		all.loud.add(e.loud)
		all.own.add(e.own)
		twoSided += e.real.smaller()
	}
	between := all.real.smaller()
	for _, e := range entries {
		// A node is not its own peer.
		between = min(between, all.real[sent]-e.real[sent]+all.real[received]-e.real[received])
	}
	if between < j.profile.Thresholds.ReplyShare*all.real.larger() {
		between = 0
	}

	a := account{nodes: make([]float64, len(entries))}
	var paired, explained float64
	for i, e := range entries {
		// Traffic both ways needs only others' traffic both ways, however thinly
		// spread: one node on TCP talks a little to each of the rest.
		both := e.real.smaller()
		if !open {
			both = min(both, twoSided-both)
		}
		paired += both
		a.nodes[i] = max(both, e.own.larger())
		// Traffic one way must not be matched by the sum of everyone's noise.
		switch {
		case between > balancedShare*all.real.larger():
			a.nodes[i] = max(a.nodes[i], e.real.matched(e.real, all.real))
		case between > 0:
			a.nodes[i] = max(a.nodes[i], e.real.matched(e.loud, all.loud))
		}
		explained += a.nodes[i]
	}
	a.total = max(min(between, explained), paired, all.own.larger())
	if left := all.loud.larger() - a.total; left > a.total {
		a.oneSided = left
	}
	return a
}
