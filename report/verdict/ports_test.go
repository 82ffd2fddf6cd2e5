package verdict

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ibwrap/internal/model/reason"
	"ibwrap/profiles"
	"ibwrap/sampler"
)

// The counter ends higher than it began, so only the sampler's count of resets shows the loss.
func TestAResetThatWasOutgrownIsReported(t *testing.T) {
	snapshot := func(second int64, bytes sampler.Bytes, resets int) *sampler.Snapshot {
		flow := sampler.Flow{Bytes: sampler.Known(bytes)}
		return &sampler.Snapshot{
			Time:       time.Unix(second, 0),
			Interfaces: []sampler.Interface{{Name: "lo", Kind: sampler.KindLoopback, Repeats: true}},
			Ports: []sampler.Port{{
				Device:   "mlx5_0",
				Number:   1,
				Overlap:  sampler.OverlapNone,
				Counters: sampler.Counters{Sent: flow, Received: flow},
				Resets:   resets,
			}},
		}
	}
	usage := Measure(snapshot(0, 1<<30, 0), snapshot(10, 2<<30, 1), nil, profiles.Default())
	want := []Problem{{Kind: Reset, Code: reason.PortReset, Detail: "mlx5_0:1: the counters were reset during the job"}}
	if diff := cmp.Diff(want, usage.Problems); diff != "" {
		t.Errorf("problems (-want +got):\n%s", diff)
	}
	if !usage.NodeWide.Verbs.Incomplete {
		t.Error("the verbs bytes are given as complete, want a lower bound")
	}
}
