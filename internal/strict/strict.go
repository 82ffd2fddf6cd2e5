// Package strict works out the settings with which --strict forbids TCP.
package strict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"ibwrap/internal/software"
	"ibwrap/internal/stacks"
	"ibwrap/launcher"
	"ibwrap/sampler"
)

// Effect is what --strict does to a job.
type Effect struct {
	// Settings are NAME=value pairs for its ranks.
	Settings []string
	// Notes tell the user of them, and of any setting of theirs that conflicts.
	Notes []string
	// Overruled means that a setting which allows TCP could not be overridden.
	Overruled bool
}

// For returns the settings that make the plan's MPI fail rather than use TCP.
func For(plan *launcher.Plan) Effect {
	var s Effect
	current := software.WithOrigins(software.OfProgram(plan.ProgramPath(), plan.Settings).Describe(&sampler.Snapshot{}), plan.Settings).Settings
	for _, rule := range stacks.Known().Strict {
		if !slices.Contains(rule.Families, plan.Family) {
			continue
		}
		if i := slices.IndexFunc(current, func(c sampler.Setting) bool { return c.Name == rule.Name && c.Value != "" }); i >= 0 {
			s.reconcile(rule, current[i])
		} else if rule.Value != "" {
			s.Settings = append(s.Settings, rule.Name+"="+rule.Value)
		}
	}
	summary := "--strict sets " + shellquote.Join(s.Settings...)
	if plan.Family == launcher.MpirunRsh {
		summary = "--strict sets nothing: MVAPICH2's verbs channel has no TCP to fall back to"
	} else if len(s.Settings) == 0 {
		summary = "--strict has nothing to add to the job's own settings"
	}
	s.Notes = append([]string{summary}, s.Notes...)
	return s
}

func (s *Effect) reconcile(rule stacks.Strict, user sampler.Setting) {
	theirs := fmt.Sprintf("%s=%s (%s)", user.Name, user.Value, user.Origin)
	// Nothing in the environment beats these two.
	fixed := user.Origin == sampler.OriginCommandLine || strings.Contains(user.Origin, "-override.conf:")
	switch {
	case rule.Already.Matches(user.Value):
		if !fixed {
			s.Settings = append(s.Settings, user.Name+"="+user.Value)
		}
	case fixed || rule.Value == "":
		s.Overruled = true
		s.Notes = append(s.Notes, "warning: "+theirs+" allows TCP and outranks --strict; the job will be ended if it falls back")
	case strings.HasPrefix(user.Value, "^") && strings.HasPrefix(rule.Value, "^"):
		excluded := strings.Split(user.Value[1:], ",")
		for name := range strings.SplitSeq(rule.Value[1:], ",") {
			if !slices.Contains(excluded, name) {
				excluded = append(excluded, name)
			}
		}
		s.Settings = append(s.Settings, rule.Name+"=^"+strings.Join(excluded, ","))
	default:
		s.Settings = append(s.Settings, rule.Name+"="+rule.Value)
		s.Notes = append(s.Notes, "warning: --strict overrides "+theirs+", which allows TCP")
	}
}
