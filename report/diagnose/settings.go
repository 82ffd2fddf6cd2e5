package diagnose

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"ibwrap/internal/stacks"
	"ibwrap/sampler"
)

// settingsOf yields the settings that bear on the node's MPI with what is known
// of each, those nearest the user first.
func (d *diagnosis) settingsOf(n *Node) iter.Seq2[sampler.Setting, stacks.Setting] {
	return func(yield func(sampler.Setting, stacks.Setting) bool) {
		if n.Software == nil {
			return
		}
		nearness := func(s sampler.Setting) int {
			return slices.Index([]string{sampler.OriginEnvironment, sampler.OriginCommandLine}, s.Origin)
		}
		settings := slices.Clone(n.Software.Settings)
		slices.SortStableFunc(settings, func(a, b sampler.Setting) int { return cmp.Compare(nearness(b), nearness(a)) })
		for _, setting := range settings {
			for _, known := range stacks.Known().Settings {
				if known.Name == setting.Name && d.governs(n, known.Of, nearness(setting) >= 0) && !yield(setting, known) {
					return
				}
			}
		}
	}
}

// governs reports whether a stack's or layer's settings could affect the job.
func (d *diagnosis) governs(n *Node, owner string, setByUser bool) bool {
	software, stack := n.Software, d.stackOf(n)
	switch {
	case stacks.StackID(owner) == stack.ID || slices.Contains(software.Loaded, owner):
		return true
	case stack.ID == "":
		// A site's file for some MPI says nothing of an unknown program.
		return setByUser
	case stacks.LayerID(owner) == stacks.UCX:
		// Left without a transport, UCX is dropped before it can be seen.
		return software.Stack == "" || slices.Contains(software.Built, owner) || stack.ID == stacks.IntelMPI
	case stacks.LayerID(owner) == stacks.OFI:
		return software.Stack == "" || slices.Contains(software.Built, owner) && (stack.ID != stacks.OpenMPI || !stacks.UCX.In(software.Built))
	}
	return false
}

func disabledBySetting(d *diagnosis, n *Node) {
	for setting, known := range d.settingsOf(n) {
		built := func(layer stacks.LayerID) bool { return layer.In(n.Software.Built) }
		if n.Software.Stack == "" && known.Without != "" || built(known.Without) ||
			n.Software.Stack != "" && known.With != "" && !built(known.With) {
			continue
		}
		ports := activePorts(n)
		if !known.Disables.Matches(setting.Value) && (!known.Devices || len(ports) == 0 || namesAny(setting.Value, ports)) {
			continue
		}
		mended := []string{setting.Name + "=" + known.Use}
		switch {
		case known.Use == "select":
			mended = d.selection(n)
		case known.Devices && known.Use == "":
			mended = []string{setting.Name + "=" + ports[0].Device}
		}
		d.add(n, "disabled-by-setting", Error, d.cite(setting)+" "+known.Effect, d.replace(setting, mended))
	}
}

// namesAny reports whether a list such as "mlx5_0:1,mlx5_2" or "^mlx5_1" leaves a port to use.
func namesAny(list string, ports []sampler.Port) bool {
	list, excludes := strings.CutPrefix(list, "^")
	names := strings.Split(strings.TrimPrefix(list, "="), ",")
	return list == "" || slices.Contains(names, "all") || slices.ContainsFunc(ports, func(port sampler.Port) bool {
		return excludes != slices.ContainsFunc(names, func(name string) bool {
			// NCCL takes the start of a name, UCX a pattern, MVAPICH2 names joined by colons.
			start, _, _ := strings.Cut(name, "*")
			_, number, _ := strings.Cut(name, ":")
			joined := strings.Trim(number, "0123456789") != ""
			return strings.HasPrefix(port.Name(), start) || joined && slices.Contains(strings.Split(name, ":"), port.Device)
		})
	})
}

// selection returns the settings that make the node's MPI choose RDMA.
func (d *diagnosis) selection(n *Node) []string {
	choices := d.stackOf(n).Select
	for _, choice := range choices {
		if choice.Layer.In(n.Software.Built) {
			return choice.Set
		}
	}
	if len(choices) == 0 {
		choices = stacks.Known().Stack(stacks.OpenMPI).Select
	}
	return choices[0].Set
}

func settingIgnored(d *diagnosis, n *Node) {
	onlyVerbs := usedVerbs(n) && !usedSockets(&n.Outcome)
	onlySockets := usedSockets(&n.Outcome) && !usedVerbs(n)
	for setting, known := range d.settingsOf(n) {
		switch {
		case onlyVerbs && known.AsksTCP.Matches(setting.Value):
			d.add(n, "setting-ignored", Warning, d.cite(setting)+" asks for TCP, but the job used verbs", known.Overruled)
		case onlySockets && known.AsksRDMA.Matches(setting.Value):
			fix := "use `ibwrap --strict`, which makes the job fail with the MPI's own reason"
			if known.AsksTCP == "" {
				fix = cmp.Or(known.Overruled, fix)
			}
			d.add(n, "setting-ignored", Warning, d.cite(setting)+" asks for RDMA, but the job used TCP", fix)
		}
	}
}
