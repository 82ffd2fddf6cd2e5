package watch

import (
	"slices"
	"time"

	"ibwrap/internal/fleet"
	"ibwrap/internal/hostlist"
	"ibwrap/launcher"
)

// clockSlack allows for the time that a message, or a look at the launchers, takes.
const clockSlack = time.Second

// launch is the stints of one launcher's ranks.
type launch struct {
	stints []fleet.Stint
	// ended is zero while some stint runs.
	began, ended time.Time
	hosts        map[string]bool
	// launcher is nil if it was not seen.
	launcher *foundLauncher
}

func (l *launch) add(stint fleet.Stint) {
	if len(l.stints) == 0 || stint.Began.Before(l.began) {
		l.began = stint.Began
	}
	if len(l.stints) == 0 || stint.Ended.IsZero() || !l.ended.IsZero() && stint.Ended.After(l.ended) {
		l.ended = stint.Ended
	}
	l.stints = append(l.stints, stint)
	l.hosts[stint.Host] = true
}

// mayHold reports whether a stint without a key ran at the launch's time, on another node.
func (l *launch) mayHold(stint fleet.Stint) bool {
	endsBefore := func(ended, began time.Time) bool { return !ended.IsZero() && ended.Before(began) }
	return !l.hosts[stint.Host] && !endsBefore(l.ended, stint.Began) && !endsBefore(stint.Ended, l.began)
}

// groupStints sorts the nodes' stints into launches, in order of their start.
func groupStints(samples []fleet.Sample) []*launch {
	var launches []*launch
	newLaunch := func() *launch {
		launches = append(launches, &launch{hosts: map[string]bool{}})
		return launches[len(launches)-1]
	}
	byKey := map[string]*launch{}
	var keyless []fleet.Stint
	for _, s := range samples {
		for _, stint := range s.Stints {
			if stint.Key == "" {
				keyless = append(keyless, stint)
				continue
			}
			if byKey[stint.Key] == nil {
				byKey[stint.Key] = newLaunch()
			}
			byKey[stint.Key].add(stint)
		}
	}
	slices.SortStableFunc(keyless, func(a, b fleet.Stint) int { return a.Began.Compare(b.Began) })
	for _, stint := range keyless {
		if i := slices.IndexFunc(launches, func(l *launch) bool { return l.mayHold(stint) }); i >= 0 {
			launches[i].add(stint)
		} else {
			newLaunch().add(stint)
		}
	}
	slices.SortStableFunc(launches, func(a, b *launch) int { return a.began.Compare(b.began) })
	return launches
}

// matchLaunchers gives each launch the launcher that most likely started it, if any did.
func matchLaunchers(launches []*launch, launchers []*foundLauncher) {
	taken := map[*foundLauncher]bool{}
	for _, l := range launches {
		var best []int
		for _, candidate := range launchers {
			startedLater := candidate.began.After(l.began.Add(clockSlack))
			endedEarlier := !candidate.ended.IsZero() && candidate.ended.Before(l.began.Add(-clockSlack))
			if startedLater || endedEarlier {
				continue
			}
			if signs := l.signsOf(candidate, taken[candidate]); slices.Compare(signs, best) > 0 {
				best = signs
				l.launcher = candidate
			}
		}
		taken[l.launcher] = true
	}
}

// signsOf lists, strongest first, the signs that a launcher started the launch: 1 for each that holds.
func (l *launch) signsOf(candidate *foundLauncher, taken bool) []int {
	first := &l.stints[0]
	isItsPort := func(port uint16) bool { return int(port) == first.LauncherID }
	isItsHost := func(host launcher.Host) bool { return hostlist.Same(host.Name, hostlist.WithoutRepeatMark(first.Host)) }
	var signs []int
	for _, holds := range []bool{
		first.LauncherID != 0 && (first.LauncherID == candidate.pid || slices.ContainsFunc(candidate.ports, isItsPort)),
		!taken && !candidate.matched,
		candidate.began.Before(l.began) && (candidate.ended.IsZero() || candidate.ended.After(l.began)),
		slices.ContainsFunc(candidate.plan.Hosts, isItsHost),
		programOf(candidate.plan) == first.Program,
	} {
		sign := 0
		if holds {
			sign = 1
		}
		signs = append(signs, sign)
	}
	return signs
}
