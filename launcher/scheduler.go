package launcher

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/hostlist"
)

// maxComponents is Slurm's own limit on a heterogeneous job.
const maxComponents = 128

// Allocation is a Slurm job's nodes. A heterogeneous job has one per component.
type Allocation struct {
	JobID string
	Nodes []string
}

// readScheduler takes the hosts from the batch system, unless the line names them.
func (p *Plan) readScheduler() {
	named := len(p.Hosts) > 0
	p.readSlurm()
	// Torque has one task-manager connection per job, and Grid Engine counts slots.
	p.serial = p.env.Get("PE_HOSTFILE") != "" || p.env.Get("PBS_NUM_NODES") != "" ||
		strings.Contains(p.env.Get("PBS_VERSION"), "TORQUE")
	if named {
		return
	}
	for _, allocation := range p.Allocations {
		for _, node := range allocation.Nodes {
			p.addHost(node, Host{}, "the Slurm allocation")
		}
	}
	for _, variable := range []string{"PBS_NODEFILE", "PE_HOSTFILE", "LSB_DJOB_HOSTFILE", "LSB_MCPU_HOSTS", "LSB_HOSTS"} {
		value := p.env.Get(variable)
		if value == "" || len(p.Hosts) > 0 || p.Family == Srun {
			continue
		}
		if strings.HasSuffix(variable, "FILE") {
			p.addHostfile(value)
		} else {
			for i, word := range strings.Fields(value) {
				// LSB_MCPU_HOSTS alternates hosts and slot counts.
				if variable == "LSB_HOSTS" || i%2 == 0 {
					p.addHost(word, Host{}, variable)
				}
			}
		}
		if len(p.Hosts) > 0 {
			p.HostsFrom = variable
		}
	}
}

func (p *Plan) readSlurm() {
	id := p.slurmJobID()
	if _, err := strconv.ParseUint(id, 10, 32); err != nil {
		return
	}
	components, _ := strconv.Atoi(p.env.Get("SLURM_HET_SIZE"))
	for i := range min(components, maxComponents) {
		suffix := "_HET_GROUP_" + strconv.Itoa(i)
		p.addAllocation(p.env.Get("SLURM_JOB_ID"+suffix), p.env.Get("SLURM_JOB_NODELIST"+suffix))
	}
	if len(p.Allocations) > 0 {
		return
	}
	list := cmp.Or(p.env.Get("SLURM_JOB_NODELIST"), p.env.Get("SLURM_NODELIST"))
	if list == "" {
		list = p.askSlurm("squeue", "--noheader", "--format=%N", "--jobs="+id)
	}
	p.addAllocation(id, list)
}

// Enter completes the plan of an srun that has just made its own allocation,
// from the NAME=value variables that it gave its prolog.
func (p *Plan) Enter(variables []string) {
	p.env, p.Hosts, p.HostsFrom, p.hostSeen = p.env.With(variables...), nil, "", map[string]bool{}
	p.readScheduler()
}

func (p *Plan) addAllocation(id, list string) {
	nodes, err := hostlist.Expand(list)
	if err != nil {
		p.warn("the Slurm allocation: %v", err)
	}
	if id != "" && len(nodes) > 0 {
		p.Allocations = append(p.Allocations, Allocation{id, nodes})
	}
}

// askSlurm returns a Slurm command's output, or "" if it fails or is slow.
func (p *Plan) askSlurm(command string, args ...string) string {
	path, err := p.lookPath(command)
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), versionTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.WaitDelay = p.env.Without("SQUEUE_"), versionTimeout/10
	output, _ := cmd.Output()
	return string(output)
}

// SrunProlog returns the program that srun would run before it starts the
// job's tasks, or "".
func (p *Plan) SrunProlog() string {
	program := p.env.Get("SLURM_PROLOG")
	if program == "" {
		for line := range strings.Lines(p.askSlurm("scontrol", "show", "config")) {
			if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == "SrunProlog" {
				program = strings.TrimSpace(value)
			}
		}
	}
	if slices.Contains([]string{"(null)", "none"}, strings.ToLower(program)) {
		return ""
	}
	return program
}

// readDefaultHostfile reads the file that the launcher uses when told nothing.
func (p *Plan) readDefaultHostfile() {
	var named string
	var usual []string
	switch p.Family {
	case OpenMPI:
		named = cmp.Or(p.env.Get("OMPI_MCA_orte_default_hostfile"), p.env.Get("PRTE_MCA_prte_default_hostfile"))
		target, _ := filepath.EvalSymlinks(p.path)
		etc := filepath.Join(filepath.Dir(target), "../etc")
		if etc == "/usr/etc" {
			etc = hostfs.Etc("openmpi")
		}
		if p.path != "" {
			usual = []string{filepath.Join(etc, "openmpi-default-hostfile"), filepath.Join(etc, "prte-default-hostfile")}
		}
	case Hydra, Intel:
		named = cmp.Or(p.env.Get("HYDRA_HOST_FILE"), p.env.Get("I_MPI_HYDRA_HOST_FILE"))
	case MpirunRsh:
		usual = []string{filepath.Join(p.env.Get("HOME"), ".mpirun_hosts")}
	case Srun, Other:
	}
	if named != "" {
		p.addHostfile(named)
	}
	for _, path := range usual {
		if named == "" && hostfs.Exists(path) {
			p.addHostfile(path)
		}
	}
}
