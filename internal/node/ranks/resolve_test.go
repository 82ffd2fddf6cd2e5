package ranks

import (
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ibwrap/internal/model/traffic"
	"ibwrap/internal/node/rdma"
	"ibwrap/sampler"
)

func endpoint(text string) []netip.AddrPort { return []netip.AddrPort{netip.MustParseAddrPort(text)} }

// talking returns an account that sent 100 bytes to otherNode.
func talking(id traffic.Owner, traits Traits) Account {
	return Account{Owner: id, Traits: traits, Peers: []Peer{{otherNode, sent(100)[0]}}}
}

func TestWhoseALaunchWithoutTheMarkerIs(t *testing.T) {
	clues := Clues{Launchers: func() []netip.AddrPort { return endpoint("192.0.2.9:4000") }, SlurmJobs: []string{"7"}}
	// On the other node are one of the job's ranks, and a daemon of the job's that listens on 4001.
	other := Node{Addresses: []netip.Addr{otherNode}, Activity: &Activity{Accounts: []Account{
		{Owner: traffic.Job, Traits: Traits{Seen: 1}},
		{Owner: traffic.Unmarked, Traits: Traits{Dials: endpoint("192.0.2.9:4000"), Listens: []uint16{4001}}},
	}}}
	for name, c := range map[string]struct {
		traits Traits
		want   string
	}{
		"connected to the launcher":       {Traits{Dials: endpoint("192.0.2.9:4000")}, "job"},
		"connected to one of its daemons": {Traits{Dials: endpoint("192.0.2.2:4001")}, "job"},
		"under an ibwrap inside the job":  {Traits{Dials: endpoint("192.0.2.9:4000"), Foreign: true}, "job"},
		"beside a marked rank":            {Traits{Marked: true}, "job"},
		"a hidden step of the allocation": {Traits{SlurmJob: "7"}, "job"},
		"a hidden step of another job":    {Traits{SlurmJob: "8"}, "strays"},
		"connected to another launcher":   {Traits{Dials: endpoint("192.0.2.9:4002")}, "strays"},
		"that port of another host":       {Traits{Dials: endpoint("192.0.2.8:4000")}, "strays"},
		"another ibwrap's job":            {Traits{Dials: endpoint("192.0.2.9:4002"), Foreign: true}, "others"},
	} {
		here := Node{Addresses: []netip.Addr{thisNode}, Activity: &Activity{Accounts: []Account{talking(traffic.Unmarked, c.traits)}}}
		ranks := resolveFirst([]Node{here, other}, clues)
		got := map[string]int{"job": len(ranks.Sockets), "strays": len(ranks.Rest.Strays), "others": len(ranks.Rest.Others)}
		if got[c.want] != 1 {
			t.Errorf("%s: got %v, want it among the %s", name, got, c.want)
		}
	}
}

func TestBystandersMayBeTheJobOnlyIfNoRankWasSeen(t *testing.T) {
	script := rdma.Holding{Owner: traffic.Bystanders, Holder: sampler.Holder{Name: "ib_write_bw", PID: 9}}
	here := Node{Activity: &Activity{
		HasDevice: true,
		Accounts:  []Account{talking(traffic.Bystanders, Traits{})},
		Adapters:  []rdma.Use{{Device: "mlx5_0", Holdings: []rdma.Holding{script}}},
	}}
	other := Node{Addresses: []netip.Addr{otherNode}, Activity: &Activity{}}
	want := &sampler.Ranks{
		Unowned:  100,
		Rest:     &sampler.OtherSockets{Unowned: sent(100)},
		Adapters: []sampler.AdapterUse{{Device: "mlx5_0", JobHeld: true}},
	}
	if diff := cmp.Diff(want, resolveFirst([]Node{here, other}, Clues{})); diff != "" {
		t.Errorf("with no rank (-want +got):\n%s", diff)
	}

	other.Activity.Accounts = []Account{{Owner: traffic.Job, Traits: Traits{Seen: 1}}}
	want = &sampler.Ranks{
		NoDeviceOpen: true,
		Rest:         &sampler.OtherSockets{Others: sent(100)},
		Adapters:     []sampler.AdapterUse{{Device: "mlx5_0", Others: []sampler.Holder{script.Holder}}},
	}
	if diff := cmp.Diff(want, resolveFirst([]Node{here, other}, Clues{})); diff != "" {
		t.Errorf("with a rank on another node (-want +got):\n%s", diff)
	}
}

func TestALaunchThatSpansNodesSpeaksForTheJob(t *testing.T) {
	local, spanning := Layout{World: 64, Local: 64}, Layout{World: 2, Local: 1}
	if widest(local, spanning) != spanning || widest(spanning, local) != spanning {
		t.Error("a large launch on one node hid a small one on two")
	}
}

func resolveFirst(nodes []Node, clues Clues) *sampler.Ranks {
	return NewResolver(nodes, clues).Resolve(nodes[0].Activity)
}
