package software

import (
	"slices"
	"strings"

	"ibwrap/internal/handover"
	"ibwrap/internal/stacks"
)

// StandIn returns the arguments of OfProgram that describe a job's ranks before
// one is seen. The variables are only those about transports and libraries. Others
// may be secrets, which an agent's arguments would show to everyone.
func StandIn(h *handover.Handover) (program string, variables []string) {
	known := stacks.Known()
	for _, name := range slices.Concat(known.Settings, known.Locations) {
		setting, onLine := h.Setting(name)
		// The agent reads such a parameter from its file.
		inTuningFile := setting.File != "" && strings.HasPrefix(name, stacks.MCAPrefix)
		value, inEnvironment := h.Environment.Lookup(name)
		switch {
		case onLine && !inTuningFile:
			variables = append(variables, name+"="+setting.Value)
		case inEnvironment && h.Passes(name):
			variables = append(variables, name+"="+value)
		case inEnvironment && h.Filter == handover.BlockOthers:
			variables = append(variables, name)
		}
	}
	if extension := pythonExtension(h); extension != "" {
		return extension, variables
	}
	return h.Program, variables
}
