package launcher

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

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

const (
	// queryTimeout limits the commands that planning runs, such as mpirun --version.
	queryTimeout     = 3 * time.Second
	maxVersionOutput = 64 << 10
)

// versionInfo is what a launcher prints about itself. It is zero if the launcher
// printed nothing that is known.
type versionInfo struct {
	family  Family
	name    string
	release string
}

// versionPatterns match the output of --version. The group is the release.
// They are compiled on use, because most runs never ask for a version.
var versionPatterns = []struct {
	family  Family
	name    string
	pattern string
}{
	{OpenMPI, "Open MPI", `\((?:Open MPI|OpenRTE)\) *([\w.]*)`},
	{OpenMPI, "PRRTE", `\(PRRTE\) *([\w.]*)`},
	{OpenMPI, "Spectrum MPI", `\(IBM Spectrum MPI\) *([\w.]*)`},
	{Intel, "Intel MPI", `Intel\(R\) MPI Library(?:.*?Version ([\w.]+))?`},
	{Hydra, "Hydra", `HYDRA build details(?::\s*Version:\s*([\w.]+))?`},
	{MpirunRsh, "MVAPICH", `(?i)mvapich2?[- ](\d[\w.]*)`},
	{Srun, "Slurm", `(?m)^slurm(?:-wlm)? (\d[\w.]*)`},
	// The older aprun of ALPS says "aprun (ALPS) 6.6".
	{PALS, "Cray PALS", `(?m)^(?:mpiexec|mpirun|aprun) version (\d[\w.]*)`},
}

// Version names the launcher, as in "Open MPI 4.1.4", or is empty if it would
// not say. The first call may run the launcher with --version.
func (p *Plan) Version() string {
	info := p.version()
	return strings.TrimSpace(info.name + " " + info.release)
}

// askVersion runs a launcher with the option that makes it print its version.
func (p *Plan) askVersion(path string, family Family) versionInfo {
	if p.untrusted {
		return versionInfo{}
	}
	option := "--version"
	if family == MpirunRsh {
		option = "-v"
	}
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, option)
	cmd.Env = p.env
	// In a session of its own, a script that hangs can be killed with its children.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 100 * time.Millisecond
	output := &limitedBuffer{limit: maxVersionOutput}
	cmd.Stdout = output
	cmd.Stderr = output
	// Some launchers fail after printing their version.
	_ = cmd.Run()
	return parseVersion(output.text.String())
}

func parseVersion(output string) versionInfo {
	for _, known := range versionPatterns {
		match := regexp.MustCompile(known.pattern).FindStringSubmatch(output)
		if match != nil {
			return versionInfo{family: known.family, name: known.name, release: match[1]}
		}
	}
	return versionInfo{}
}

// limitedBuffer keeps the first limit bytes that are written to it, and discards the rest.
type limitedBuffer struct {
	text  strings.Builder
	limit int
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	room := b.limit - b.text.Len()
	b.text.Write(data[:min(len(data), room)])
	return len(data), nil
}
