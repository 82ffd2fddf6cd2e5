package agent

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"ibwrap/internal/ranks"
	"ibwrap/launcher"
)

func TestOnlyALastSampleAfterTheJobIsFinal(t *testing.T) {
	f := NewFleet(launcher.NewPlan(nil), time.Second)
	g := f.addGroup(nil)
	early, killed, whole := stream(t, "early"), stream(t, "killed"), stream(t, "whole")
	beforeLast := func(text string) int { return strings.Index(text, ".3.0.") - 17 }
	f.listen(g, strings.NewReader(early+killed[:beforeLast(killed)]+whole[:beforeLast(whole)]+stream(t, "whole")))
	f.Seal()
	f.stopped = time.Now()
	f.listen(g, strings.NewReader(stream(t, "late")))
	// A new decoder has no dictionary, so the last sample is handed over directly.
	for agent, n := range f.byAgent {
		if n.hello.Name == "whole" {
			f.receive(g, agent, &message{Last: true, Snapshot: n.latest})
		}
	}
	samples, _ := f.Samples(0)
	final := map[string]bool{}
	for _, s := range samples {
		final[s.Host] = s.Final
	}
	if len(samples) != 3 || !reflect.DeepEqual(final, map[string]bool{"early": false, "killed": false, "whole": true}) {
		t.Errorf("got %v", final)
	}
}

func TestConfigSurvivesItsArguments(t *testing.T) {
	want := config{
		identity: ranks.Identity{Token: "t", OuterStep: "5.0"}, interval: time.Minute,
		program: "/a b/-c", settings: []string{"UCX_TLS=^tcp", "A=-b=c"}, stdin: true,
	}
	if got, err := parseConfig(want.args()[1:]); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestSteadyPollsCostUnderOnePercent(t *testing.T) {
	for _, cost := range []time.Duration{time.Millisecond, 50 * time.Millisecond, time.Second} {
		if wait := nextPoll(time.Hour, 0, cost); cost*100 > wait {
			t.Errorf("a poll of %s is repeated after %s", cost, wait)
		}
	}
}
