package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// tally counts how many nodes have each value.
type tally[T cmp.Ordered] map[T]int

// winner returns the commonest value; the greater wins a tie.
func (t tally[T]) winner() (best T) {
	most := 0
	for value, count := range t {
		if count > most || count == most && value > best {
			best, most = value, count
		}
	}
	return best
}

// polls holds a tally for each port or interface name.
type polls[T cmp.Ordered] map[string]tally[T]

func (p polls[T]) vote(name string, value T) {
	if p[name] == nil {
		p[name] = tally[T]{}
	}
	p[name][value]++
}

func gigabits(rate sampler.BitRate) string { return humanize.Ftoa(float64(rate)/1e9) + " Gb/s" }

// checkLinks compares each node's links with the same links on the others.
func (d *diagnosis) checkLinks() {
	nodes := d.sampled()
	rates, counts, modes := polls[sampler.BitRate]{}, tally[int]{}, polls[string]{}
	for _, n := range nodes {
		ports := activePorts(n)
		counts[len(ports)]++
		for i := range ports {
			if ports[i].Rate.Known {
				rates.vote(ports[i].Name(), ports[i].Rate.Value)
				rates.vote(ports[i].Fabric, ports[i].Rate.Value)
			}
		}
		for _, i := range ipoibInterfaces(n) {
			modes.vote(i.Name, ipoibMode(i))
			modes.vote("", ipoibMode(i))
		}
	}
	for _, n := range nodes {
		for _, port := range activePorts(n) {
			d.checkRate(n, &port, rates.usual(port.Name(), port.Fabric, len(nodes)))
		}
	}
	usualCount := counts.winner()
	for _, n := range nodes {
		d.checkPortCount(n, usualCount)
	}
	for _, n := range nodes {
		for _, i := range ipoibInterfaces(n) {
			if usual := modes.usual(i.Name, "", len(nodes)); usual != "" && ipoibMode(i) != usual {
				d.add(n, "ipoib-mismatch", Warning, fmt.Sprintf("%s is in %s; on other nodes, %s", i.Name, ipoibMode(i), usual),
					"ask the administrator to give IPoIB the same mode and MTU on every node")
			}
		}
	}
}

// usual returns the commonest value for a name or, if no other node has that
// name, for its whole kind. A lone node has nothing to be compared with.
func (p polls[T]) usual(name, kind string, nodes int) (none T) {
	voters := 0
	for _, count := range p[name] {
		voters += count
	}
	switch {
	case nodes < 2:
		return none
	case voters < 2:
		return p[kind].winner()
	}
	return p[name].winner()
}

func (d *diagnosis) checkRate(n *Node, port *sampler.Port, usual sampler.BitRate) {
	rate := port.Rate.Value
	// A link that came back faster was still slow for part of the job.
	if before := portNamed(n.Before, port.Name()); before != nil && !before.Down() && before.Rate.Known && before.Rate.Value < rate {
		port, rate = before, before.Rate.Value
	}
	wanted, against := sampler.BitRate(d.Profile.LinkRate*1e9), "the profile expects "
	if rate >= wanted {
		wanted, against = usual, "other nodes have "
	}
	if port.Rate.Known && rate < wanted {
		lanes := ""
		if port.Lanes != "" {
			lanes = " (" + port.Lanes + ")"
		}
		d.add(n, "link-slow", Warning, fmt.Sprintf("%s runs at %s%s; %s%s", port.Name(), gigabits(rate), lanes, against, gigabits(wanted)),
			"ask the administrator to reseat or replace its cable")
	}
}

// checkPortCount reports a rail that is down here and up on most nodes. A
// second port that is uncabled everywhere is normal.
func (d *diagnosis) checkPortCount(n *Node, usual int) {
	active := len(activePorts(n))
	if active == 0 || active >= usual {
		return
	}
	for i := range n.After.Ports {
		if port := &n.After.Ports[i]; port.Down() && awaitsManager(*port) {
			message, fix := describeDown(port)
			d.add(n, "port-down", Warning, message, fix)
			return
		}
	}
	d.add(n, "nodes-differ", Info, fmt.Sprintf("has %d active RDMA ports where most nodes have %d", active, usual), "")
}

func ipoibInterfaces(n *Node) []sampler.Interface {
	return slices.DeleteFunc(slices.Clone(n.After.Interfaces), func(i sampler.Interface) bool {
		return i.Kind != sampler.KindIPoIB || i.Down || i.Repeats || i.MTU == 0
	})
}

func ipoibMode(i sampler.Interface) string {
	return fmt.Sprintf("%s mode with MTU %d", cmp.Or(i.Mode, "its default"), i.MTU)
}

func portNamed(snapshot *sampler.Snapshot, name string) *sampler.Port {
	for i := range snapshot.Ports {
		if snapshot.Ports[i].Name() == name {
			return &snapshot.Ports[i]
		}
	}
	return nil
}

func linkErrors(d *diagnosis, n *Node) {
	const fix = "ask the administrator to check its cable and switch port"
	for i := range n.After.Ports {
		after := &n.After.Ports[i]
		before := portNamed(n.Before, after.Name())
		if before == nil {
			continue
		}
		if after.Down() && !before.Down() {
			d.add(n, "link-errors", Warning, after.Name()+" went down during the job", fix)
		}
		var rose, full []string
		for _, counter := range after.Errors {
			j := slices.IndexFunc(before.Errors, func(c sampler.ErrorCounter) bool { return c.Name == counter.Name })
			if j >= 0 && counter.Count > before.Errors[j].Count {
				rose = append(rose, counter.Name)
			} else if counter.Full {
				full = append(full, counter.Name)
			}
		}
		// The counts are in the record; leaving them out lets nodes fold together.
		switch {
		case slices.Contains(rose, "link_downed"):
			d.add(n, "link-errors", Warning, after.Name()+" flapped during the job: "+strings.Join(rose, ", ")+" rose", fix)
		case len(rose) > 0:
			d.add(n, "link-errors", Warning, after.Name()+": "+strings.Join(rose, ", ")+" rose during the job", fix)
		case len(full) > 0:
			d.add(n, "link-errors", Info, after.Name()+": "+strings.Join(full, ", ")+" is stuck at its maximum and hides new errors", "")
		}
	}
}

func railUnused(d *diagnosis, n *Node) {
	const unusedShare = 0.01
	if !usedVerbs(n) || len(n.Usage.Links) < 2 {
		return
	}
	busiest := slices.MaxFunc(n.Usage.Links, func(a, b verdict.Link) int { return cmp.Compare(a.Verbs.Value, b.Verbs.Value) })
	var idle []string
	for _, link := range n.Usage.Links {
		// A RoCE port beside InfiniBand is usually the management network.
		if link.Fabric == busiest.Fabric && link.Verbs.Known && float64(link.Verbs.Value) < unusedShare*float64(busiest.Verbs.Value) {
			idle = append(idle, link.Name)
		}
	}
	if len(idle) > 0 {
		d.add(n, "rail-unused", Info, "active but unused: "+strings.Join(idle, ", "), "")
	}
}
