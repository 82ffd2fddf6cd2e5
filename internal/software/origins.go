package software

import (
	"slices"

	"ibwrap/sampler"
)

// WithOrigins returns a copy of the description in which the variables that the
// launcher's command line set are marked as such. A rank cannot tell them from
// the rest of its environment. commandLine holds NAME=value pairs.
func WithOrigins(description *sampler.Software, commandLine []string) *sampler.Software {
	if description == nil {
		return nil
	}
	marked := *description
	marked.Settings = slices.Clone(description.Settings)
	for i, setting := range marked.Settings {
		if setting.Origin == sampler.OriginEnvironment && slices.Contains(commandLine, setting.Name+"="+setting.Value) {
			marked.Settings[i].Origin = sampler.OriginCommandLine
		}
	}
	return &marked
}
