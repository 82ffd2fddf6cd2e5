package e2e

import "testing"

// The guests have no Slurm, so the hooks run by hand, and the job has only its variable.
func TestSoftRoCEUnderAnObserver(t *testing.T) {
	onlyInTestAll(t)
	g := softRoCE(t)
	hooks := func(name, job string) {
		for _, node := range []string{"node1", "node2"} {
			g.root(node, "SLURM_JOB_ID="+job+" SLURM_JOB_NUM_NODES=2 SLURM_JOB_UID=1000 SLURM_JOB_GID=1000 "+
				"ibwrap slurm "+name+" --observe --spool /run/spool").never("level=")
		}
	}
	observe := func(job, script string) *result {
		hooks("prolog", job)
		g.run(script).exits(0)
		hooks("epilog", job)
		return g.run(`for node in node1 node2; do
			mkdir -p /tmp/spools/$node; ssh root@$node tar -C /run/spool -c . | tar -C /tmp/spools/$node -mx
			done; ibwrap slurm report --require verbs --spool /tmp/spools ` + job)
	}
	observe("1", "SLURM_JOB_ID=1 "+guestMPICH+" ring.mpich 8 1000").
		exits(0).record().is("verbs", 2, 2).hasVerbsBasis("job")
	observe("2", "SLURM_JOB_ID=2 UCX_TLS=tcp "+guestMPICH+" ring.mpich 8 1000").
		exits(90).record().is("ethernet", 2, 2).attributed(16).finds("disabled-by-setting")
}
