package report

import (
	"cmp"
	"fmt"
	"slices"

	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// row is the nodes that agree, folded into one line of a table.
type row struct {
	Hosts    []string
	State    string
	Fallback bool
	Link     string

	bytes   verdict.PerTransport[sampler.Bytes]
	unknown verdict.PerTransport[bool]
}

// state is a node's verdict, or the reason why it has none of its own.
func state(n *Node) string {
	switch {
	case n.Usage == nil:
		return "missing"
	case n.Basis == verdict.BasisUnused:
		return "unused"
	case n.Shared && n.Verdict == verdict.Unknown:
		return "shared"
	}
	return string(n.Verdict)
}

// rows folds the nodes by state, the most numerous first; or, unfolded, gives each its own.
func (r *Record) rows(folded bool) []*row {
	type key struct {
		state    string
		fallback bool
	}
	var rows []*row
	byKey := map[key]*row{}
	for i := range r.Nodes {
		n := &r.Nodes[i]
		k := key{state(n), n.Fallback}
		if byKey[k] == nil || !folded {
			byKey[k] = &row{State: k.state, Fallback: k.fallback, Link: linkSummary(n)}
			rows = append(rows, byKey[k])
		}
		byKey[k].add(n)
	}
	// What one node of a row sent and another received is in both their figures.
	for _, w := range rows {
		for transport, total := range r.AtLeast.All() {
			if len(w.Hosts) > 1 && total > 0 {
				*w.bytes.Of(transport) = min(*w.bytes.Of(transport), total)
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(len(b.Hosts), len(a.Hosts)) })
	return rows
}

func (w *row) add(n *Node) {
	w.Hosts = append(w.Hosts, n.Host)
	if w.Link != "various" && w.Link != linkSummary(n) {
		w.Link = "various"
	}
	for transport, bytes := range n.AtLeast.All() {
		*w.bytes.Of(transport) += bytes
		*w.unknown.Of(transport) = *w.unknown.Of(transport) || !n.Bytes.Of(transport).Known
	}
}

// Amounts returns the row's traffic for each transport. Unknown is never shown as none.
func (w *row) Amounts() []string {
	var cells []string
	for transport, bytes := range w.bytes.All() {
		switch unknown := *w.unknown.Of(transport); {
		case w.State == "shared":
			cells = append(cells, "("+size(bytes)+")")
		case unknown && bytes == 0:
			cells = append(cells, "?")
		case unknown:
			cells = append(cells, ">"+size(bytes))
		case bytes == 0:
			cells = append(cells, "-")
		default:
			cells = append(cells, size(bytes))
		}
	}
	return cells
}

func linkSummary(n *Node) string {
	if n.Usage == nil {
		return ""
	}
	links := n.Usage.Links
	switch {
	case len(links) == 0 && len(n.After.Ports) > 0:
		return "down"
	case len(links) == 0:
		return "no RDMA"
	}
	text := links[0].Name
	if len(links) > 1 {
		text = fmt.Sprintf("%d ports", len(links))
	}
	if fastest := slices.MaxFunc(links, func(a, b verdict.Link) int { return cmp.Compare(a.Rate.Value, b.Rate.Value) }); fastest.Rate.Known {
		text += " " + bitRate(float64(fastest.Rate.Value))
	}
	return text
}
