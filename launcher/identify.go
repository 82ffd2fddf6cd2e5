package launcher

import (
	"context"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostfs"
)

const (
	versionTimeout   = 3 * time.Second
	maxVersionOutput = 64 << 10
)

// product is a launcher's own account of itself.
type product struct {
	family        Family
	name, release string
}

// namedFamily returns the family that a launcher's name suggests. Only commands
// with these names are ever asked for their version: mpirun.sh is somebody's job.
func namedFamily(name string) (family Family, known bool) {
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
	return Other, name == "mpirun" || name == "mpiexec"
}

// IsName reports whether a word is the name of a known launcher.
func IsName(word string) bool {
	_, known := namedFamily(filepath.Base(word))
	return known
}

// identify sets the plan's family, and returns the grammar to read its line by.
func (p *Plan) identify() Family {
	command := p.argv[p.index]
	path, err := p.lookPath(command)
	target, _ := filepath.EvalSymlinks(path)
	family, known := namedFamily(filepath.Base(target))
	byTarget := family != Other
	if typed, typedKnown := namedFamily(filepath.Base(command)); !byTarget {
		family, known = typed, known || typedKnown
	}
	if !known {
		return Other
	}
	grammar := family
	if family == Other {
		grammar = guessGrammar(p.argv[p.index+1:])
	}
	if err != nil {
		p.Family = grammar
		p.warn("%s was not found; its options are read as %s's", command, grammar)
		return grammar
	}

	p.version = func() product { return askVersion(path, family, p.env) }
	if byTarget && isProgram(target) {
		// The binary behind the links tells the family without the cost of running it.
		if family == Hydra && hostfs.Exists(filepath.Dir(target), "hydra_bstrap_proxy") {
			family = Intel
		}
		p.Family, p.path = family, path
		return family
	}
	answer := p.version()
	p.version = func() product { return answer }
	if answer.family == "" {
		p.Family = family
		return grammar
	}
	p.Family, p.path = answer.family, path
	return answer.family
}

func isProgram(path string) bool {
	file, err := elf.Open(path)
	return err == nil && file.Close() == nil
}

// guessGrammar is for an mpirun that is absent or will not say what it is.
func guessGrammar(args []string) Family {
	for _, word := range args {
		switch name := strings.TrimLeft(word, "-"); {
		case name == word:
		case slices.Contains([]string{"mca", "H", "x", "oversubscribe", "allow-run-as-root"}, name):
			return OpenMPI
		case slices.Contains([]string{"hosts", "f", "ppn", "genv", "env", "launcher", "bootstrap", "configfile"}, name):
			return Hydra
		}
	}
	return OpenMPI
}

func askVersion(path string, family Family, env environ.List) product {
	ctx, cancel := context.WithTimeout(context.Background(), versionTimeout)
	defer cancel()
	option := "--version"
	if family == MpirunRsh {
		option = "-v"
	}
	cmd := exec.CommandContext(ctx, path, option)
	cmd.Env = env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 100 * time.Millisecond
	output := &head{room: maxVersionOutput}
	cmd.Stdout, cmd.Stderr = output, output
	// Some launchers fail after printing their version.
	_ = cmd.Run()
	return parseVersion(output.text.String())
}

// head keeps the start of what is written to it.
type head struct {
	text strings.Builder
	room int
}

func (h *head) Write(data []byte) (int, error) {
	n, _ := h.text.Write(data[:min(len(data), h.room)])
	h.room -= n
	return len(data), nil
}

func parseVersion(output string) product {
	for _, candidate := range []struct {
		product
		pattern string
	}{
		{product{family: OpenMPI, name: "Open MPI"}, `\((?:Open MPI|OpenRTE)\) *([\w.]*)`},
		{product{family: OpenMPI, name: "PRRTE"}, `\(PRRTE\) *([\w.]*)`},
		{product{family: OpenMPI, name: "Spectrum MPI"}, `\(IBM Spectrum MPI\) *([\w.]*)`},
		{product{family: Intel, name: "Intel MPI"}, `Intel\(R\) MPI Library(?:.*?Version ([\w.]+))?`},
		{product{family: Hydra, name: "Hydra"}, `HYDRA build details(?::\s*Version:\s*([\w.]+))?`},
		{product{family: MpirunRsh, name: "MVAPICH"}, `(?i)mvapich2?[- ](\d[\w.]*)`},
		{product{family: Srun, name: "Slurm"}, `(?m)^slurm(?:-wlm)? (\d[\w.]*)`},
	} {
		if match := regexp.MustCompile(candidate.pattern).FindStringSubmatch(output); match != nil {
			candidate.release = match[1]
			return candidate.product
		}
	}
	return product{}
}
