package report

import (
	"fmt"
	"slices"

	"ibwrap/profiles"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// busyLinks returns the links that carried a real part of the node's verbs
// traffic or, where none is known to have, all of them.
func busyLinks(n *Node) []verdict.Link {
	if n.Usage == nil {
		return nil
	}
	var total sampler.Bytes
	for _, link := range n.Usage.Links {
		total += link.Verbs.Value
	}
	return slices.DeleteFunc(slices.Clone(n.Usage.Links), func(link verdict.Link) bool {
		return link.Verbs.Known && link.Verbs.Value < total/100
	})
}

// rails describes the links that carried the verbs traffic: each one's share,
// and its mean bandwidth beside its rate.
func (r *Record) rails() []string {
	type rail struct {
		name           string
		rate           sampler.BitRate
		bytes, seconds float64
	}
	const maxRails = 16
	var rails []rail
	var total float64
	for i := range r.Nodes {
		n := &r.Nodes[i]
		if !slices.Contains(n.Transports, profiles.Verbs) {
			continue
		}
		for _, link := range busyLinks(n) {
			j := slices.IndexFunc(rails, func(r rail) bool { return r.name == link.Name })
			if !link.Verbs.Known || j < 0 && len(rails) == maxRails {
				continue
			}
			if j < 0 {
				j, rails = len(rails), append(rails, rail{name: link.Name})
			}
			rails[j].rate = max(rails[j].rate, link.Rate.Value)
			rails[j].bytes += float64(link.Verbs.Value)
			rails[j].seconds += n.Usage.Seconds
			total += float64(link.Verbs.Value)
		}
	}
	texts := make([]string, len(rails))
	for i, rail := range rails {
		texts[i] = rail.name
		if len(rails) > 1 && total > 0 {
			texts[i] += fmt.Sprintf(" %.0f%%", 100*rail.bytes/total)
		}
		if rail.seconds > 0 {
			texts[i] += " mean " + bitRate(8*rail.bytes/rail.seconds)
		}
		if rail.rate > 0 {
			texts[i] += " of " + bitRate(float64(rail.rate))
		}
	}
	return texts
}

// silentIPoIB reassures those who look at ib0 and see nothing.
func (r *Record) silentIPoIB() string {
	if r.Verdict != verdict.Verbs {
		return ""
	}
	for i := range r.Nodes {
		n := &r.Nodes[i]
		if n.After == nil || n.Usage == nil {
			continue
		}
		for _, netdev := range n.After.Interfaces {
			if netdev.Kind == sampler.KindIPoIB && !netdev.Down && n.Usage.NodeWide.IPoIB.Sent < n.AtLeast.Verbs/100 {
				return "a silent " + netdev.Name + " is normal: verbs bypasses it"
			}
		}
	}
	return ""
}
