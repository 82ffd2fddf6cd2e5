// Package launcher reads an MPI launcher's command line into a [Plan], and runs
// a command as a [Job] that cannot tell it is wrapped.
//
// Planning never fails and never changes the command: whatever is not
// understood becomes a warning, and is the launcher's to accept or reject.
package launcher

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"ibwrap/internal/environ"
)

// Family is a kind of launcher, with its own command-line grammar.
type Family string

// The families.
const (
	OpenMPI   Family = "openmpi"
	Hydra     Family = "hydra"
	Intel     Family = "intel"
	MpirunRsh Family = "mpirun_rsh"
	Srun      Family = "srun"
	Other     Family = "other"
)

// Plan is what a command line says about its job.
type Plan struct {
	Family Family
	// Hosts are the job's nodes, each once. With none, the job runs here or,
	// under srun, wherever Slurm puts it.
	Hosts []Host
	// HostsFrom says where Hosts came from, for people.
	HostsFrom string
	// Programs are the executables of the job's segments.
	Programs []string
	// Settings are the NAME=value pairs that the command line gives the ranks.
	// An MCA parameter x is named OMPI_MCA_x.
	Settings []string
	// Allocations are the parts of the Slurm allocation that the job runs in.
	Allocations []Allocation
	Warnings    []string

	argv []string
	// index is the launcher's position in argv, after any prefixes.
	index int
	// path is the launcher's executable, if it is there and is what it is named.
	path string
	// env and dir are what the launcher starts with.
	env environ.List
	dir string
	// launchOptions say how the launcher reaches other nodes.
	launchOptions []string
	// exportAt are the positions in argv where Open MPI would take another -x.
	exportAt []int
	usesX    bool
	// serial means that the scheduler may not let two launches run at once.
	serial   bool
	hostSeen map[string]bool
	version  func() product
	srun     func() string
}

// NewPlan reads a command line, and the hostfiles and scheduler variables that
// go with it. It may run the launcher with --version, but no other command.
func NewPlan(argv []string) *Plan {
	p := &Plan{Family: Other, argv: argv, env: os.Environ(), hostSeen: map[string]bool{}}
	p.version = func() product { return product{} }
	p.srun = sync.OnceValue(p.findSrun)
	if len(argv) == 0 {
		return p
	}
	p.skipPrefixes()
	switch args := argv[p.index+1:]; p.identify() {
	case OpenMPI:
		p.readOpenMPI(args)
	case Hydra, Intel:
		p.readHydra(args)
	case MpirunRsh:
		p.readMpirunRsh(args)
	case Srun:
		p.readSrun(args)
	case Other:
		p.Programs = []string{argv[p.index]}
	}
	p.readScheduler()
	if len(p.Hosts) == 0 {
		p.readDefaultHostfile()
	}
	p.version = sync.OnceValue(p.version)
	return p
}

// Version names the launcher, as in "Open MPI 4.1.4", or is empty if it would
// not say. The first call may run the launcher with --version.
func (p *Plan) Version() string {
	v := p.version()
	return strings.TrimSpace(v.name + " " + v.release)
}

// maxWarnings keeps a thoroughly wrong file from filling the screen.
const maxWarnings = 5

func (p *Plan) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); len(p.Warnings) < maxWarnings && !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

func isAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && name != "" && !strings.ContainsAny(name, "/-. ")
}
