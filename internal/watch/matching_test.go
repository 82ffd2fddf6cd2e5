package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ibwrap/internal/fleet"
	"ibwrap/launcher"
)

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

func stint(host, key string, from, to int) fleet.Stint {
	return fleet.Stint{Host: host, Key: key, Began: second(from), Ended: second(to)}
}

func TestStintsAreGroupedIntoLaunches(t *testing.T) {
	for name, c := range map[string]struct {
		stints []fleet.Stint
		want   []string
	}{
		"two at once, by their keys": {
			[]fleet.Stint{stint("a", "x", 0, 9), stint("a", "y", 1, 5), stint("b", "x", 2, 9), stint("c", "y", 1, 5)},
			[]string{"a b", "a c"},
		},
		"one key, though a node's ranks came late": {
			[]fleet.Stint{stint("a", "x", 0, 1), stint("b", "x", 5, 6)},
			[]string{"a b"},
		},
		"no keys, in turn on the same nodes": {
			[]fleet.Stint{stint("a", "", 0, 4), stint("a", "", 4, 8), stint("b", "", 1, 4), stint("b", "", 5, 8)},
			[]string{"a b", "a b"},
		},
		"one node could not tell the key": {
			[]fleet.Stint{stint("a", "x", 1, 2), stint("b", "", 0, 2), stint("a", "y", 3, 4), stint("b", "y", 3, 4)},
			[]string{"a b", "a b"},
		},
		"no keys, in turn on other nodes": {
			[]fleet.Stint{stint("a", "", 0, 2), stint("b", "", 3, 4)},
			[]string{"a", "b"},
		},
	} {
		var got []string
		for _, l := range groupStints([]fleet.Sample{{Stints: c.stints}}) {
			got = append(got, strings.Join(l.outline().Nodes, " "))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestEachLaunchGetsItsOwnLauncher(t *testing.T) {
	found := func(program string, from, to int) *foundLauncher {
		return &foundLauncher{plan: &launcher.Plan{Programs: []string{program}}, began: second(from), ended: second(to)}
	}
	ran := func(program string, from int) *launch {
		return &launch{began: second(from), stints: []fleet.Stint{{Program: program}}}
	}
	// Two run side by side, and their ranks start in the other order. The third follows them.
	launchers := []*foundLauncher{found("./solver", 0, 20), found("./mesher", 0, 20), found("./solver", 20, 30)}
	launches := []*launch{ran("mesher", 1), ran("solver", 2), ran("solver", 21), ran("solver", 50)}
	matchLaunchers(launches, launchers)
	for i, want := range []*foundLauncher{launchers[1], launchers[0], launchers[2], nil} {
		if launches[i].launcher != want {
			t.Errorf("launch %d has the launcher %+v, want %+v", i+1, launches[i].launcher, want)
		}
	}
}

func TestLikeLaunchersAreToldApartByTheirPorts(t *testing.T) {
	var launchers []*foundLauncher
	for _, port := range []uint16{4001, 4002} {
		launchers = append(launchers, &foundLauncher{plan: &launcher.Plan{}, began: second(0), ports: []uint16{port}})
	}
	launches := []*launch{
		{began: second(1), stints: []fleet.Stint{{LauncherID: 4002}}},
		{began: second(2), stints: []fleet.Stint{{LauncherID: 4001}}},
	}
	matchLaunchers(launches, launchers)
	if launches[0].launcher != launchers[1] || launches[1].launcher != launchers[0] {
		t.Error("the launches were matched by their order")
	}
}
