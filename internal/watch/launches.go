package watch

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"ibwrap/internal/fleet"
	"ibwrap/internal/hostlist"
	"ibwrap/launcher"
	"ibwrap/report"
	"ibwrap/report/verdict"
)

// settleDelay is how long after a launch's end every node has told of it.
const settleDelay = 10 * time.Second

// judgedLaunch is what is kept of a launch.
type judgedLaunch struct {
	report.Launch
	began time.Time
	// missed are its hosts where it ran, or may have run, before their agents did.
	missed []string
	// lostNodes means that it ran in an allocation that was never found.
	lostNodes bool
}

func (j *judgedLaunch) sortNodes() {
	slices.SortFunc(j.Nodes, hostlist.Compare)
	j.Nodes = slices.Compact(j.Nodes)
}

// launchLog holds the launches that are over, and have been judged.
type launchLog struct{ judged []judgedLaunch }

// add keeps a launch. Past half of what a record can hold, it keeps only those that
// would change the result; the job's totals have the bytes of the rest.
func (log *launchLog) add(l judgedLaunch) {
	const listed, kept = hostlist.MaxHosts / 2, hostlist.MaxHosts * 9 / 10
	matters := l.Fallback || len(l.missed) > 0 || l.lostNodes
	if count := len(log.judged); count < listed || matters && count < kept {
		log.judged = append(log.judged, l)
	}
}

func programOf(plan *launcher.Plan) string {
	if len(plan.Programs) == 0 {
		return ""
	}
	return filepath.Base(plan.Programs[0])
}

// settle judges the launches that are over, and frees their samples.
func (o *Observation) settle(samples []fleet.Sample) {
	if !o.launchers.isScript {
		return
	}
	isSettled := func(ended time.Time) bool { return !ended.IsZero() && time.Since(ended) > settleDelay }
	launches := groupStints(samples)
	matchLaunchers(launches, o.launchers.found)
	inUse := map[*foundLauncher]bool{}
	for _, l := range launches {
		if !isSettled(l.ended) {
			inUse[l.launcher] = true
			continue
		}
		o.launches.add(o.judge(l))
		o.fleet.Forget(l.stints)
		if l.launcher != nil {
			l.launcher.matched = true
		}
	}
	o.launchers.found = slices.DeleteFunc(o.launchers.found, func(l *foundLauncher) bool {
		done := isSettled(l.ended) && !inUse[l]
		if done && !l.matched {
			o.launches.add(unseenLaunch(l))
		}
		return done
	})
}

// allLaunches returns the job's launches so far, in order of their start. A job of one
// launch is that launch, so its samples are not judged a second time.
func (o *Observation) allLaunches(samples []fleet.Sample) []judgedLaunch {
	launches := groupStints(samples)
	matchLaunchers(launches, o.launchers.found)
	all := slices.Clone(o.launches.judged)
	for _, l := range o.launchers.found {
		if !l.matched && !slices.ContainsFunc(launches, func(other *launch) bool { return other.launcher == l }) {
			all = append(all, unseenLaunch(l))
		}
	}
	if len(all) == 0 && len(launches) == 1 {
		return []judgedLaunch{launches[0].outline()}
	}
	for _, l := range launches {
		all = append(all, o.judge(l))
	}
	slices.SortStableFunc(all, func(a, b judgedLaunch) int { return a.began.Compare(b.began) })
	return all
}

// outline returns a launch without its verdict.
func (l *launch) outline() judgedLaunch {
	j := judgedLaunch{began: l.began}
	j.Program = l.stints[0].Program
	for _, stint := range l.stints {
		j.Nodes = append(j.Nodes, hostlist.WithoutRepeatMark(stint.Host))
	}
	j.sortNodes()
	// A wrapper script's name says less than that of the program with MPI in it.
	if l.launcher != nil && (l.stints[0].Software == nil || l.stints[0].Software.Stack == "") {
		j.Program = programOf(l.launcher.plan)
	}
	return j
}

func (o *Observation) judge(l *launch) judgedLaunch {
	plan := launcher.NewPlan(nil)
	job := report.Job{Launcher: l.stints[0].Family}
	if l.launcher != nil {
		plan = l.launcher.plan
		job.Launcher = string(plan.Family)
	}
	nodes := make([]report.Node, len(l.stints))
	named := map[string]bool{}
	for i, stint := range l.stints {
		// A node that the job came back to is still one node of this launch.
		host := hostlist.WithoutRepeatMark(stint.Host)
		if named[host] {
			host = stint.Host
		}
		named[host] = true
		nodes[i] = report.Node{Host: host, Before: stint.Before, After: stint.After, Ranks: stint.Ranks(), Software: stint.Software}
	}
	slices.SortStableFunc(nodes, func(a, b report.Node) int { return hostlist.Compare(a.Host, b.Host) })
	o.traceOrigins(nodes, plan)
	record := report.New(nodes, o.extent(nodes), job, o.options.Profile)

	j := l.outline()
	j.Launch = record.AsLaunch(cmp.Or(j.Program, "?"), j.Nodes)
	if l.launcher != nil && record.Extent == verdict.Short {
		j.missed = l.launcher.unready
		j.Nodes = append(j.Nodes, j.missed...)
		// An allocation's nodes need not all be this launch's.
		if len(plan.Allocations) == 0 && len(plan.Hosts) > len(l.hosts) {
			j.Nodes = hostNames(plan)
		}
		j.sortNodes()
	}
	return j
}

// unseenLaunch is that of a launcher whose ranks no agent saw.
func unseenLaunch(l *foundLauncher) judgedLaunch {
	j := judgedLaunch{began: l.began, missed: l.unready, lostNodes: l.searching}
	j.Program = programOf(l.plan)
	j.Verdict = verdict.Unknown
	j.Nodes = hostNames(l.plan)
	return j
}

func hostNames(plan *launcher.Plan) []string {
	names := make([]string, len(plan.Hosts))
	for i, host := range plan.Hosts {
		names[i] = host.Name
	}
	return names
}
