package e2e

import (
	"os"
	"testing"
)

func TestDoctorChecksTheAllocation(t *testing.T) {
	t.Parallel()
	l := lab(t)
	const doctor = " ibwrap doctor --profile ipoib"
	striping := typedJob{"", twoByOpenMPI, "ring"}
	const fix = "add `--mca btl_tcp_if_include ib0`"
	l.run(striping.script("doctor --profile ipoib")).exits(90).says("NOT READY", fix)
	l.run(striping.withFix(t, fix).script("doctor --profile ipoib")).exits(0)

	l.change("n3", "ip link set ib0 down", "ip link set ib0 up")
	l.run("salloc -Q -N3"+doctor).exits(90).says("on 1 of 3 nodes", "n3: ib0 is down")
	l.run("salloc -Q -N3 srun -N1 -w n2" + doctor).exits(0).says("on 1 node")
}

// The pauses let the agents see the workers, and the barrier keeps rank 0's store alive for rank 1.
const allReduce = `import time, torch, torch.distributed as dist
dist.init_process_group("gloo")
for _ in range(10):
    dist.all_reduce(torch.ones(1 << 20))
    time.sleep(0.3)
dist.barrier()
dist.destroy_process_group()
`

func TestCondaTorchrunWithGloo(t *testing.T) {
	root := os.Getenv("IBWRAP_CONDA")
	if root == "" {
		t.Skip("`make test-conda` runs it")
	}
	l := lab(t)
	write(t, l.home+"/train.py", allReduce, 0o644)
	job := typedJob{
		setup:    "export PATH=" + root + "/pytorch-cpu/bin:$PATH;",
		launcher: "srun -N2 -w n1,n2",
		program:  "torchrun --nnodes=2 --nproc-per-node=1 --rdzv-backend=c10d --rdzv-endpoint=n1:29400 train.py",
	}
	cause := l.run(job.script("--require ipoib")).exits(90).record().is("ethernet", 2, 2).firstCause("setting-needed", "Gloo")
	textResult(t, cause.Fix).says("GLOO_SOCKET_IFNAME=ib0")
	l.run(job.withFix(t, cause.Fix).script("--require ipoib")).exits(0).record().is("ipoib", 2, 2)
}

// The model sees the provider's file, and only libibverbs knows that nothing tells it to load that.
func TestSoftRoCETheLibrariesSayWhatTheModelCannotSee(t *testing.T) {
	onlyInTestAll(t)
	g := softRoCE(t)
	const doctor = "doctor --agent-timeout 2m --via ucx"
	g.run(guestJob(doctor+" --json -", guestMPICH)).exits(0).says("ibv_devinfo", "ucx_info -d")

	g.change("node2", "mv /etc/libibverbs.d/rxe.driver /tmp/", "mv /tmp/rxe.driver /etc/libibverbs.d/")
	g.run(guestJob(doctor, guestMPICH)).exits(90).says("on 1 of 2 nodes", "node2: ", "ibv_devinfo", "install rdma-core")
	logged := "IBV_SHOW_WARNINGS=1 " + guestJob("--require verbs", guestMPICH) + " >job.log 2>&1; "
	g.run(logged+"cat job.log").says("FALLBACK", "libibverbs has no provider").never("no cause was found")
	g.run(logged + "ibwrap explain job.log").exits(90).says("libibverbs has no provider")
}
