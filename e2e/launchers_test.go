package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOpenMPIVolumes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, options, verdict string }{
		{"eth0", overEth0, "ethernet"}, {"ib0", overIB0, "ipoib"}, {"both", " ", "mixed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := lab(t).run("ibwrap --require verbs mpirun -H n1,n2,n3" + c.options + "ring 100 10")
			record := r.exits(90).prints("ranks=3 internode_bytes=314572800\n").says("FALLBACK  3 of 3 nodes").record()
			record.is(c.verdict, 3, 3).attributed(300).finds("no-rdma-device", "n1", "n2", "n3")
			if c.verdict == "mixed" {
				record.finds("tcp-striped")
			}
		})
	}
}

func TestAFailedJobKeepsItsStatusAndItsBytes(t *testing.T) {
	t.Parallel()
	for end, status := range map[string]int{"abort": 7, "exit": 3, "kill": 137} {
		lab(t).run("ibwrap --require verbs mpirun -H n1,n2,n3"+overIB0+"ring 100 5 0 "+end).
			exits(status).record().is("ipoib", 3, 3).moved(300, 0.1)
	}
}

// Open MPI 4 starts a daemon for each name of a node. They write one topology
// file, and now and then crash on it, with or without ibwrap.
const noTopologyFile = " --mca rtc_hwloc_vmhole none "

func TestLaunchers(t *testing.T) {
	t.Parallel()
	const ring = " ring 50 10"
	for _, c := range []struct {
		name, script, family string
		nodes                int
		mebibytes            float64
	}{
		{"not from one of the job's nodes", "ibwrap mpirun -H n2,n3" + ring, "openmpi", 2, 100},
		{"hostfile", `printf '# two\nn2 slots=1\nn3 slots=1\n' >h; ibwrap mpiexec --hostfile h` + ring, "openmpi", 2, 100},
		{"rankfile", `printf 'rank 0=n2 slot=0\nrank 1=n3 slot=0\n' >r; ibwrap mpirun -H n1,n2,n3 -rf r -np 2` + ring, "openmpi", 2, 100},
		{"app file", `printf -- '-H %s -np 1` + ring + `\n' n1 n3 >a; ibwrap mpirun --app a`, "openmpi", 2, 100},
		{"MPMD", "ibwrap mpirun -H n1 -np 1" + ring + " : -H n2 -np 1" + ring, "openmpi", 2, 100},
		{"two ranks a node", "ibwrap mpirun -H n1:2,n2:2" + ring, "openmpi", 2, 100},
		{"two names for one node", "ibwrap mpirun" + noTopologyFile + "-H n1,n2,n2-ib" + ring, "openmpi", 2, 100},
		{"two names under Hydra", "ibwrap mpirun.mpich -hosts n1,n2,n2-ib -n 2 ring.mpich 50 10", "hydra", 2, 100},
		{"prefixes", "ibwrap env A=b nice timeout 600 mpirun -H n1,n2" + ring, "openmpi", 2, 100},
		{"MPICH", "ibwrap mpiexec.mpich -hosts n1,n2 -n 2 ring.mpich 50 10", "hydra", 2, 100},
		{
			"Hydra behind a script named mpirun",
			`printf '#!/bin/sh\nexec mpiexec.hydra "$@"' >mpirun; chmod +x mpirun; printf 'n2:1\r\nn3:1\r\n' >h; ibwrap ./mpirun -f h ring.mpich 50 10`,
			"hydra", 2, 100,
		},
		{"mpirun_rsh", "ibwrap mpirun_rsh -np 2 n2 n3 MV2_X=1 talk n3 7001 100", "mpirun_rsh", 2, 100},
		{
			"mpirun_rsh with files",
			`printf 'n1:1:mlx5_0\nn2:1:mlx5_0\n' >h; echo '-n 2 : talk n2 7002 100' >c; ibwrap mpirun_rsh -config c -hostfile h`,
			"mpirun_rsh", 2, 100,
		},
		{"mpirun in an allocation", "salloc -Q -N3 ibwrap mpirun" + ring, "openmpi", 3, 150},
		{"srun in an allocation", "salloc -Q -N2 ibwrap srun --mpi=pmi2 ring.mpich 50 10", "srun", 2, 100},
		{"srun with its own allocation", "ibwrap srun -w n2,n3 -N2 --mpi=pmi2 ring.mpich 50 10", "srun", 2, 100},
		{
			"a site's wrapper", `printf '#!/bin/sh\nexec mpirun "$@"' >ibrun; chmod +x ibrun; salloc -Q -N3 ibwrap ./ibrun` + ring,
			"other", 3, 150,
		},
		{"a heterogeneous allocation", "salloc -Q -w n2 : -w n3 ibwrap srun --het-group=0,1 talk n3 7003 100", "srun", 2, 100},
		{"a PBS node file", `printf 'n2\nn3\n' >nodes; PBS_NODEFILE=nodes ibwrap sh -c 'mpirun --hostfile nodes` + ring + `'`, "other", 2, 100},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := lab(t).run(c.script).exits(0).record().attributed(c.mebibytes)
			if r.is(r.Verdict, c.nodes, c.nodes); !r.Fallback || r.Job.Launcher != c.family {
				r.failf("want a fallback under %s, got %s", c.family, r.Job.Launcher)
			}
		})
	}
}

func TestOnlyTheJobsDaemonWritesATopologyFile(t *testing.T) {
	t.Parallel()
	lab(t).run(`touch start; ibwrap mpirun -H n2 sh -c 'echo files=$(find $TMPDIR -name hwloc.sm -newer start | wc -l)'`).
		exits(0).prints("files=1\n").record().is("idle", 1, 1)
}

func TestAgentsLeaveTheJobItsStdin(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"ibwrap mpirun -H n2,n3 -np 1 cat", "ibwrap mpiexec.mpich -hosts n2,n3 -n 1 cat", "salloc -Q -N2 ibwrap srun -N1 -n1 cat"} {
		lab(t).run("echo input | " + line).exits(0).prints("input\n")
	}
}

func TestTheAgentStepIgnoresTheJobsSlurmSettings(t *testing.T) {
	t.Parallel()
	lab(t).run(`salloc -Q -N2 -n8 env SLURM_LABELIO=1 SLURM_STDOUTMODE=out SLURM_KILL_BAD_EXIT=1 ibwrap srun hostname; wc -l <out`).
		exits(0).prints("8\n").record().is("idle", 2, 2)
}

func TestAllocationsAreMadeOnceAndTheSitesPrologRuns(t *testing.T) {
	t.Parallel()
	l := lab(t)
	l.hook("SrunProlog", "echo $SLURM_JOB_ID >>"+l.home+"/prolog.log")
	l.run("ibwrap srun -w n2 sh -c 'echo $SLURM_JOB_ID' >job.log; sort -u prolog.log | cmp - job.log").exits(0).record().is("idle", 1, 1)
}

func TestARefusedAllocationReportsNoLoginNode(t *testing.T) {
	t.Parallel()
	if r := lab(t).run("ibwrap --require verbs srun -p absent true").exits(1).record(); r.Verdict != "unknown" || len(r.Nodes) > 0 {
		r.failf("got %+v", r.Nodes)
	}
}

func TestInsideARank(t *testing.T) {
	t.Parallel()
	lab(t).run("srun -N3 ibwrap true 2>&1 | grep -c 'put it before the launcher'").prints("1\n")
}

func TestDryRunStartsNothing(t *testing.T) {
	t.Parallel()
	lab(t).run("unset IBWRAP_JSON; ibwrap --dry-run mpirun -H n2,n3 touch ran; [ ! -e ran ]").exits(0).
		says("openmpi (Open MPI 4.", "n[2-3]", "the command line", "--map-by ppr:1:node")
}

func TestDoctorOnACluster(t *testing.T) {
	t.Parallel()
	l := lab(t)
	l.run("ibwrap doctor mpirun -H n1,n2,n3 ring").exits(90).says("n[1-3]: there is no RDMA device", "Open MPI", "can do verbs through UCX")
	l.run("ibwrap doctor --build-only ring.mpich").exits(0).says("READY", "MPICH")
}

func TestConda(t *testing.T) {
	root := os.Getenv("IBWRAP_CONDA")
	if root == "" {
		t.Skip("`make test-conda` runs it")
	}
	for _, c := range []struct{ name, library, variables, line, family, says string }{
		{"openmpi", "libmpi.so", "", "mpirun -H n2,n3", "openmpi", "Open MPI 5"},
		{"mvapich", "libmpi.so", "", "mpiexec -hosts n2,n3 -n 2", "hydra", "MVAPICH"},
		{"impi_rt", "libmpi.so.12", "I_MPI_ROOT=$P FI_PROVIDER_PATH=$P/lib", "mpirun -hosts n2,n3 -ppn 1 -n 2", "intel", "Intel MPI"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l, prefix := lab(t), filepath.Join(root, c.name)
			// Intel's run-time package has no header, and follows MPICH's ABI.
			must(t, execute(nil, "sh", "-c", `gcc -o "$0/ring" -I"$1/include" -I/usr/include/$(gcc -dumpmachine)/mpich lab/ring.c `+
				`"$1/lib/$2" -Wl,-rpath,"$1/lib"`, l.home, prefix, c.library))
			run := func(before, flags string) *result {
				return l.run("P=" + prefix + "; export PATH=$P/bin:$PATH " + c.variables + "; " + before + " ibwrap " + flags + " $P/bin/" + c.line + " ./ring 50 10")
			}
			for _, before := range []string{"", "salloc -Q -N2 -w n2,n3"} {
				r := run(before, "--require verbs").exits(90).says(c.says).record().attributed(100)
				if r.is(r.Verdict, 2, 2); r.Job.Launcher != c.family {
					r.failf("want the family %s, got %s", c.family, r.Job.Launcher)
				}
			}
			if r := run("", "--strict").never("internode_bytes"); r.status == 0 {
				r.failf("--strict let the job use TCP")
			}
		})
	}
}
