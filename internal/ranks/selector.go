package ranks

import (
	"bytes"
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostfs"
)

// Marker is the variable that tells this job's processes from the same user's
// others. Open MPI forwards only names that begin with OMPI_.
const Marker = "OMPI_IBWRAP_JOB"

// rankVariables are set by launchers for ranks alone, unlike SLURM_PROCID.
var rankVariables = []string{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PMI_ID"}

// plumbing are the launchers' own processes. They can inherit a rank's
// variables, and they carry the ranks' output.
var plumbing = []string{
	"orted", "orterun", "prted", "prte", "prterun", "mpirun", "mpirun.openmpi", "mpirun.mpich", "mpiexec", "mpiexec.openmpi",
	"mpiexec.mpich", "mpiexec.hydra", "hydra_pmi_proxy", "hydra_bstrap_pr", "pmi_proxy", "mpirun_rsh", "mpispawn", "srun",
	"slurmstepd", "ssh",
}

// Rank returns the rank that a launcher gave the process, or "". outerStep is
// the Slurm step that the launcher itself ran in, such as an interactive shell's.
func Rank(e environ.List, outerStep string) string {
	for _, name := range rankVariables {
		if e.Get(name) != "" {
			return e.Get(name)
		}
	}
	// A batch script has a SLURM_PROCID too, but no step.
	if step := Step(e); step != "" && step != outerStep {
		return e.Get("SLURM_PROCID")
	}
	return ""
}

// Step returns the Slurm step that the process runs in, as "job.step", or "".
func Step(e environ.List) string {
	if e.Get("SLURM_STEP_ID") == "" {
		return ""
	}
	return e.Get("SLURM_JOB_ID") + "." + e.Get("SLURM_STEP_ID")
}

// Layout is what a launcher tells a rank about the job; zero where it is silent.
type Layout struct{ World, Local, Nodes int }

// LayoutOf reads the innermost launcher's variables. Slurm's describe the
// launcher's daemons when another launcher runs under it.
func LayoutOf(e environ.List) Layout {
	number := func(name string) int {
		n, _ := strconv.ParseUint(e.Get(name), 10, 31)
		return int(n)
	}
	switch {
	case e.Get("OMPI_COMM_WORLD_SIZE") != "":
		return Layout{World: number("OMPI_COMM_WORLD_SIZE"), Local: number("OMPI_COMM_WORLD_LOCAL_SIZE")}
	case e.Get("MV2_COMM_WORLD_SIZE") != "":
		return Layout{World: number("MV2_COMM_WORLD_SIZE"), Local: number("MV2_COMM_WORLD_LOCAL_SIZE")}
	case e.Get("MPI_LOCALNRANKS") != "":
		return Layout{World: number("PMI_SIZE"), Local: number("MPI_LOCALNRANKS")}
	}
	return Layout{World: cmp.Or(number("SLURM_STEP_NUM_TASKS"), number("PMI_SIZE")), Nodes: number("SLURM_STEP_NUM_NODES")}
}

// Selector says which processes are the job's.
type Selector struct {
	// Token is the Marker's value.
	Token string
	// OuterStep is the Slurm step that the wrapper runs in.
	OuterStep string
	// LauncherPID stands in for the Marker under mpirun_rsh, which forwards no
	// variables but tells the ranks its own process id.
	LauncherPID string
}

// rankOf returns a process's rank and variables if it is one of the job's.
func (id Selector) rankOf(pid int) (string, environ.List) {
	data, _ := os.ReadFile(hostfs.Process(pid, "environ"))
	has := func(name, value string) bool {
		return value != "" && bytes.Contains(data, []byte(name+"="+value+"\x00"))
	}
	if !has(Marker, id.Token) && !has("MPISPAWN_MPIRUN_ID", id.LauncherPID) {
		return "", nil
	}
	if slices.Contains(plumbing, hostfs.Attribute(hostfs.Process(pid, "comm"))) {
		return "", nil
	}
	env := environ.List(strings.Split(string(data), "\x00"))
	return Rank(env, id.OuterStep), env
}
