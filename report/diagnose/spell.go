package diagnose

import (
	"strings"

	"github.com/kballard/go-shellquote"

	"ibwrap/launcher"
	"ibwrap/sampler"
)

const mcaPrefix = "OMPI_MCA_"

func (d *diagnosis) family() launcher.Family { return launcher.Family(d.Launcher) }

// spell writes NAME=value settings as the job's launcher takes them.
func (d *diagnosis) spell(settings ...string) string {
	var words []string
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		switch parameter, isMCA := strings.CutPrefix(name, mcaPrefix); {
		case d.family() == launcher.OpenMPI && isMCA:
			words = append(words, "--mca", parameter, value)
		case d.family() == launcher.OpenMPI:
			words = append(words, "-x", setting)
		case d.family() == launcher.Hydra || d.family() == launcher.Intel:
			words = append(words, "-genv", name, value)
		default:
			words = append(words, setting)
		}
	}
	return shellquote.Join(words...)
}

// apply says how to give the job these settings.
func (d *diagnosis) apply(settings ...string) string {
	switch d.family() {
	case launcher.OpenMPI, launcher.Hydra, launcher.Intel:
		return "add `" + d.spell(settings...) + "` to the launcher's options"
	case launcher.MpirunRsh:
		return "add `" + d.spell(settings...) + "` before the program"
	}
	return "run `export " + d.spell(settings...) + "` before the job"
}

// cite quotes a setting as it was written, and says where.
func (d *diagnosis) cite(s sampler.Setting) string {
	switch s.Origin {
	case sampler.OriginCommandLine:
		return "`" + d.spell(s.Name+"="+s.Value) + "` on the command line"
	case sampler.OriginEnvironment:
		return "`" + s.Name + "=" + s.Value + "` in the environment"
	}
	return "`" + strings.TrimPrefix(s.Name, mcaPrefix) + " = " + s.Value + "` in " + s.Origin
}

// replace says how to put other settings in one's place.
func (d *diagnosis) replace(s sampler.Setting, mended []string) string {
	switch {
	case s.Origin == sampler.OriginCommandLine:
		return "replace `" + d.spell(s.Name+"="+s.Value) + "` with `" + d.spell(mended...) + "`"
	case s.Origin == sampler.OriginEnvironment:
		return d.apply(mended...) + ", or unset " + s.Name
	case strings.Contains(s.Origin, "-override.conf:"):
		return "ask the administrator to remove that line, which no user setting overrides"
	}
	return d.apply(mended...) + ", or remove that line"
}
