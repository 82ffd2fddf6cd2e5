package e2e

import "testing"

// UCX has no rc without an adapter, so this job fails in MPI_Init, and UCX says why.
func TestAFailedJobsOwnOutputExplainsIt(t *testing.T) {
	t.Parallel()
	l := lab(t)
	const line = " mpiexec.mpich -genv UCX_TLS rc -hosts n1,n2 -n 2"
	const cause = "UCX_TLS asks for an RDMA transport"
	l.run("ibwrap --profile ethernet"+line+" ring.mpich >job.log 2>&1; cat job.log").says("FAILED", "likely cause: "+cause)
	l.run("ibwrap --profile ethernet" + line + " ring.mpich 2>&1 | cat").says("FAILED").never(cause)
	l.run("ibwrap"+line+" ring.mpich 2>&1 | ibwrap explain --json -").exits(90).says(`"evidence"`, cause)
	l.run("ibwrap probe --profile ethernet" + line).says(cause)
}

func TestHooksReadAFailedJobsErrorFile(t *testing.T) {
	t.Parallel()
	l, s := hookedLab(t, "notice: true", "")
	id := l.submit("-N2 --exclusive -e errors-%j", "mpiexec.mpich -genv UCX_TLS rc -genv UCX_LOG_FILE stderr ring.mpich")
	l.settle()
	s.report(id).says("UCX_TLS asks for").never("please use one or more")
	textResult(t, l.output(id)).says("PROBLEM in job "+id, "UCX_TLS asks for")
}

func TestASpoolsMessagesOpen(t *testing.T) {
	s := newSite(t, "")
	s.run("cp -r $FORMATS/spool-1-messages/. spool", "FORMATS="+absolute(t, "testdata/formats")).exits(0)
	s.report("1").exits(0).says("n2: UCX_TLS asks for")
}

func TestExplainOnALogAlone(t *testing.T) {
	s := newSite(t, "")
	s.run("cp $LOG job.log", "LOG="+absolute(t, "../report/testdata/logs/memlock-low.infiniband-mpich-ucx.log")).exits(0)
	s.run("ibwrap explain --json job.log").exits(125).says("would overwrite job.log")
	s.run("ibwrap explain --json out.json job.log; ibwrap explain --json out.json job.log").exits(90).says("node1: ", "ulimit -l unlimited")
	s.run("iconv -t UTF-16 job.log | ibwrap explain").exits(90).says("ulimit -l unlimited")
	s.run("gzip <job.log | ibwrap explain").exits(125).says("compressed")
	s.run("ibwrap explain job.log absent.log").exits(125).says("absent.log")
	s.run("echo hello | ibwrap explain").exits(0).says("NCCL_DEBUG=INFO")
}
