package e2e

import "testing"

// inPod starts a command in the namespace "pod" as a site's sudo rule would: it is root for a moment.
const inPod = " /opt/as-root --reuid 0 ip netns exec pod setpriv --reuid lab "

// addPodForJobs is addPod, with inPod and an sshd inside.
func (g *guests) addPodForJobs() {
	g.addPod()
	g.changeBoth("install -m 4755 /usr/bin/setpriv /opt/as-root; ip netns exec pod /usr/sbin/sshd -o PidFile=/run/pod-sshd",
		"rm /opt/as-root; kill $(cat /run/pod-sshd)")
}

func TestInfiniBandRanksInAnotherNamespace(t *testing.T) {
	onlyInTestAll(t)
	const (
		wrapper = "ibwrap --require verbs "
		// Hydra's ranks inherit their link to it, so they alone can enter the pod.
		ranksInPod = guestMPICH + inPod + "env "
		// A pod's TCP counts only above a node's noise, which grows with the minutes that a guest may take.
		ring = " ring.mpich 24 200"
		// Open MPI's ranks reach their daemon by loopback, so it is all inside.
		allInPod = "--hosts node1,node2" + inPod + "mpirun.openmpi -H 10.2.0.1,10.2.0.2"
	)
	longJob := messages(24, 1<<20, "sleep 4", "sleep 2")
	infiniBand(t).addPodForJobs()
	t.Run("the ranks, on verbs", func(t *testing.T) {
		infiniBand(t).run(wrapper+ranksInPod+"UCX_TLS=rc,ud,self"+ring).exits(0).never("ring.mpich (uid").
			record().is("verbs", 2, 2).movedOverVerbs(48, 0.1)
	})
	t.Run("the ranks, on TCP", func(t *testing.T) {
		infiniBand(t).run(wrapper+ranksInPod+"UCX_TLS=tcp,self"+ring).exits(90).record().is("ipoib", 2, 2)
	})
	t.Run("the ranks, silent", func(t *testing.T) {
		infiniBand(t).run(wrapper + ranksInPod + "UCX_TLS=rc,ud,self" + idleRing).exits(91)
	})
	t.Run("the whole launch, on verbs", func(t *testing.T) {
		infiniBand(t).run(wrapper+allInPod+" --mca btl openib,self,vader"+allowOpenIB+longJob).exits(0).never("messages (uid").
			record().is("verbs", 2, 2).movedOverVerbs(48, 0.1)
	})
	t.Run("the whole launch, on TCP", func(t *testing.T) {
		infiniBand(t).run(wrapper+allInPod+longJob).exits(90).record().is("ipoib", 2, 2)
	})
}

// The daemon holds a protection domain and a queue pair while it waits for a client, as ibacm does.
func TestInfiniBandBesideADaemonThatHidepidHides(t *testing.T) {
	onlyInTestAll(t)
	g := infiniBand(t)
	g.changeBoth(`setsid ibv_rc_pingpong --port 7050 >/dev/null 2>&1 </dev/null & echo $! >/run/daemon
		until rdma resource show pd | grep -q ibv_rc_pingpong; do sleep 0.2; done; mount -o remount,hidepid=2 /proc`,
		"mount -o remount,hidepid=0 /proc; kill $(cat /run/daemon)")
	g.run("test -e /proc/$(cat /run/daemon)").exits(1)
	g.run("ibwrap --require verbs "+guestOpenIB+eightMiB("")).exits(0).never("--exclusive").
		record().is("verbs", 2, 2).hasVerbsBasis("shared")
	g.run("ibwrap --require verbs " + guestIPoIB + eightMiB("")).exits(90).says("over IPoIB instead of verbs")
	g.run("ibwrap --require verbs " + guestOpenIB + none(neighbourOnVerbs)).exits(91)
}
