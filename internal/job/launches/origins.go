package launches

import (
	"slices"

	"ibwrap/internal/model/stacks"
	"ibwrap/launcher"
	"ibwrap/report"
	"ibwrap/sampler"
)

// A rank sees all its settings as its environment. Only the launcher's node can
// tell where each was made, which is where it must be changed.

// traceOrigins is for an ibwrap that runs beside the launcher.
func (job *Job) traceOrigins(nodes []report.Node, plan *launcher.Plan) {
	if job.TraceOrigins != nil {
		job.TraceOrigins(nodes, plan)
	}
}

// shareOrigins is for any other. It tells every node what the launcher's node found.
func (g *group) shareOrigins() {
	traced := &sampler.Software{}
	tracer := slices.IndexFunc(g.members, isTraced)
	if tracer >= 0 && g.members[tracer].Software != nil {
		traced = g.members[tracer].Software
	}
	for _, m := range g.members {
		if m.Software == nil || m.Traced {
			continue
		}
		shared := *m.Software
		shared.Settings = slices.Clone(shared.Settings)
		shared.NeedsEnvCommand = traced.NeedsEnvCommand
		for i := range shared.Settings {
			setting := &shared.Settings[i]
			same := slices.IndexFunc(traced.Settings, func(s sampler.Setting) bool {
				return s.Name == setting.Name && s.Value == setting.Value
			})
			if same >= 0 {
				*setting = traced.Settings[same]
			} else if stacks.OriginOf(*setting) == stacks.FromEnvironment {
				// It may be on a command line that nobody saw, which an added option would not override.
				setting.InJob = true
				setting.Untraced = tracer < 0
			}
		}
		if m.node.Software == m.Software {
			m.node.Software = &shared
		}
		m.Software = &shared
	}
}
