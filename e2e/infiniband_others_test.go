package e2e

import (
	"strings"
	"testing"
)

func TestInfiniBandBesideNFSOverRDMA(t *testing.T) {
	g := infiniBand(t)
	g.mount("nfs")
	r := g.run("ibwrap --verbose --require verbs "+guestOpenIB+eightMiB(useNFS)).exits(0).says("of storage").
		record().is("verbs", 2, 2).hasVerbsBasis("job").movedOverVerbs(8, 0.15)
	if text := r.file(recordFile); !strings.Contains(text, `"rpcrdma"`) || strings.Contains(text, `"rdma_cm"`) {
		r.failf("want the connections to be known as NFS's:\n%s", text)
	}

	t.Run("a job on IPoIB", func(t *testing.T) {
		onlyInTestAll(t)
		infiniBand(t).run("ibwrap --require verbs "+guestIPoIB+eightMiB(useNFS)).exits(90).record().is("ipoib", 2, 2).moved(8, 0.05)
	})
	t.Run("a silent job", func(t *testing.T) {
		onlyInTestAll(t)
		infiniBand(t).run("ibwrap --require verbs " + guestOpenIB + none(useNFS)).exits(91).never("0 B of")
	})
}

func TestInfiniBandBesideNFSOnIPoIB(t *testing.T) {
	onlyInTestAll(t)
	g := infiniBand(t)
	g.mount("nfs_tcp")
	g.run("ibwrap --require verbs "+guestOpenIB+eightMiB(useNFS)).exits(0).never("a silent ib0").record().is("verbs", 2, 2)
	g.run("ibwrap --require verbs "+guestIPoIB+eightMiB(useNFS)).exits(90).record().is("ipoib", 2, 2).attributed(8)
}

func TestInfiniBandBesideANeighbourOnIPoIB(t *testing.T) {
	onlyInTestAll(t)
	g := infiniBand(t)
	g.run("ibwrap --require verbs "+guestOpenIB+eightMiB(neighbourOnIPoIB)).exits(0).never("a silent ib0").record().is("verbs", 2, 2)
	g.run("ibwrap --require verbs " + guestOpenIB + none(neighbourOnIPoIB)).exits(91).never("0 B of")
}

func TestInfiniBandBesideANeighbourOnVerbs(t *testing.T) {
	infiniBand(t).run("ibwrap --require verbs "+guestOpenIB+none(neighbourOnVerbs)).exits(91).says("ib_write_bw (uid 1001)").
		record().is("unknown", 2, 2).hasVerbsBasis("shared")

	t.Run("a job on IPoIB", func(t *testing.T) {
		onlyInTestAll(t)
		infiniBand(t).run("ibwrap --require verbs "+guestIPoIB+eightMiB(neighbourOnVerbs)).exits(90).record().is("ipoib", 2, 2).attributed(8)
	})
}

// The port counts the pod's IPoIB, and no interface that ibwrap can read does.
func TestInfiniBandBesideIPoIBInAnotherNamespace(t *testing.T) {
	g := infiniBand(t)
	g.addPod()
	g.run("ibwrap --require verbs "+guestOpenIB+none(neighbourInAPod)).exits(91).says("a container's IPoIB").
		record().is("unknown", 2, 2).hasVerbsBasis("shared")

	t.Run("a job on verbs", func(t *testing.T) {
		onlyInTestAll(t)
		// The estimate takes packets to be full, but on mlx4 they are half the port's MTU. So 8 MiB may show as 16.
		infiniBand(t).run("ibwrap --require verbs "+guestUCX+eightMiB(neighbourInAPod)).exits(0).says("moved about").
			record().is("verbs", 2, 2).hasVerbsBasis("shared").movedOverVerbs(12, 1.0/3)
	})
}
