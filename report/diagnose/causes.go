package diagnose

import (
	"slices"

	"ibwrap/profiles"
	"ibwrap/report/verdict"
)

// causes are in the order in which they must be mended, from the hardware up.
var causes = []rule{
	noDevice, noActivePort, deviceNotAccessible, verbsLibraryMissing, builtWithoutRDMA, disabledBySetting,
	memlockLow, ipoibWithoutAddress,
}

// explain gives the causes of a fallback, or of a failure before any RDMA moved.
func (d *diagnosis) explain() {
	d.causing = true
	defer func() { d.causing = false }()
	job := &d.Result.Outcome
	if len(job.Transports) == 0 {
		d.each(d.sampled(), singletons)
	}
	suspects := d.where(func(n *Node) bool { return n.Fallback })
	if d.JobFailed && len(job.Transports) == 0 && len(d.Nodes) > 1 && len(d.findings) == 0 {
		suspects = d.sampled()
	}
	if d.Profile.Expect == profiles.Verbs {
		d.each(suspects, causes...)
		if job.Fallback && len(d.findings) == 0 {
			d.each(suspects, ucxPassedOver)
		}
	}
	if !job.Fallback {
		return
	}
	explained := len(d.findings) > 0
	d.each(suspects, tcpStriped)
	if !explained && (d.Profile.Expect == profiles.Verbs || len(d.findings) == 0) {
		// Nodes that also used verbs are likely only the others' peers.
		if purely := slices.DeleteFunc(slices.Clone(suspects), usedVerbs); len(purely) > 0 {
			suspects = purely
		}
		d.each(suspects, causeUnknown)
	}
}

func usedVerbs(n *Node) bool { return used(&n.Outcome, profiles.Verbs) }

func causeUnknown(d *diagnosis, n *Node) {
	message, fix := "no cause was found: the devices, libraries and settings that could be checked look right", ""
	switch stack := d.stackOf(n); {
	case n.Software == nil:
		message = "no cause was found: the devices look right, and snapshots do not show the job's libraries or settings"
		fix = "run `ibwrap doctor` with the job's launcher line"
	case d.Profile.Expect == profiles.IPoIB && stack.OneInterface != "":
		fix = "to keep TCP on IPoIB, " + d.apply(stack.OneInterface+"="+ipoibName(n))
	case len(stack.Show) > 0:
		fix = "to make " + stack.Name + " say what it chose, " + d.apply(stack.Show...)
	}
	if n.Basis == verdict.BasisNode {
		message += "; the traffic may also be another job's"
	}
	d.add(n, "cause-unknown", Warning, message, fix)
}
