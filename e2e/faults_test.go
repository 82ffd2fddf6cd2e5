package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// twoNodeJobs move 100 MiB over eth0 between n1 and n2, once they are let go.
var twoNodeJobs = map[string]struct{ before, line, program string }{
	"openmpi":    {"", "mpirun -H n1,n2" + overEth0, "ring 50 10"},
	"hydra":      {"", "mpiexec.mpich -genv UCX_NET_DEVICES eth0 -hosts n1,n2 -n 2", "ring.mpich 50 10"},
	"mpirun_rsh": {"", "mpirun_rsh -np 2 n1 n2", "talk n2 7010 100"},
	"srun":       {"salloc -Q -N2 -w n1,n2", "srun", "talk n2 7011 100"},
}

// eachLauncher gives a test the job's script around its own spelling of the wrapper.
func eachLauncher(t *testing.T, test func(l *login, job func(wrapper string) string)) {
	for name, job := range twoNodeJobs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab(t)
			write(t, l.home+"/gate", "#!/bin/sh\necho up\nwhile [ -e closed ]; do sleep 0.05; done\nexec \"$@\"\n", 0o755)
			test(l, func(wrapper string) string {
				return "exec " + job.before + " " + wrapper + " " + job.line + " ./gate " + job.program
			})
		})
	}
}

// hold starts a job whose ranks wait at their gate until release.
func (l *login) hold(script string) (p *process, release func()) {
	write(l.t, l.home+"/closed", "", 0o644)
	return l.start(script).await("up\n"), func() { must(l.t, os.Remove(l.home+"/closed")) }
}

func TestAnUnreachableNode(t *testing.T) {
	t.Parallel()
	eachLauncher(t, func(l *login, job func(string) string) {
		l.run(job("ibwrap --profile ethernet --require ethernet --agent-timeout 9s --hosts n1,n2,n9")).exits(91).says("2 of 3 nodes sampled").
			record().is("unknown", 2, 3).finds("node-missing", "n9")
	})
}

func TestAHungNode(t *testing.T) {
	t.Parallel()
	l := lab(t)
	sshd, err := strconv.Atoi(strings.TrimSpace(read(t, l.dir+"/n3.pid")))
	must(t, err)
	must(t, syscall.Kill(sshd, syscall.SIGSTOP))
	defer func() { must(t, syscall.Kill(sshd, syscall.SIGCONT)) }()
	l.run("ibwrap --profile ethernet --require ethernet --agent-timeout 9s --hosts 'n[1-3]' mpirun -H n1,n2"+overEth0+"ring 50 10").
		exits(91).says("internode_bytes", "no answer within 9s").record().is("unknown", 2, 3).finds("node-missing", "n3")
}

func TestAnAgentKilledMidJob(t *testing.T) {
	t.Parallel()
	eachLauncher(t, func(l *login, job func(string) string) {
		p, release := l.hold(job("ibwrap --profile ethernet --require ethernet"))
		must(l.t, syscall.Kill(l.agent("n2"), syscall.SIGKILL))
		release()
		p.wait().exits(91).says("job exit 0").record().is("unknown", 1, 2).finds("node-missing", "n2")
	})
}

func TestTheBinaryIsShippedWhereItIsAbsentOrOld(t *testing.T) {
	t.Parallel()
	eachLauncher(t, func(l *login, job func(string) string) {
		l.change("n1", "cp "+ibwrap+" /mnt/", "rm /mnt/ibwrap")
		l.run(job("/mnt/ibwrap --profile ethernet --require ethernet")).exits(0).record().is("ethernet", 2, 2).attributed(100)
		l.change("n2", `printf '#!/bin/sh\necho ibwrap 0.9.0' >/mnt/ibwrap; chmod 755 /mnt/ibwrap`, "rm /mnt/ibwrap")
		l.run(job("/mnt/ibwrap --profile ethernet --require ethernet")).exits(0).record().is("ethernet", 2, 2)
		l.root("n2", "find /var/tmp /tmp -maxdepth 1 -type f -size +1M -user lab").prints("")
	})
}

func TestABinaryThatCannotBeShipped(t *testing.T) {
	t.Parallel()
	l := lab(t)
	l.change("n1", "cp "+ibwrap+" /mnt/", "rm /mnt/ibwrap")
	l.change("n2", "mount -o remount,bind,noexec /var/tmp", "mount -o remount,bind,exec /var/tmp")
	l.run("/mnt/ibwrap --profile ethernet --require ethernet mpirun -H n1,n2"+overEth0+"ring 50 10").exits(91).
		says("/mnt/ibwrap is missing there", "at that path on every node").record().finds("node-missing", "n2")
}

func TestBannersAndTaggedOutput(t *testing.T) {
	t.Parallel()
	eachLauncher(t, func(l *login, job func(string) string) {
		l.change("n1", `echo 'echo "Welcome, user@site: costs in \$"; printf "@iw1:no newline"' >../.bashrc`, "rm "+l.dir+"/home/.bashrc")
		const tags = "export OMPI_MCA_orte_tag_output=1 OMPI_MCA_orte_timestamp_output=1 MPIEXEC_PREFIX_DEFAULT=1 SLURM_LABELIO=1; "
		l.run(tags+job("ibwrap --profile ethernet --require ethernet")).exits(0).record().is("ethernet", 2, 2).attributed(100)
	})
}

func TestNoAgentOutlivesAKilledWrapper(t *testing.T) {
	t.Parallel()
	eachLauncher(t, func(l *login, job func(string) string) {
		// The shell keeps the allocation, whose end would take the agents with it.
		p, release := l.hold(job(`bash -c '"$@" & echo $! >pid; wait; until [ -e done ]; do sleep 0.1; done' bash ibwrap`))
		l.agent("n2")
		wrapper, err := strconv.Atoi(strings.TrimSpace(read(l.t, l.home+"/pid")))
		must(l.t, err)
		must(l.t, syscall.Kill(wrapper, syscall.SIGKILL))
		for began := time.Now(); len(l.processes("n1", " --agent "))+len(l.processes("n2", " --agent ")) > 0; time.Sleep(100 * time.Millisecond) {
			if time.Since(began) > 10*time.Second {
				l.t.Fatal("an agent is left")
			}
		}
		release()
		eventually(l.t, "the orphaned job's end", func() bool { return len(l.processes("n2", " 50 10"))+len(l.processes("n2", "talk n2 ")) == 0 })
		write(l.t, l.home+"/done", "", 0o644)
		p.wait()
	})
}

func TestSIGTERMGivesAReport(t *testing.T) {
	t.Parallel()
	p := lab(t).start("exec ibwrap mpirun -H n1,n2" + overIB0 + "ring 100000 20").await("ibwrap: warning: so far, 2 of 2 nodes sent MPI traffic over IPoIB")
	r := p.signal(syscall.SIGTERM).wait().record().is("ipoib", 2, 2)
	if r.status == 0 || strings.Count(r.stderr, "warning:") != 1 || len(r.Timeline) < 3 {
		r.failf("want a failure, one warning and a timeline; got %d points", len(r.Timeline))
	}
}

func TestSlurmEndingTheJobGivesAReport(t *testing.T) {
	t.Parallel()
	l := lab(t)
	id := l.submit("-N2", "ibwrap mpirun"+overIB0+"ring 100000 20")
	eventually(t, "the live warning", func() bool { return strings.Contains(l.output(id), "ibwrap: warning:") })
	// As at a time limit, every step gets SIGTERM at once.
	l.run("scancel " + id).exits(0)
	l.finish(id).says("FALLBACK").record().is("ipoib", 2, 2)
}

func TestACheckpointSignalDoesNotStopTheAgents(t *testing.T) {
	t.Parallel()
	l := lab(t)
	write(t, l.home+"/job", "#!/bin/sh\ntrap 'got=1' USR1\necho up\nuntil [ $got ]; do sleep 0.1; done\nexec talk n2 7012 100\n", 0o755)
	id := l.submit("-N2 -w n1,n2", "ibwrap --profile ethernet --require ethernet srun ./job")
	eventually(t, "both ranks", func() bool { return strings.Count(l.output(id), "up\n") == 2 })
	l.run("scancel --signal=USR1 " + id).exits(0)
	l.finish(id).says("job exit 0").record().is("ethernet", 2, 2).attributed(100)
}

func TestHostNamesNeverBecomeCodeOrOptions(t *testing.T) {
	t.Parallel()
	l := lab(t)
	write(t, l.home+"/nodes", "n2\n-oProxyCommand=touch${IFS}owned\n$(touch${IFS}owned)\nn3;touch${IFS}owned\n-lroot@n3\n", 0o644)
	l.run("PBS_NODEFILE=nodes ibwrap echo ran && [ ! -e owned ] && [ ! -e ../owned ]").exits(0).prints("ran\n").
		says("not a host name").record().is("unknown", 1, 5)
}
