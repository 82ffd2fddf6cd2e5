package launcher

import "strings"

// readScheduler takes the hosts from the batch system, unless the command line names them.
func (p *Plan) readScheduler() {
	p.readSlurm()
	// Torque allows one task-manager connection per job, and Grid Engine counts slots.
	isTorque := p.env.Get("PBS_NUM_NODES") != "" || strings.Contains(p.env.Get("PBS_VERSION"), "TORQUE")
	isGridEngine := p.env.Get("PE_HOSTFILE") != ""
	p.oneLaunchAtATime = isTorque || isGridEngine
	if len(p.Hosts) > 0 {
		return
	}
	for _, allocation := range p.Allocations {
		for _, node := range allocation.Nodes {
			p.addHost(node, Host{}, "the Slurm allocation")
		}
	}
	if len(p.Hosts) > 0 || p.Family == Srun {
		return
	}
	for _, variable := range hostVariables {
		p.addHostsFromVariable(variable)
		if len(p.Hosts) > 0 {
			p.HostsFrom = variable
			return
		}
	}
}

// hostVariables are where PBS, Grid Engine and LSF name a job's hosts. The first that gives any is used.
var hostVariables = []string{"PBS_NODEFILE", "PE_HOSTFILE", "LSB_DJOB_HOSTFILE", "LSB_MCPU_HOSTS", "LSB_HOSTS"}

func (p *Plan) addHostsFromVariable(variable string) {
	value := p.env.Get(variable)
	if value == "" {
		return
	}
	if strings.HasSuffix(variable, "FILE") {
		p.addHostfile(value)
		return
	}
	for i, word := range strings.Fields(value) {
		// LSB_MCPU_HOSTS alternates hosts and slot counts.
		isSlotCount := variable == "LSB_MCPU_HOSTS" && i%2 == 1
		if !isSlotCount {
			p.addHost(word, Host{}, variable)
		}
	}
}
