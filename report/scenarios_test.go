package report

import (
	"fmt"
	"strings"
	"testing"

	"ibwrap/internal/faketree"
	"ibwrap/profiles"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

type step = func(*faketree.Tree)

var (
	mlx4      = faketree.PortDir("mlx4_0")
	lustre    = write("proc", "mounts=10.1.0.1@o2ib:/fs /lustre lustre rw 0 0")
	stuck     = write(mlx4, "counters/port_xmit_data=4294967295", "counters/port_rcv_data=4294967295")
	ipTotals  = func(tree *faketree.Tree) { tree.IP(0, 0) }
	switchdev = func(tree *faketree.Tree) {
		tree.Ethernet("p0", "phys_switch_id=aa", "phys_port_name=p0", "speed=100000")
		tree.Port("mlx5_0", "mlx5_core", "Ethernet", "gid_attrs/ndevs/0=p0")
		tree.PortBytes("mlx5_0", 0, 0)
		tree.IP(0, 0)
	}
)

func nfs(transport string, read, written uint64) step {
	return write("proc/self", fmt.Sprintf("mountstats=device nas:/x mounted on /x with fstype nfs\n\tbytes: 0 0 0 0 %d %d 0 0\n\txprt: %s 0", read, written, transport))
}

func port(device string, sent, received uint64) step {
	return func(tree *faketree.Tree) { tree.PortBytes(device, sent, received) }
}

func move(name string, traffic faketree.Traffic) step {
	return func(tree *faketree.Tree) { tree.Move(name, traffic) }
}

func totalIP(bytes uint64) step { return func(tree *faketree.Tree) { tree.IP(bytes, bytes) } }

// Each runs on two like nodes, from the sysfs tree to the findings.
func TestScenarios(t *testing.T) {
	for _, c := range []struct {
		name         string
		prepare, job step
		want         verdict.Verdict
		findings     string
	}{
		{"openib", nil, onVerbs, verdict.Verbs, ""},
		{
			"tcp striped over ib0 and em1", nil,
			all(move("ib0", faketree.Both(130*mB, 2044)), port("mlx4_0", 133*mB, 133*mB), move("em1", faketree.Both(200*mB, 1500))),
			verdict.Mixed, "tcp-striped cause-unknown",
		},
		{"tcp on ib0", nil, onIPoIB, verdict.IPoIB, "cause-unknown"},
		{"tcp on ib0 in tiny packets", nil, all(move("ib0", faketree.Both(140*mB, 57)), port("mlx4_0", 236*mB, 236*mB)), verdict.IPoIB, "cause-unknown"},
		{
			"tcp on ib0 in connected mode", write("sys/class/net/ib0", "mode=connected"),
			all(move("ib0", faketree.Both(1400*mB, 65520)), port("mlx4_0", 1470*mB, 1470*mB)), verdict.IPoIB, "cause-unknown",
		},
		{"IPoIB that the port does not count", nil, move("ib0", faketree.Both(gB, 2044)), verdict.IPoIB, "cause-unknown"},
		{"nothing", nil, move("em1", faketree.Both(200*kB, 100)), verdict.Idle, ""},
		{"4 GB on gigabit beside 100 GB on FDR", nil, all(port("mlx4_0", 100*gB, 100*gB), move("em1", faketree.Both(4*gB, 1500))), verdict.Mixed, "cause-unknown"},
		{"management traffic beside verbs", nil, all(port("mlx4_0", 100*gB, 100*gB), move("em1", faketree.Both(20*mB, 1500))), verdict.Verbs, ""},

		{"a checkpoint to NFS", nil, all(onVerbs, move("em1", faketree.Traffic{Sent: 20 * gB, Received: 300 * mB})), verdict.Verbs, ""},
		{
			"reading and writing NFS", nfs("tcp", 0, 0),
			all(onVerbs, nfs("tcp", 10*gB, 10*gB), move("em1", faketree.Both(10_700*mB, 1000))), verdict.Verbs, "",
		},
		{"a fallback beside NFS", nfs("tcp", 0, 0), all(nfs("tcp", 10*gB, 0), move("em1", faketree.Traffic{Sent: gB, Received: 11 * gB})), verdict.Ethernet, "cause-unknown"},
		{"a fallback while reading Lustre", lustre, all(onEthernet, port("mlx4_0", 25*mB, 50*gB)), verdict.Ethernet, "cause-unknown rdma-storage"},
		{"a small fallback beside busy Lustre", lustre, all(move("em1", faketree.Both(20*mB, 1500)), port("mlx4_0", 90*gB, 90*gB)), verdict.Mixed, "cause-unknown rdma-storage"},
		{"only reading Lustre", lustre, port("mlx4_0", 25*mB, 50*gB), verdict.Idle, "rdma-storage one-sided"},
		{"only NFS over RDMA", nfs("rdma", 0, 0), all(nfs("rdma", 9*gB, 9*gB), port("mlx4_0", 9200*mB, 9200*mB)), verdict.Idle, "rdma-storage"},

		{"stuck before the job", stuck, all(), verdict.Unknown, "counter-saturated"},
		{"stuck after gigabytes", nil, stuck, verdict.Verbs, "counter-saturated"},
		{"stuck, and sockets settle it", stuck, onEthernet, verdict.Ethernet, "cause-unknown counter-saturated"},
		{"reset", port("mlx4_0", 90*gB, 90*gB), onVerbs, verdict.Unknown, "counter-reset"},
		{"no PMA", nil, write(mlx4, "counters/port_rcv_data=N/A (no PMA)"), verdict.Unknown, "counters-unreadable"},
		{"rebooted", write("proc/sys/kernel/random", "boot_id=a"), all(onVerbs, write("proc/sys/kernel/random", "boot_id=b")), verdict.Unknown, "counter-reset"},
		{"IPoIB that counts nothing", ipTotals, all(port("mlx4_0", gB, gB), totalIP(gB)), verdict.Unknown, "counters-unreadable"},
		{"IPoIB in another namespace", write("sys/class/net/ib1", "type=32"), onVerbs, verdict.Unknown, "counters-unreadable"},
		{"no interface statistics", nil, all(onVerbs, write("proc/net", "dev=")), verdict.Unknown, "counters-unreadable"},
		{"IPoIB vanished", nil, all(onVerbs, func(tree *faketree.Tree) { tree.Unplug("ib0") }), verdict.Unknown, "counters-unreadable"},
		{"IPoIB vanished, having moved no IP", ipTotals, all(onVerbs, func(tree *faketree.Tree) { tree.Unplug("ib0") }), verdict.Verbs, ""},
		{
			"a partition appeared", nil,
			all(func(tree *faketree.Tree) { tree.Netdev("ib0.8001", "32", "parent=ib0") }, move("ib0.8001", faketree.Both(gB, 2044)), port("mlx4_0", gB, gB)),
			verdict.IPoIB, "cause-unknown",
		},

		{"RoCE in legacy mode", switchdev, all(port("mlx5_0", 22*gB, 22*gB), move("p0", faketree.Both(mB, 100)), totalIP(mB)), verdict.Verbs, ""},
		{"RoCE on a switchdev uplink", switchdev, all(port("mlx5_0", 22*gB, 22*gB), move("p0", faketree.Both(22_100*mB, 4000))), verdict.Verbs, ""},
		{"as much TCP as RoCE", switchdev, all(port("mlx5_0", 9*gB, 9*gB), move("p0", faketree.Both(9*gB, 1500)), totalIP(9*gB)), verdict.Mixed, "cause-unknown"},

		{"errors rose", write(mlx4, "counters/symbol_error=1"), all(onVerbs, write(mlx4, "counters/symbol_error=9")), verdict.Verbs, "link-errors"},
		{"old errors", write(mlx4, "counters/symbol_error=9"), onVerbs, verdict.Verbs, ""},
		{"a flap", write(mlx4, "counters/link_downed=0"), all(onVerbs, write(mlx4, "counters/link_downed=1")), verdict.Verbs, "link-errors"},
		{"an uncabled second port", write(mlx4+"/../2", "state=1: DOWN", "phys_state=2: Polling", "rate=10 Gb/sec (4X)"), onVerbs, verdict.Verbs, ""},
		{"an unused rail", func(tree *faketree.Tree) { tree.InfiniBand("mlx4_1", "ib1", "datagram") }, onVerbs, verdict.Verbs, "rail-unused"},
		{"no subnet manager", write(mlx4, "state=2: INIT"), onEthernet, verdict.Ethernet, "port-down"},
		{"no device", func(tree *faketree.Tree) { tree.Remove("sys/class/infiniband") }, onEthernet, verdict.Ethernet, "no-rdma-device"},
		{"no device node", func(tree *faketree.Tree) { tree.Remove("dev") }, onEthernet, verdict.Ethernet, "device-not-accessible"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := judge(repeat(measure(t, 4, c.prepare, c.job), 2)...)
			fallback := c.want == verdict.IPoIB || c.want == verdict.Ethernet || c.want == verdict.Mixed
			if r.Verdict != c.want || r.Fallback != fallback || findingIDs(r.Findings) != c.findings {
				t.Errorf("want %s with %q, got:\n%s", c.want, c.findings, text(t, r, Style{Verbose: true}))
			}
			want := Unproved
			if fallback {
				want = Violated
			} else if c.want == verdict.Verbs {
				want = Met
			}
			if got := r.Require(profiles.Verbs); got != want {
				t.Errorf("--require verbs gives %d, want %d", got, want)
			}
			if c.want == verdict.Unknown && r.Bytes.Verbs.Known {
				t.Errorf("unknown verbs bytes are given as %d", r.Bytes.Verbs.Value)
			}
		})
	}
}

func TestBytesCountOnce(t *testing.T) {
	sender := measure(t, 4, nil, move("em1", faketree.Traffic{Sent: 500 * mB, Received: 2 * mB}))
	receiver := measure(t, 4, nil, move("em1", faketree.Traffic{Sent: 2 * mB, Received: 500 * mB}))
	if got := judge(sender, receiver).Bytes.Ethernet; got != sampler.Known[sampler.Bytes](500*mB) {
		t.Errorf("one way: got %+v", got)
	}
	if got := judge(repeat(measure(t, 4, nil, onVerbs), 3)...).Bytes.Verbs; got != sampler.Known[sampler.Bytes](18*gB) {
		t.Errorf("a ring: got %+v", got)
	}
}

func TestOneNodeInAHundredIsNamed(t *testing.T) {
	// Each peer's share is below its own noise floor.
	nodes := repeat(measure(t, 600, nil, all(port("mlx4_0", 99*gB, 99*gB), move("em1", faketree.Both(10*mB, 1500)))), 100)
	nodes[41] = measure(t, 600, nil, move("em1", faketree.Both(990*mB, 1500)))
	r := judge(nodes...)
	if out := text(t, r, Style{}); r.Verdict != verdict.Mixed || !strings.Contains(out, "1 of 100 nodes") || !strings.Contains(out, "n42 ") {
		t.Errorf("got:\n%s", out)
	}
}

func TestOneNodesOwnBusinessIsNoFallback(t *testing.T) {
	nodes := repeat(measure(t, 600, nil, all(onVerbs, move("em1", faketree.Traffic{Sent: 50 * kB, Received: 45 * mB}))), 50)
	for _, traffic := range []faketree.Traffic{{Sent: 2 * gB, Received: 50 * mB}, faketree.Both(2*gB, 1500)} {
		nodes[0] = measure(t, 600, nil, all(onVerbs, move("em1", traffic)))
		if r := judge(nodes...); r.Verdict != verdict.Verbs {
			t.Errorf("%+v on one node, beside broadcast noise:\n%s", traffic, text(t, r, Style{}))
		}
	}
}

func TestMissingNodes(t *testing.T) {
	absent := Node{Missing: "no answer"}
	r := judge(measure(t, 4, nil, onVerbs), measure(t, 4, nil, onVerbs), absent)
	if r.Verdict != verdict.Unknown || r.Require(profiles.Verbs) != Unproved || r.Coverage != (Coverage{2, 3}) || r.Bytes.Verbs.Known {
		t.Errorf("verbs with a node missing: %+v", r.Outcome)
	}
	if r := judge(measure(t, 4, nil, onIPoIB), absent); r.Require(profiles.Verbs) != Violated {
		t.Errorf("a fallback with a node missing: %+v", r.Outcome)
	}
}

func TestOneNodeWithOpaqueStorageProvesNothing(t *testing.T) {
	if r := judge(measure(t, 4, lustre, onVerbs)); r.Verdict != verdict.Unknown {
		t.Errorf("got %s", r.Verdict)
	}
	if r := judge(measure(t, 4, nil, onVerbs)); r.Verdict != verdict.Verbs || findingIDs(r.Findings) != "single-node" {
		t.Errorf("without storage: %s, %s", r.Verdict, findingIDs(r.Findings))
	}
}

func TestLinksAreComparedAcrossNodes(t *testing.T) {
	nodes := repeat(measure(t, 4, nil, onVerbs), 4)
	nodes[1] = measure(t, 4, write(mlx4, "rate=14 Gb/sec (1X FDR)"), onVerbs)
	nodes[2] = measure(t, 4, write("sys/class/net/ib0", "mode=connected", "mtu=65520"), onVerbs)
	r := judge(nodes...)
	if got := fmt.Sprint(findingIDs(r.Findings), r.Findings[0].Nodes, r.Findings[1].Nodes); got != "link-slow ipoib-mismatch[n2] [n3]" {
		t.Errorf("got %s", got)
	}
	profile := profiles.Default()
	profile.LinkRate = 100
	if r := judgeWith(profile, Job{}, nodes[0], nodes[3]); findingIDs(r.Findings) != "link-slow" {
		t.Errorf("against the profile: %+v", r.Findings)
	}
}

func TestProfileRoles(t *testing.T) {
	nodes := repeat(measure(t, 4, nil, all(onIPoIB, onEthernet)), 2)
	for _, c := range []struct {
		roles profiles.Interfaces
		want  verdict.Verdict
	}{
		{profiles.Interfaces{Ignore: []string{"em*"}}, verdict.IPoIB},
		{profiles.Interfaces{IPoIB: []string{"em1"}}, verdict.IPoIB},
		{profiles.Interfaces{Ethernet: []string{"ib0"}}, verdict.Ethernet},
		// An ignored IPoIB interface must not turn its bytes into verbs.
		{profiles.Interfaces{Ignore: []string{"*"}}, verdict.Idle},
	} {
		profile := profiles.Default()
		profile.Interfaces = c.roles
		if r := judgeWith(profile, Job{}, nodes...); r.Verdict != c.want {
			t.Errorf("%+v: got %s, want %s", c.roles, r.Verdict, c.want)
		}
	}
}

func TestTheJobsOwnSockets(t *testing.T) {
	own := func(bytes sampler.Bytes) []sampler.SocketTotal {
		return []sampler.SocketTotal{{Interface: "em1", Sent: bytes, Received: bytes}}
	}
	both, dwarfed := all(onVerbs, onEthernet), all(port("mlx4_0", 9000*gB, 9000*gB), move("em1", faketree.Both(30*mB, 1500)))
	for _, c := range []struct {
		name     string
		job      step
		ranks    sampler.Ranks
		allowTCP float64
		want     verdict.Verdict
	}{
		{"a neighbour's traffic", both, sampler.Ranks{Seen: 1}, 0, verdict.Verbs},
		{"an object store", both, sampler.Ranks{Seen: 1, Outside: 800 * mB}, 0, verdict.Verbs},
		{"connection set-up", onVerbs, sampler.Ranks{Seen: 1, Sockets: own(9 * kB)}, 0, verdict.Verbs},
		{"less than the node-wide floor", all(), sampler.Ranks{Seen: 1, Sockets: own(500 * kB)}, 0, verdict.Ethernet},
		{"dwarfed by RDMA", dwarfed, sampler.Ranks{Seen: 1, Sockets: own(30 * mB)}, 0, verdict.Mixed},
		{"allowed by the profile", dwarfed, sampler.Ranks{Seen: 1, Sockets: own(30 * mB)}, 0.1, verdict.Verbs},
		{"more than the profile allows", onEthernet, sampler.Ranks{Seen: 1, Sockets: own(400 * mB)}, 0.1, verdict.Ethernet},
		{"no device open", onVerbs, sampler.Ranks{Seen: 1, NoDeviceOpen: true}, 0, verdict.Unknown},
		// Partial attribution never turns a fallback into a pass.
		{"no rank seen", both, sampler.Ranks{}, 0, verdict.Mixed},
		{"a rank not seen", both, sampler.Ranks{Seen: 1, Local: 2}, 0, verdict.Mixed},
		{"an old kernel", both, sampler.Ranks{Seen: 1, Gap: "old"}, 0, verdict.Mixed},
		{"sockets of no known owner", both, sampler.Ranks{Seen: 1, Unowned: 800 * mB}, 0, verdict.Mixed},
		{"own TCP seen despite a gap", dwarfed, sampler.Ranks{Seen: 1, Gap: "udp", Sockets: own(30 * mB)}, 0, verdict.Mixed},
	} {
		node := measure(t, 4, nil, c.job)
		node.Ranks = &c.ranks
		profile := profiles.Default()
		profile.AllowTCP = c.allowTCP
		if r := judgeWith(profile, Job{}, node, node); r.Verdict != c.want {
			t.Errorf("%s: want %s, got:\n%s", c.name, c.want, text(t, r, Style{}))
		}
	}
}

func TestUnusedAndSharedNodesAreNotBlamed(t *testing.T) {
	working, busy := measure(t, 4, nil, onVerbs), measure(t, 4, nil, onEthernet)
	working.Ranks, busy.Ranks = &sampler.Ranks{Seen: 1, Local: 1, World: 2}, &sampler.Ranks{}
	if r := judge(working, working, busy, busy); r.Verdict != verdict.Verbs || r.Bytes.Ethernet.Value != 0 {
		t.Errorf("unused:\n%s", text(t, r, Style{}))
	}
	busy.Ranks, busy.Shared = nil, true
	if r := judge(busy, busy); r.Verdict != verdict.Unknown || r.Fallback || findingIDs(r.Findings) != "node-shared" {
		t.Errorf("shared:\n%s", text(t, r, Style{}))
	}
}
