package report

import (
	"strings"
	"testing"

	"ibwrap/internal/node/faketree"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

func TestNoDoubtIsRaisedAboutZeroBytes(t *testing.T) {
	node := measure(t, 4, nil, all(port("mlx4_0", 1020*mB, 1020*mB), move("ib0", faketree.Both(gB, 2044))))
	others := []sampler.SocketTotal{{Interface: "ib0", Sent: 970 * mB, Received: 970 * mB}}
	node.Ranks = &sampler.Ranks{
		Seen: 1, Rest: &sampler.OtherSockets{Others: others}, Adapters: []sampler.AdapterUse{{Device: "mlx4_0", JobHeld: true}},
	}
	r := judge(node, node)
	if r.Verdict != verdict.Unknown || !strings.HasPrefix(r.Findings[0].Message, "the job may have used verbs, or sent nothing: ") {
		t.Errorf("got:\n%s", text(t, r, Style{}))
	}
}

func TestOtherUsersOfAnAdapterAreNamed(t *testing.T) {
	for want, use := range map[string]sampler.AdapterUse{
		"NFS and the kernel's ib_iser used mlx4_0 too":               {Modules: []string{"rpcrdma", "ib_iser"}, Uncounted: true},
		"mlx4_0 has an IPoIB interface in another network namespace": {HiddenIPoIB: true},
	} {
		node := measure(t, 4, nil, onVerbs)
		use.Device = "mlx4_0"
		use.JobHeld = true
		node.Ranks = &sampler.Ranks{Seen: 1, Rest: &sampler.OtherSockets{}, Adapters: []sampler.AdapterUse{use}}
		if out := text(t, judge(node, node), Style{Verbose: true}); !strings.Contains(out, want) {
			t.Errorf("want %q, got:\n%s", want, out)
		}
	}
}
