package diagnose

import (
	"slices"
	"strings"

	"ibwrap/internal/model/reason"
	"ibwrap/sampler"
)

const (
	// discardCounter also rises on a sound link, when packets wait too long for a busy one.
	discardCounter = "port_xmit_discards"
	manyDiscards   = 100
)

// isResendCounter reports whether an error counter rises on every node that talks
// to a bad link. The others rise only at the link itself.
func isResendCounter(name string) bool {
	return name == "packet_seq_err" || name == "local_ack_timeout_err"
}

// checkLinkErrors reports lost packets, and the ports that went down or counted
// errors during the job.
func (d *diagnosis) checkLinkErrors() {
	d.checkPacketLoss()
	nodes := d.sampled()
	// Once the faulty node is known, its peers are not blamed for having to resend.
	faultFound := slices.ContainsFunc(d.findings, func(f Finding) bool { return reason.FindingNamed(f.ID) == reason.FindingPacketLoss }) ||
		slices.ContainsFunc(nodes, hasPhysicalErrors)
	for _, n := range nodes {
		for i := range n.After.Ports {
			after := &n.After.Ports[i]
			before := portNamed(n.Before, after.Name())
			if before == nil {
				continue
			}
			changes := compareErrors(before, after)
			if faultFound {
				changes.rose = slices.DeleteFunc(changes.rose, isResendCounter)
			}
			if after.Down() && !before.Down() {
				d.add(n, reason.FindingLinkErrors, Warning, after.Name()+" went down during the job", checkCable)
			}
			d.reportErrors(n, after.Name(), changes)
		}
	}
}

const checkCable = "ask the administrator to check its cable and switch port"

// reportErrors names the counters but not their counts, so that nodes with the same
// fault share a finding. The counts are in the record.
func (d *diagnosis) reportErrors(n *Node, port string, changes errorChanges) {
	rose := strings.Join(changes.rose, ", ")
	switch {
	case slices.Contains(changes.rose, "link_downed"):
		d.add(n, reason.FindingLinkErrors, Warning, port+" flapped during the job: "+rose+" rose", checkCable)
	case len(changes.rose) > 0:
		d.add(n, reason.FindingLinkErrors, Warning, port+": "+rose+" rose during the job", checkCable)
	case changes.discards >= manyDiscards:
		d.add(n, reason.FindingLinkErrors, Info, port+": "+discardCounter+" rose during the job, as it does on a congested fabric", "")
	case len(changes.full) > 0:
		message := port + ": " + strings.Join(changes.full, ", ") + " is stuck at its maximum and hides new errors"
		d.add(n, reason.FindingLinkErrors, Info, message, "")
	}
}

// errorChanges is what a port's error counters did during the job.
type errorChanges struct {
	// rose names the counters that rose, and full those that are at their maximum and cannot.
	rose, full []string
	// physical is the sum of the rises, without those of the resend counters.
	physical float64
	// discards is the rise of discardCounter.
	discards uint64
}

// compareErrors finds no change if before is nil.
func compareErrors(before, after *sampler.Port) errorChanges {
	var changes errorChanges
	if before == nil {
		return changes
	}
	for _, counter := range after.Errors {
		i := slices.IndexFunc(before.Errors, func(c sampler.ErrorCounter) bool { return c.Name == counter.Name })
		switch {
		case counter.Name == discardCounter:
			if i >= 0 && counter.Count > before.Errors[i].Count {
				changes.discards = counter.Count - before.Errors[i].Count
			}
		case i >= 0 && counter.Count > before.Errors[i].Count:
			changes.rose = append(changes.rose, counter.Name)
			if !isResendCounter(counter.Name) {
				changes.physical += float64(counter.Count - before.Errors[i].Count)
			}
		case counter.Full:
			changes.full = append(changes.full, counter.Name)
		}
	}
	return changes
}

func hasPhysicalErrors(n *Node) bool {
	return slices.ContainsFunc(n.After.Ports, func(port sampler.Port) bool {
		return compareErrors(portNamed(n.Before, port.Name()), &port).physical > 0
	})
}
