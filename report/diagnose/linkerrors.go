package diagnose

import (
	"slices"
	"strings"

	"ibwrap/sampler"
)

// linkErrors reports the ports that went down, or whose error counters rose, during the job.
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
		rose, full := compareErrors(before, after)
		// The counts are in the record; leaving them out lets nodes fold together.
		switch {
		case slices.Contains(rose, "link_downed"):
			d.add(n, "link-errors", Warning, after.Name()+" flapped during the job: "+strings.Join(rose, ", ")+" rose", fix)
		case len(rose) > 0:
			d.add(n, "link-errors", Warning, after.Name()+": "+strings.Join(rose, ", ")+" rose during the job", fix)
		case len(full) > 0:
			message := after.Name() + ": " + strings.Join(full, ", ") + " is stuck at its maximum and hides new errors"
			d.add(n, "link-errors", Info, message, "")
		}
	}
}

// compareErrors names the error counters that rose, and those that cannot because they are full.
func compareErrors(before, after *sampler.Port) (rose, full []string) {
	for _, counter := range after.Errors {
		i := slices.IndexFunc(before.Errors, func(c sampler.ErrorCounter) bool { return c.Name == counter.Name })
		if i >= 0 && counter.Count > before.Errors[i].Count {
			rose = append(rose, counter.Name)
		} else if counter.Full {
			full = append(full, counter.Name)
		}
	}
	return rose, full
}
