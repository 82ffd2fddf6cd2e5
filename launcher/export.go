package launcher

import (
	"cmp"
	"slices"
	"strings"

	"ibwrap/internal/environ"
)

// Command returns the job's command line and environment with NAME=value
// settings added so that they reach its ranks. The line changes only for a
// setting that Open MPI would forward in no other way.
func (p *Plan) Command(settings []string) (argv, env []string) {
	env = environ.Current().With(settings...)
	if p.Family != OpenMPI {
		return p.argv, env
	}
	var unforwarded []string
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		if !strings.HasPrefix(name, "OMPI_") {
			unforwarded = append(unforwarded, name)
		}
	}
	return p.exportForOpenMPI(env, unforwarded)
}

// exportForOpenMPI makes variables reach remote ranks, which otherwise get only
// those named OMPI_*. Open MPI refuses -x together with mca_base_env_list.
func (p *Plan) exportForOpenMPI(env environ.List, variables []string) ([]string, environ.List) {
	if len(variables) == 0 {
		return p.argv, env
	}
	const listVariable = "OMPI_MCA_mca_base_env_list"
	if !p.usesDashX {
		delimiter := cmp.Or(env.Get(listVariable+"_delimiter"), ";")
		if earlier := env.Get(listVariable); earlier != "" {
			variables = append([]string{earlier}, variables...)
		}
		return p.argv, env.With(listVariable + "=" + strings.Join(variables, delimiter))
	}
	var options []string
	for _, variable := range variables {
		options = append(options, "-x", variable)
	}
	argv := slices.Clone(p.argv)
	// Inserting from the end keeps the earlier positions valid.
	for _, start := range slices.Backward(p.segmentStarts) {
		argv = slices.Insert(argv, start, options...)
	}
	return argv, env
}
