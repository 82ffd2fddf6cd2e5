package launcher

import (
	"path/filepath"
	"strings"
	"sync"

	"ibwrap/internal/base/hostfs"
)

// familyOfName returns the family that a launcher's name suggests. Plain mpirun, mpiexec
// and aprun are known names of family Other, because several products use them. Only a
// command with a known name is run with --version: mpirun.sh may be a user's job.
func familyOfName(name string) (family Family, known bool) {
	switch name {
	case "orterun", "prterun", "oshrun", "shmemrun", "mpirun.openmpi", "mpiexec.openmpi":
		return OpenMPI, true
	case "mpiexec.hydra", "mpirun.hydra", "mpirun.mpich", "mpiexec.mpich":
		return Hydra, true
	case "mpirun_rsh":
		return MpirunRsh, true
	case "srun":
		return Srun, true
	}
	return Other, name == "mpirun" || name == "mpiexec" || name == "aprun"
}

// IsName reports whether a word is the name of a known launcher.
func IsName(word string) bool {
	_, known := familyOfName(filepath.Base(word))
	return known
}

// identify sets the plan's family, and returns the family whose grammar the
// command line is read by. The two differ for an mpirun that does not say what
// it is: its options are read by a guess, but ibwrap does not launch through it.
func (p *Plan) identify() Family {
	command := p.argv[p.launcherIndex]
	path, lookErr := p.lookPath(command)
	executable, _ := filepath.EvalSymlinks(path)

	// The executable behind the links, such as orterun, says more than the typed name.
	executableFamily, executableKnown := familyOfName(filepath.Base(executable))
	typedFamily, typedKnown := familyOfName(filepath.Base(command))
	if !executableKnown && !typedKnown {
		return Other
	}
	family := executableFamily
	if family == Other {
		family = typedFamily
	}
	grammar := family
	if filepath.Base(command) == "aprun" {
		grammar = Aprun
	} else if grammar == Other {
		grammar = guessGrammar(p.argv[p.launcherIndex+1:])
	}
	if lookErr != nil {
		p.Family = grammar
		p.warn("%s was not found; its options are read as %s's", command, grammar)
		return grammar
	}

	p.version = sync.OnceValue(func() versionInfo { return p.askVersion(path, family) })
	if executableFamily != Other && hostfs.IsELF(executable) {
		// The binary's name tells the family without the cost of running it.
		p.path = path
		p.Family = executableFamily
		if executableFamily == Hydra && hostfs.Exists(filepath.Dir(executable), "hydra_bstrap_proxy") {
			p.Family = Intel
		}
		return p.Family
	}
	reported := PALS
	if !isInstalledAsPALS(executable) {
		reported = p.version().family
	}
	if reported == "" {
		p.Family = family
		return grammar
	}
	if reported == PALS && grammar == Aprun {
		reported = Aprun
	}
	p.path = path
	p.Family = reported
	return reported
}

// guessGrammar chooses a family by the first option that only one family has. It
// is for an mpirun that is absent or does not print a known version.
func guessGrammar(args []string) Family {
	for _, word := range args {
		if !strings.HasPrefix(word, "-") {
			continue
		}
		switch strings.TrimLeft(word, "-") {
		case "mca", "H", "x", "oversubscribe", "allow-run-as-root":
			return OpenMPI
		case "hosts", "f", "ppn", "genv", "env", "launcher", "bootstrap", "configfile":
			return Hydra
		case "depth", "no-vni", "no-transfer":
			return PALS
		}
	}
	return OpenMPI
}
