package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// Debian's Open MPI has UCX, openib and libfabric, and loads them all to choose one.
func TestSoftRoCEViaNamesTheLayerThatWasChosen(t *testing.T) {
	const everyLayer = guestOpenMPI + " -x FI_UNIVERSE_SIZE=4 --mca btl self,tcp,openib --mca mtl ofi"
	t.Run("UCX", func(t *testing.T) {
		job := typedJob{"", everyLayer + " --mca pml ucx", "ring 4 500"}
		softRoCE(t).run(job.script("--via openib")).exits(90).says("went through ucx")
	})
	t.Run("libfabric", func(t *testing.T) {
		onlyInTestAll(t)
		job := typedJob{"", everyLayer + " --mca pml ^v", "ring 4 500"}
		softRoCE(t).run(job.script("--via ofi")).exits(0).never("UCX")
	})
	t.Run("MPICH", func(t *testing.T) {
		onlyInTestAll(t)
		softRoCE(t).run(guestJob("--via ucx", guestMPICH)).exits(0)
	})
}

// Debian's openib has no rdmacm, so it cannot run on Soft-RoCE. This needs an
// Open MPI 4 that has rdmacm and no UCX or libfabric, installed where the guests see it.
func TestSoftRoCEOpenIB(t *testing.T) {
	prefix := os.Getenv("IBWRAP_OPENIB")
	if prefix == "" {
		t.Skip("IBWRAP_OPENIB does not name the prefix, below /usr, of an Open MPI with openib and rdmacm")
	}
	g := softRoCE(t)
	must(t, execute(nil, filepath.Join(prefix, "bin/mpicc"), "-o", g.control+"/ring.openib", "lab/ring.c"))
	job := typedJob{"", prefix + "/bin/mpirun -H node1,node2", "/ctl/ring.openib 4 500"}

	g.run(job.script("doctor")).exits(90).says("rdmacm")
	fallback := g.run(job.script("")).exits(0).says("FALLBACK").record().is("ethernet", 2, 2)
	cause := fallback.firstCause("setting-needed", "rdmacm")
	if r := g.run(job.script("--strict")); r.status == 0 {
		r.failf("--strict let the fallback pass")
	}

	mended := job.withFix(t, cause.Fix)
	g.run(mended.script("doctor")).exits(0)
	g.run(mended.script("--strict --via openib")).exits(0).says("openib loaded").record().is("verbs", 2, 2)
	g.run(mended.script("--via ucx")).exits(90).says("went through openib")
}
