package report

import (
	"slices"

	"ibwrap/internal/model/reason"
	"ibwrap/internal/model/speed"
	"ibwrap/report/diagnose"
	"ibwrap/report/verdict"
)

// neverLookedFor returns those of the ids that this record cannot have, because it is no probe's.
func (r *Record) neverLookedFor(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return r.Probe != nil || !reason.FindingNamed(id).OnlyOfProbe() })
}

// SetProbe gives a record what the probe measured during it, if anything, and sets the
// findings that follow from it.
func (r *Record) SetProbe(result *speed.Result) {
	if result == nil {
		return
	}
	r.Probe = result
	answers := r.probeAnswers()
	result.Counters = agreementOf(answers.Audits)
	r.Findings = slices.DeleteFunc(r.Findings, func(f diagnose.Finding) bool { return reason.FindingNamed(f.ID).OnlyOfProbe() })
	facts := &diagnose.Facts{Nodes: r.Nodes, Profile: r.Profile, Launcher: r.Job.ranksLauncher()}
	own := diagnose.OfProbe(facts, r.Findings, result, answers)
	// They are what the user asked about, so only a fallback's causes come before them.
	causes := 0
	for causes < len(r.Findings) && r.Findings[causes].Cause {
		causes++
	}
	r.Findings = slices.Insert(r.Findings, causes, own...)
}

func (r *Record) probeAnswers() *speed.Answers {
	nodes := make(map[string]verdict.Probed, len(r.Nodes))
	for i := range r.Nodes {
		n := &r.Nodes[i]
		nodes[n.Host] = verdict.Probed{Outcome: &n.Outcome, Usage: n.Usage, After: n.After}
	}
	answers := &speed.Answers{
		Standing: verdict.Laggards(r.Probe.Pairs, r.Profile.Probe),
		Ceiling:  verdict.Ceiling(r.Probe.Pairs, nodes, r.Profile.Probe),
	}
	// A sample from before the end, or a start that was missed, lacks some of the probe's bytes.
	if r.Partial {
		return answers
	}
	for _, own := range r.Probe.Nodes {
		answers.Audits = append(answers.Audits, nodes[own.Host].Audit(own, r.Profile))
	}
	return answers
}

// agreementOf sums up the nodes' audits. They agree only if every node's does.
func agreementOf(audits []speed.Audit) speed.Agreement {
	switch {
	case countAudits(audits, speed.Disagree) > 0:
		return speed.Disagree
	case len(audits) == 0 || countAudits(audits, speed.CannotTell) > 0:
		return speed.CannotTell
	}
	return speed.Agree
}

func countAudits(audits []speed.Audit, agreement speed.Agreement) (count int) {
	for _, audit := range audits {
		if audit.Agreement == agreement {
			count++
		}
	}
	return count
}

func (r *Record) addProbeMetrics(m *metrics) {
	if r.Probe == nil {
		return
	}
	rates := m.gauge("probe_node_bytes_per_second", "The probe's best rate from or to a node, with any partner.")
	latencies := m.gauge("probe_node_latency_seconds", "The probe's lowest latency of a node, with any partner.")
	for _, node := range bestOfNodes(r.Probe) {
		if node.sends != nil {
			rates.set(*node.sends, "node", node.host, "direction", "send")
		}
		if node.receives != nil {
			rates.set(*node.receives, "node", node.host, "direction", "receive")
		}
		if node.latency != nil {
			latencies.set(*node.latency, "node", node.host)
		}
	}
}

// nodeSpeed is a node's best figures with any partner. Each is nil if it has none.
type nodeSpeed struct {
	host                     string
	sends, receives, latency *float64
}

func bestOfNodes(result *speed.Result) []*nodeSpeed {
	var nodes []*nodeSpeed
	byHost := map[string]*nodeSpeed{}
	node := func(host string) *nodeSpeed {
		if byHost[host] == nil {
			byHost[host] = &nodeSpeed{host: host}
			nodes = append(nodes, byHost[host])
		}
		return byHost[host]
	}
	for _, own := range result.Nodes {
		node(own.Host)
	}
	for _, pair := range result.Pairs {
		from, to := node(pair.From), node(pair.To)
		from.sends = greater(from.sends, pair.Rate)
		to.receives = greater(to.receives, pair.Rate)
		if pair.Latency != nil && (from.latency == nil || *pair.Latency < *from.latency) {
			from.latency = pair.Latency
		}
	}
	return nodes
}

func greater(a, b *float64) *float64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}
