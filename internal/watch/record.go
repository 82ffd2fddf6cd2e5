package watch

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ibwrap/internal/agent"
	"ibwrap/internal/software"
	"ibwrap/internal/stacks"
	"ibwrap/launcher"
	"ibwrap/report"
	"ibwrap/report/verdict"
)

// releaseGrace is how long before srun exits its own allocation may be released,
// which ends the agents in it.
const releaseGrace = 10 * time.Second

// record builds the record. status is nil while the job is still running.
func (r *run) record(status *launcher.Status) *report.Record {
	plan := r.plan()
	job := describeJob(plan, r.Argv)
	job.LauncherVersion, job.Aborted = plan.Version(), r.aborted
	switch {
	case status == nil:
	case status.Signal != 0:
		job.Signal = cmp.Or(unix.SignalName(status.Signal), status.Signal.String())
	default:
		job.ExitCode = &status.Code
	}
	// A time limit ends the agents with the job, and their latest samples must do.
	if r.terminated {
		samples, _ := r.fleet.Samples(0)
		job.CutShort = status == nil || slices.ContainsFunc(samples, func(s agent.Sample) bool { return !s.Final })
	}
	nodes, extent := r.nodes(r.terminated)
	record := report.New(nodes, extent, job, r.Profile)
	record.Timeline = r.live.endingIn(record)
	return record
}

// nodes returns the job's nodes; with latest, even those that sent no last sample.
func (r *run) nodes(latest bool) ([]report.Node, verdict.Extent) {
	var grace time.Duration
	if r.hook != nil {
		grace = releaseGrace
	}
	nodes := collect(r.fleet, r.plan(), grace, latest)
	switch {
	case r.Local || len(r.Hosts) > 0:
		return nodes, verdict.Sample
	case len(nodes) == 0 || ranksElsewhere(nodes):
		return nodes, verdict.Short
	}
	return nodes, verdict.Listed
}

func collect(fleet *agent.Fleet, plan *launcher.Plan, grace time.Duration, latest bool) []report.Node {
	samples, missing := fleet.Samples(grace)
	nodes := make([]report.Node, 0, len(samples)+len(missing))
	for _, s := range samples {
		node := report.Node{Host: s.Host, Missing: s.Lost}
		if s.Final || latest {
			node = report.Node{Host: s.Host, Before: s.Before, After: s.After, Ranks: s.Ranks, Software: software.WithOrigins(s.Software, plan.Settings)}
		}
		nodes = append(nodes, node)
	}
	for _, m := range missing {
		nodes = append(nodes, report.Node{Host: m.Host, Missing: m.Reason})
	}
	return nodes
}

// ranksElsewhere reports whether the ranks say that the job is larger than
// these nodes, as when a script calls a launcher that ibwrap never saw.
func ranksElsewhere(nodes []report.Node) bool {
	var world, local, declared int
	accounted := true
	for i := range nodes {
		ranks := nodes[i].Ranks
		if ranks == nil || ranks.Local == 0 {
			accounted = false
		}
		if ranks != nil {
			world, local, declared = max(world, ranks.World), local+ranks.Local, max(declared, ranks.Nodes)
		}
	}
	return accounted && local < world || declared > len(nodes)
}

func describeJob(plan *launcher.Plan, argv []string) report.Job {
	job := report.Job{Command: redact(argv, plan.Settings), Launcher: string(plan.Family), User: os.Getenv("USER")}
	if len(plan.Programs) > 0 {
		job.Program = filepath.Base(plan.Programs[0])
	}
	if len(plan.Allocations) > 0 {
		job.SlurmID = plan.Allocations[0].JobID
	}
	return job
}

// redact hides the values of the variables that a command line sets, but for
// those about transports. Records get attached to tickets.
func redact(argv, settings []string) []string {
	const hidden = "..."
	secrets := map[string]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if !strings.HasPrefix(name, "OMPI_MCA_") && stacks.Known().Setting(name).Name == "" {
			secrets[setting], secrets[name+" "+value] = name+"="+hidden, hidden
		}
	}
	words := slices.Clone(argv)
	for i := 1; i < len(argv) && len(secrets) > 0; i++ {
		// The forms are NAME=value, NAME value, and --export=NAME=value,NAME=value.
		option, list := "", argv[i]
		if name, rest, found := strings.Cut(list, "="); found && strings.HasPrefix(name, "-") {
			option, list = name+"=", rest
		}
		items := strings.Split(list, ",")
		for j, item := range items {
			items[j] = cmp.Or(secrets[item], item)
		}
		words[i] = cmp.Or(secrets[argv[i-1]+" "+argv[i]], option+cmp.Or(secrets[list], strings.Join(items, ",")))
	}
	return words
}
