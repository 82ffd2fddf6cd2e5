package e2e

import "testing"

// UCX has no rc without an adapter, so this job fails in MPI_Init, and UCX says why.
func TestAFailedJobsOwnOutputExplainsIt(t *testing.T) {
	t.Parallel()
	l := lab(t)
	const line = " mpiexec.mpich -genv UCX_TLS rc -hosts n1,n2 -n 2"
	const cause = "UCX_TLS asks for an RDMA transport"
	l.run("ibwrap --profile ethernet"+line+" ring.mpich >job.log 2>&1; cat job.log").says("FAILED", "likely cause: "+cause)
	l.run("ibwrap --profile ethernet"+line+" ring.mpich 2>&1 | cat").says("FAILED").never(cause)
	l.run("ibwrap"+line+" ring.mpich 2>&1 | ibwrap explain --json -").exits(90).says(`"evidence"`, cause)
	l.run("ibwrap probe --profile ethernet" + line).says(cause)
}
