// Package watch is one observation of a job: its agents, the verdict so far,
// and the record. It knows no child process, and leaves every judgement to the
// report packages.
package watch

import (
	"context"
	"crypto/rand"
	"os"
	"time"

	"ibwrap/internal/agent"
	"ibwrap/internal/environ"
	"ibwrap/internal/fleet"
	"ibwrap/internal/hostfs"
	"ibwrap/internal/ranks"
	"ibwrap/internal/software"
	"ibwrap/launcher"
	"ibwrap/profiles"
)

// LauncherInterval is shorter than any launch that moves data.
const LauncherInterval = 100 * time.Millisecond

// Options are the user's choices for an observation.
type Options struct {
	Profile *profiles.Profile
	// Hosts, or Local, overrides the nodes that the command line names.
	Hosts        []launcher.Host
	Local        bool
	AgentTimeout time.Duration
	Transport    fleet.Transport
	// Progress shows how many agents have started, while that is slow.
	Progress Progress
}

// Progress is a line on a terminal that is kept up to date.
type Progress interface {
	Show(text string)
	Clear()
}

// Targets returns the nodes to sample; none means this one.
func (o Options) Targets(plan *launcher.Plan) []launcher.Host {
	switch {
	case o.Local:
		return nil
	case len(o.Hosts) > 0:
		return o.Hosts
	}
	return plan.Hosts
}

// AwaitsAllocation reports whether the nodes to sample are not known until
// srun has made its own allocation.
func (o Options) AwaitsAllocation(plan *launcher.Plan) bool {
	return !o.nodesAreChosen() && plan.Family == launcher.Srun && len(plan.Allocations) == 0
}

func (o Options) nodesAreChosen() bool { return o.Local || len(o.Hosts) > 0 }

// Observation is the agents of one job and what they have shown. It is for use
// by one goroutine.
type Observation struct {
	options  Options
	selector ranks.Selector
	fleet    *fleet.Fleet
	// launchers is nil until the job has started.
	launchers *ranks.LauncherWatch
	live      liveState
}

// New prepares to observe the job of a plan. It starts nothing.
func New(plan *launcher.Plan, options Options) *Observation {
	selector := ranks.Selector{Token: rand.Text()[:16], OuterStep: ranks.Step(environ.Current())}
	config := agent.Config{Selector: selector}
	config.Program, config.Settings = software.StandIn(new(plan.Handover()))
	for _, name := range hostfs.Variables() {
		if value := os.Getenv(name); value != "" {
			config.Roots = append(config.Roots, name+"="+value)
		}
	}
	return &Observation{options: options, selector: selector, fleet: fleet.New(options.Transport, config, options.AgentTimeout)}
}

// Marker returns the NAME=value entry that the job must carry for its ranks to be found.
func (o *Observation) Marker() string { return ranks.Marker + "=" + o.selector.Token }

// Start gives each of the plan's nodes an agent, and returns when they have
// sent their baselines or the time is up.
func (o *Observation) Start(ctx context.Context, plan *launcher.Plan) {
	hosts := o.options.Targets(plan)
	defer o.showProgress(max(1, len(hosts)))()
	o.fleet.Deploy(ctx, plan, hosts)
}

// AgentCommands returns what Start would run first; none means this process alone.
func (o *Observation) AgentCommands(plan *launcher.Plan) [][]string {
	return o.fleet.Commands(plan, o.options.Targets(plan))
}

// JobStarted tells the agents that the job's launcher is running.
// It may be called again, for agents that were started since.
func (o *Observation) JobStarted(launcherPID int) {
	o.fleet.Announce(launcherPID)
	if o.launchers == nil {
		o.launchers = ranks.WatchLaunchers(launcherPID)
	}
	o.launchers.Hurry()
}

// FindLaunchers looks for launchers among the started job's processes on this
// node. It is cheap, and is to be called every LauncherInterval.
func (o *Observation) FindLaunchers() { o.launchers.Poll() }

// Stop takes the last samples.
func (o *Observation) Stop(ctx context.Context) { o.fleet.Stop(ctx) }

// Close makes sure that no agent is left.
func (o *Observation) Close() { o.fleet.Close() }
