package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"ibwrap/internal/stacks"
	"ibwrap/profiles"
	"ibwrap/sampler"
)

func tcpStriped(d *diagnosis, n *Node) {
	const minShare = 0.1
	var names []string
	if n.Ranks != nil {
		var total sampler.Bytes
		for _, socket := range n.Ranks.Sockets {
			total += socket.Sent + socket.Received
		}
		for _, socket := range n.Ranks.Sockets {
			if float64(socket.Sent+socket.Received) > minShare*float64(total) {
				names = append(names, socket.Interface)
			}
		}
		slices.Sort(names)
	}
	if len(names) < 2 && used(&n.Outcome, profiles.IPoIB) && used(&n.Outcome, profiles.Ethernet) {
		names = []string{"IPoIB", "Ethernet"}
	}
	if len(names) < 2 {
		return
	}
	fix := "if TCP is intended, keep it to the fastest interface, as with Open MPI's `--mca btl_tcp_if_include " + fastestName(n, names) + "`"
	if setting := d.stackOf(n).OneInterface; setting != "" {
		if stacks.StackOf(n.Software) != stacks.OpenMPI && stacks.OFI.In(n.Software.Loaded) && !stacks.UCX.In(n.Software.Loaded) {
			setting = stacks.Known().Stack(stacks.IntelMPI).OneInterface
		}
		fix = "if TCP is intended, " + d.apply(setting+"="+fastestName(n, names))
	}
	d.add(n, "tcp-striped", Warning, fmt.Sprintf("TCP was striped over %s, so the slower sets the pace", strings.Join(names, " and ")), fix)
}

func ipoibName(n *Node) string {
	for _, i := range n.After.Interfaces {
		if i.Kind == sampler.KindIPoIB && !i.Down {
			return i.Name
		}
	}
	return "ib0"
}

// fastestName returns the interface that TCP should keep to.
func fastestName(n *Node, names []string) string {
	if used(&n.Outcome, profiles.IPoIB) {
		return ipoibName(n)
	}
	best, rate := names[0], sampler.BitRate(0)
	for _, i := range n.After.Interfaces {
		if slices.Contains(names, i.Name) && i.Rate.Value >= rate {
			best, rate = i.Name, i.Rate.Value
		}
	}
	return best
}
