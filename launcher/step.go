package launcher

import (
	"strconv"
	"strings"

	"ibwrap/internal/hostlist"
)

// Step returns the srun that runs command once on each node of the allocation,
// beside the job, or false if this Slurm cannot. With shipTo, srun first copies
// the command's executable to that path on each node.
func (p *Plan) Step(allocation Allocation, shipTo string, command []string) (Launch, bool) {
	srun := p.srunPath()
	if srun == "" {
		return Launch{}, false
	}
	// srun reads most SLURM_ variables as options, for GPUs, binding or output.
	// The step keeps only those that say how to reach the cluster.
	env := p.env.Without("SLURM_", "SRUN_", "SLURMD_")
	for _, name := range []string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTER_NAME"} {
		if value := p.env.Get(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	count := strconv.Itoa(len(allocation.Nodes))
	argv := []string{
		srun, "--jobid=" + allocation.JobID, "--overlap", "--nodelist=" + hostlist.Fold(allocation.Nodes),
		"--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1", "--cpus-per-task=1",
		"--mem=0", "--gres=none", "--mpi=none", "--cpu-bind=none", "--kill-on-bad-exit=0", "--wait=0",
		"--export=ALL", "--job-name=ibwrap", "--quiet",
	}
	if p.Family == Srun {
		argv = append(argv, p.launchOptions...)
	}
	if shipTo != "" {
		argv = append(argv, "--bcast="+shipTo)
	}
	return Launch{Argv: append(argv, command...), Env: env, Hosts: allocation.Nodes, Stdin: true}, true
}

// findSrun returns the srun to start steps with, or "".
func (p *Plan) findSrun() string {
	if p.Family == Srun {
		if !overlapsSteps(p.version()) {
			return ""
		}
		return p.path
	}
	path, err := p.lookPath("srun")
	if err != nil || !overlapsSteps(p.askVersion(path, Srun)) {
		return ""
	}
	return path
}

// overlapsSteps reports whether srun can run a step beside the job's without
// holding its memory or GPUs, which --overlap has done since 22.05.
func overlapsSteps(slurm versionInfo) bool {
	major, _, _ := strings.Cut(slurm.release, ".")
	year, err := strconv.Atoi(major)
	return slurm.family == Srun && (err != nil || year >= 22)
}
