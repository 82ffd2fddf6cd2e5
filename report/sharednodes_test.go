package report

import (
	"strings"
	"testing"

	"ibwrap/profiles"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

func TestWhatRootSawOnASharedNode(t *testing.T) {
	neighboursTCP := &sampler.OtherSockets{Others: bothWays(400 * mB)}
	held := []sampler.AdapterUse{{Device: "mlx4_0", JobHeld: true}}
	for _, c := range []struct {
		name  string
		job   step
		ranks sampler.Ranks
		want  verdict.Verdict
	}{
		{"root saw no rank", onEthernet, sampler.Ranks{ByRoot: true, Rest: neighboursTCP}, verdict.Idle},
		{"a user saw no rank", onEthernet, sampler.Ranks{Rest: neighboursTCP}, verdict.Unknown},
		{"no owner was found", onEthernet, sampler.Ranks{ByRoot: true, Rest: &sampler.OtherSockets{Unowned: bothWays(400 * mB)}}, verdict.Unknown},
		{"only the job held the adapter", onVerbs, sampler.Ranks{ByRoot: true, Seen: 1, Rest: &sampler.OtherSockets{}, Adapters: held}, verdict.Verbs},
		{"the kernel names no holders", onVerbs, sampler.Ranks{ByRoot: true, Seen: 1, Rest: &sampler.OtherSockets{}}, verdict.Unknown},
		{"no rank, and busy ports", onVerbs, sampler.Ranks{ByRoot: true, NoDeviceOpen: true, Rest: &sampler.OtherSockets{}}, verdict.Unknown},
	} {
		node := measure(t, 60, nil, c.job)
		node.Shared = true
		node.Ranks = &c.ranks
		if r := judge(node, node); r.Verdict != c.want {
			t.Errorf("%s: want %s, got:\n%s", c.name, c.want, text(t, r, Style{}))
		}
	}
}

func TestHooksThatSawNoProcessDoNotSpeakOfMPI(t *testing.T) {
	node := measure(t, 60, nil, onEthernet)
	headline := judgeWith(profiles.Default(), Job{SlurmID: "7"}, node, node).Headline()
	if !strings.Contains(headline, "sent traffic over Ethernet") {
		t.Errorf("the headline is %q", headline)
	}
}
