package observer

import (
	"cmp"
	"slices"
	"time"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/ranks"
	"ibwrap/profiles"
	"ibwrap/report"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// launch is the stints of one launcher's ranks, in the order of their nodes.
type launch struct {
	parts []part
	began time.Time
}

// part is a copy of a stint, and its node.
type part struct {
	*Stint
	node *Node
}

// groupStints sorts the job's stints into launches, in order of their start.
func groupStints(nodes []Node, resolver *ranks.Resolver) []*launch {
	// Without a key, a program's nth stint on each node is taken for one launch.
	type identity struct {
		key, program string
		nth          int
	}
	var launches []*launch
	byIdentity := map[identity]*launch{}
	for i := range nodes {
		n := &nodes[i]
		if n.Observation == nil {
			continue
		}
		keyless := map[string]int{}
		for _, s := range n.Observation.Stints {
			if !resolver.IsJobs(&s.Stint, n.Observation.Sighting) {
				continue
			}
			id := identity{key: s.Key}
			if s.Key == "" {
				keyless[s.Program]++
				id = identity{program: s.Program, nth: keyless[s.Program]}
			}
			if byIdentity[id] == nil {
				byIdentity[id] = &launch{began: n.Before.Time.Add(time.Duration(s.Seconds * float64(time.Second)))}
				launches = append(launches, byIdentity[id])
			}
			byIdentity[id].parts = append(byIdentity[id].parts, part{Stint: new(*s), node: n})
		}
	}
	for _, l := range launches {
		// The prolog that srun runs has the step's variables, and is none of its ranks.
		if slices.ContainsFunc(l.parts, func(p part) bool { return p.Family != "" }) {
			l.parts = slices.DeleteFunc(l.parts, func(p part) bool { return p.Family == "" })
		}
	}
	slices.SortStableFunc(launches, func(a, b *launch) int { return a.began.Compare(b.began) })
	return launches
}

func (l *launch) hasMPI() bool { return slices.ContainsFunc(l.parts, part.hasMPI) }

// program prefers a rank with MPI, since another node may have seen only its wrapper
// script, and then the launcher's node.
func (l *launch) program() string {
	i := slices.IndexFunc(l.parts, part.hasMPI)
	if i < 0 {
		i = slices.IndexFunc(l.parts, func(p part) bool { return p.Traced })
	}
	return cmp.Or(l.parts[max(0, i)].Program, "?")
}

func (l *launch) family() string { return l.parts[0].Family }

func (l *launch) hosts() []string {
	hosts := make([]string, len(l.parts))
	for i, p := range l.parts {
		hosts[i] = p.node.Host
	}
	slices.SortFunc(hosts, hostlist.Compare)
	return slices.Compact(hosts)
}

// shareOrigins tells every node what the launcher's node found of where the settings
// are made. A rank alone sees them all as its environment.
func (l *launch) shareOrigins() {
	traced := &sampler.Software{}
	if i := slices.IndexFunc(l.parts, func(p part) bool { return p.Traced && p.Software != nil }); i >= 0 {
		traced = l.parts[i].Software
	}
	for _, p := range l.parts {
		if p.Software == nil || p.Traced {
			continue
		}
		p.Software = new(*p.Software)
		p.Software.Settings = slices.Clone(p.Software.Settings)
		p.Software.NeedsEnvCommand = traced.NeedsEnvCommand
		for i := range p.Software.Settings {
			setting := &p.Software.Settings[i]
			same := slices.IndexFunc(traced.Settings, func(s sampler.Setting) bool {
				return s.Name == setting.Name && s.Value == setting.Value
			})
			if same >= 0 {
				*setting = traced.Settings[same]
			} else if setting.Origin == sampler.OriginEnvironment {
				// It may be on a command line that nobody saw, which an added option would not override.
				setting.InJob = true
			}
		}
	}
}

// judge weighs a launch as if it were the whole job.
func (l *launch) judge(resolver *ranks.Resolver, jobsExtent verdict.Extent, profile *profiles.Profile) report.Launch {
	nodes := make([]report.Node, len(l.parts))
	for i, p := range l.parts {
		before := cmp.Or(p.Before, &Moment{Snapshot: p.node.Before})
		after := cmp.Or(p.After, &Moment{Snapshot: p.node.After, Sighting: p.node.Observation.Sighting})
		window := ranks.Window{Stint: p.Stint.Stint, Before: before.Sighting, After: after.Sighting, Overlapped: p.Overlapped}
		nodes[i] = report.Node{
			Host:     p.node.Host,
			Shared:   p.node.Shared,
			Before:   before.Snapshot,
			After:    p.node.Observation.asUserSees(after.Snapshot),
			Ranks:    byRoot(resolver.ResolveWindow(window)),
			Software: p.Software,
		}
	}
	extent := verdict.Census{Reported: len(nodes)}.Extent()
	if jobsExtent == verdict.OneNode {
		extent = jobsExtent
	}
	return report.New(nodes, extent, report.Job{Launcher: l.family()}, profile).AsLaunch(l.program(), l.hosts())
}
