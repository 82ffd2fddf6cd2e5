package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// typedJob is a job's text, cut at the places where a fix may add to it.
type typedJob struct {
	// setup is shell commands, each ending in ";" or a line end. It writes any files that the job needs.
	setup    string
	launcher string
	program  string
}

// script returns the job's text, wrapped with these flags.
func (j typedJob) script(flags string) string {
	return j.setup + " ibwrap " + flags + " " + j.launcher + " " + j.program
}

var fixStep = regexp.MustCompile("(replace|remove|add|run|put) `([^`]*)`(?: with `([^`]*)`)?")

// withFix returns the job as a user would have it after following a printed fix word for word.
func (j typedJob) withFix(t testing.TB, fix string) typedJob {
	t.Helper()
	firstChoice, _, _ := strings.Cut(fix, ", or ")
	steps := fixStep.FindAllStringSubmatch(firstChoice, -1)
	if len(steps) == 0 {
		t.Fatalf("the fix has nothing to type: %q", fix)
	}
	for _, step := range steps {
		text := step[2]
		switch step[1] {
		case "add":
			j.launcher += " " + text
		case "run":
			j.setup += text + "; "
		case "put":
			j.program = text + " " + j.program
		default:
			before := j
			j.setup = strings.Replace(j.setup, text, step[3], 1)
			j.launcher = strings.Replace(j.launcher, text, step[3], 1)
			j.program = strings.Replace(j.program, text, step[3], 1)
			if j == before {
				t.Fatalf("the job has no %q for the fix %q", text, fix)
			}
		}
	}
	return j
}

// firstCause checks the first finding's id and part of its message, and returns it.
func (r *record) firstCause(id, evidence string) finding {
	r.t.Helper()
	if len(r.Findings) == 0 || r.Findings[0].ID != id || !strings.Contains(r.Findings[0].Message, evidence) {
		r.failf("want %s with %q first", id, evidence)
		r.t.FailNow()
	}
	return r.Findings[0]
}

const (
	twoByOpenMPI = "mpirun -H n1,n2"
	twoByHydra   = "mpiexec.mpich -hosts n1,n2 -n 2"
)

func TestFixesLeadToIPoIB(t *testing.T) {
	t.Parallel()
	const wrapper = `printf '#!/bin/sh\nexport OMPI_MCA_btl_tcp_if_include=eth0\nexec "$@"\n' >wrap; chmod +x wrap;`
	for _, c := range []struct {
		name            string
		job             typedJob
		cause, evidence string
		quick           bool
	}{
		{
			name:  "an option",
			job:   typedJob{"", twoByOpenMPI + " -mca btl_tcp_if_include eth0", "ring 20 10"},
			cause: "disabled-by-setting", evidence: "`-mca btl_tcp_if_include eth0` on the command line", quick: true,
		},
		{
			name:  "a script around the ranks",
			job:   typedJob{wrapper, twoByOpenMPI, "./wrap ring 20 10"},
			cause: "disabled-by-setting", evidence: "/wrap:2", quick: true,
		},
		{
			name:  "the environment",
			job:   typedJob{"export OMPI_MCA_btl_tcp_if_include=eth0;", twoByOpenMPI, "ring 20 10"},
			cause: "disabled-by-setting", evidence: "in the environment",
		},
		{
			name:  "a subnet",
			job:   typedJob{"", twoByOpenMPI + " --mca btl_tcp_if_include 10.77.0.0/24", "ring 20 10"},
			cause: "disabled-by-setting", evidence: "10.77.0.0/24",
		},
		{
			name:  "an exclusion, which cannot go with an inclusion",
			job:   typedJob{"export OMPI_MCA_btl_tcp_if_exclude=lo,ib0;", twoByOpenMPI, "ring 20 10"},
			cause: "disabled-by-setting", evidence: "if_exclude",
		},
		{
			name:  "a tuning file",
			job:   typedJob{"echo '--mca btl_tcp_if_include eth0' >tune;", twoByOpenMPI + " --tune tune", "ring 20 10"},
			cause: "disabled-by-setting", evidence: "/tune:1",
		},
		{name: "no setting", job: typedJob{"", twoByOpenMPI, "ring 20 10"}, cause: "tcp-striped", evidence: "eth0 and ib0"},
		{
			name: "Open MPI's UCX, where -x is refused",
			job: typedJob{
				"export OMPI_MCA_mca_base_env_list=A=1;",
				twoByOpenMPI + " --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any", "ring 20 10",
			},
			cause: "tcp-striped", evidence: "eth0 and ib0",
		},
		{
			name:  "MPICH's UCX",
			job:   typedJob{"", twoByHydra + " -genv UCX_NET_DEVICES=eth0", "ring.mpich 20 10"},
			cause: "disabled-by-setting", evidence: "`-genv UCX_NET_DEVICES=eth0`", quick: true,
		},
		{
			name: "a variable that is passed on by name",
			job: typedJob{
				"export UCX_NET_DEVICES=eth0;",
				twoByOpenMPI + " -x UCX_NET_DEVICES --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any", "ring 20 10",
			},
			cause: "disabled-by-setting", evidence: "`UCX_NET_DEVICES=eth0` in the environment",
		},
		{
			name:  "srun's --export",
			job:   typedJob{"", "srun -N2 --mpi=pmi2 --export=ALL,UCX_NET_DEVICES=eth0", "ring.mpich 20 10"},
			cause: "disabled-by-setting", evidence: "`UCX_NET_DEVICES=eth0` on the command line",
		},
		{
			name:  "mpi4py",
			job:   typedJob{"", twoByOpenMPI + " --mca btl_tcp_if_include eth0", pythonRing},
			cause: "disabled-by-setting", evidence: "makes Open MPI send",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !c.quick {
				onlyInTestAll(t)
			}
			t.Parallel()
			l := lab(t)
			cause := l.run(c.job.script("--require ipoib")).exits(90).record().firstCause(c.cause, c.evidence)
			l.run(c.job.withFix(t, cause.Fix).script("--require ipoib")).exits(0)
		})
	}
}

const pythonRing = `/usr/bin/python3 -c 'import time
from mpi4py import MPI
for _ in range(20): MPI.COMM_WORLD.alltoall([bytes(1 << 20)] * 2); time.sleep(0.02)'`

func TestOpenMPI4IgnoresAnAMFile(t *testing.T) {
	onlyInTestAll(t)
	t.Parallel()
	l := lab(t)
	job := typedJob{"echo 'btl_tcp_if_include = ib0' >am;", twoByOpenMPI + " -am am", "ring 20 10"}
	ignored := l.run(job.script("--require ipoib")).exits(90).record().finds("setting-ignored")
	l.run(job.withFix(t, ignored.Fix).script("--require ipoib")).exits(0)
}

func TestTheNodeWhoseIB0IsDownGetsTheBlame(t *testing.T) {
	t.Parallel()
	l := lab(t)
	l.change("n3", "ip link set ib0 down", "ip link set ib0 up")
	job := typedJob{"", "mpirun -H n1,n2,n3", "ring 20 10"}
	r := l.run(job.script("--require ipoib")).exits(90).record()
	down := r.firstCause("ipoib-down", "ib0 is down")
	for _, f := range r.Findings {
		if f.Fix != "" && strings.Join(f.Nodes, ",") != "n3" {
			r.failf("%s blames %v", f.ID, f.Nodes)
		}
	}
	l.root("n3", quoted(down.Fix)[0])
	l.run(job.withFix(t, r.finds("setting-needed").Fix).script("--require ipoib")).exits(0)
}

func TestTheFixForSingletonsJoinsTheRanks(t *testing.T) {
	onlyInTestAll(t)
	t.Parallel()
	l := lab(t)
	const job = " -N2 ring.mpich 20 50"
	cause := l.run("ibwrap srun"+job).exits(0).record().firstCause("singletons", "2 separate one-rank jobs")
	l.run("ibwrap " + quoted(cause.Fix)[0] + job).exits(0).says("ranks=2")
}

func TestStrictKeepsTheJobsOwnVariables(t *testing.T) {
	t.Parallel()
	const show = ` sh -c 'echo "$FOO $UCX_TLS"'`
	const userFile = `mkdir .openmpi; export HOME=$PWD; echo 'mca_base_env_list = FOO=1' >.openmpi/mca-params.conf; `
	l := lab(t)
	for _, line := range []string{
		`echo '-x FOO=1' >tune; ibwrap --strict mpirun -H n2 --tune tune`,
		`ibwrap --strict mpirun -H n2 --mca mca_base_env_list FOO=1`,
		userFile + `ibwrap --strict mpirun -H n2`,
	} {
		l.run(line + show).exits(0).prints("1 ^tcp\n")
	}
}

func TestStrictSaysWhenSrunDropsItsSettings(t *testing.T) {
	t.Parallel()
	lab(t).run("ibwrap --strict srun -N1 --export=NONE /usr/bin/true").exits(0).
		says("--strict sets nothing", "passes no new variable", "--abort-on-fallback")
}

// A stand-in for torchrun starts a worker that has a library named as NCCL's, and sends by TCP.
func TestAnNCCLJobIsNotCalledMPI(t *testing.T) {
	t.Parallel()
	l := lab(t)
	must(t, execute(nil, "gcc", "-shared", "-x", "c", "/dev/null", "-o", l.home+"/libnccl.so.2"))
	write(t, l.home+"/torchrun", "#!/bin/sh\nLOCAL_RANK=0 LD_PRELOAD=$PWD/libnccl.so.2 talk n2 7011 100\n", 0o755)
	l.run("ibwrap srun -N2 -w n1,n2 ./torchrun").exits(0).says("sent NCCL traffic").never("MPI traffic", "Open MPI")
}
