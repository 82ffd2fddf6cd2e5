package paths

import (
	"strings"

	"ibwrap/internal/model/stacks"
	"ibwrap/launcher"
)

// Words returns the change as a launcher's option or, where that has none, as NAME=value.
func (c Change) Words(family launcher.Family) []string {
	parameter, isMCA := strings.CutPrefix(c.Name, stacks.MCAPrefix)
	switch {
	case family == launcher.OpenMPI && isMCA:
		return []string{"--mca", parameter, c.Value}
	case family == launcher.OpenMPI:
		return []string{"-x", c.Name + "=" + c.Value}
	case family == launcher.Hydra || family == launcher.Intel:
		return []string{"-genv", c.Name, c.Value}
	case family == launcher.PALS:
		return []string{"--env", c.Name + "=" + c.Value}
	case family == launcher.Aprun:
		return []string{"-e", c.Name + "=" + c.Value}
	}
	return []string{c.Name + "=" + c.Value}
}
