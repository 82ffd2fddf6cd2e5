// Package watch takes one wrapped job from its command line to its record.
// Nothing that goes wrong here may cost the job: it runs, and keeps its status.
package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"ibwrap/internal/agent"
	"ibwrap/internal/environ"
	"ibwrap/internal/strict"
	"ibwrap/launcher"
	"ibwrap/profiles"
	"ibwrap/report"
)

const (
	// interimDelay is how long a job may take over SIGTERM before the report is
	// written without it. Slurm sends SIGKILL after 30 s.
	interimDelay = 5 * time.Second
	// abortGrace is how long a job has to end cleanly once ibwrap has asked it to.
	abortGrace = 20 * time.Second
)

// Options are the user's choices for a run.
type Options struct {
	Argv    []string
	Profile *profiles.Profile
	// Hosts, or Local, overrides the nodes that the command line names.
	Hosts                   []launcher.Host
	Local                   bool
	Strict, AbortOnFallback bool
	AgentTimeout            time.Duration
	// Say prints one line for the user.
	Say func(text string)
	// Progress is called while agents are slow to start, and then with done.
	Progress func(heard, expected int, done bool)
	// Publish writes the record. If the job outlasts SIGTERM it is called twice,
	// first with interim set.
	Publish func(record *report.Record, interim bool)
}

// Outcome is how a run ended.
type Outcome struct {
	Status launcher.Status
	// Record is nil if the job never started, or ibwrap failed to measure it.
	Record *report.Record
	// Aborted means that ibwrap ended the job.
	Aborted bool
}

type run struct {
	Options
	job *launcher.Job
	// plan waits for the plan, which --local does not hold the job up for.
	plan  func() *launcher.Plan
	fleet *agent.Fleet
	// hook is set while srun is to make its own allocation.
	hook *srunHook

	started             time.Time
	live                live
	terminated, aborted bool
}

// Run runs the job and measures it. The error says why the job could not start.
func Run(options Options) (Outcome, error) {
	job, err := launcher.NewJob(options.Argv[0])
	if err != nil {
		return Outcome{}, err
	}
	r := &run{Options: options, job: job}
	argv, env := options.Argv, os.Environ()
	r.safely(func() { argv, env = r.prepare() })
	defer r.safely(r.close)

	if err := job.Start(argv, env); errors.Is(err, launcher.ErrInterrupted) {
		return Outcome{Status: job.Wait()}, nil
	} else if err != nil {
		return Outcome{}, err
	}
	r.started = time.Now()
	running, ended := context.WithCancel(context.Background())
	var outcome Outcome
	go func() {
		outcome.Status = job.Wait()
		ended()
	}()
	r.safely(func() { r.follow(running) })
	<-running.Done()

	outcome.Aborted = r.aborted
	r.safely(func() {
		// An interrupt that the job has answered must not cut the last samples off.
		r.noteInterrupt()
		r.untilInterrupted(r.fleet.Stop)
		outcome.Record = r.record(&outcome.Status)
		r.Publish(outcome.Record, false)
	})
	return outcome, nil
}

// safely keeps a fault of ibwrap's own from reaching the job.
func (r *run) safely(step func()) {
	defer func() {
		if cause := recover(); cause != nil {
			r.Say(fmt.Sprintf("internal error, the job is not affected: %v", cause))
		}
	}()
	step()
}

// prepare starts the agents, and returns the job's command line and environment.
func (r *run) prepare() (argv, env []string) {
	r.plan = sync.OnceValue(func() *launcher.Plan { return launcher.NewPlan(r.Argv) })
	if r.Local && !r.Strict {
		r.fleet = agent.NewFleet(launcher.NewPlan(nil), r.AgentTimeout)
		r.untilInterrupted(func(ctx context.Context) { r.deploy(ctx, nil) })
		return r.Argv, environ.Current().With(r.fleet.Marker())
	}
	plan := r.plan()
	for _, warning := range plan.Warnings {
		r.Say("warning: " + warning)
	}
	r.fleet = agent.NewFleet(plan, r.AgentTimeout)
	settings := []string{r.fleet.Marker()}
	if r.Strict {
		strict := strict.For(plan)
		for _, note := range strict.Notes {
			r.Say(note)
		}
		settings, r.AbortOnFallback = append(settings, strict.Settings...), r.AbortOnFallback || strict.Overruled
	}
	hosts, later := Targets(plan, r.Options)
	if !later {
		r.untilInterrupted(func(ctx context.Context) { r.deploy(ctx, hosts) })
		return plan.Command(settings)
	}
	hook, err := newSrunHook(plan.SrunProlog())
	if err != nil {
		r.Say("warning: cannot follow srun's allocation: " + err.Error())
		return plan.Command(settings)
	}
	r.hook = hook
	return plan.Command(append(settings, hook.variable()))
}

// Targets returns the nodes to sample; none means this one. later means that
// they are not known until srun has made its allocation.
func Targets(plan *launcher.Plan, options Options) (hosts []launcher.Host, later bool) {
	switch {
	case options.Local:
		return nil, false
	case len(options.Hosts) > 0:
		return options.Hosts, false
	}
	return plan.Hosts, plan.Family == launcher.Srun && len(plan.Allocations) == 0
}

func (r *run) deploy(ctx context.Context, hosts []launcher.Host) {
	const patience, frame = 700 * time.Millisecond, 200 * time.Millisecond
	deployed, shown := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(shown)
		for wait, showing := patience, false; ; wait, showing = frame, true {
			select {
			case <-deployed:
				if showing {
					r.Progress(0, 0, true)
				}
				return
			case <-time.After(wait):
				heard, _ := r.fleet.Heard()
				r.Progress(heard, max(1, len(hosts)), false)
			}
		}
	}()
	defer func() { <-shown }()
	defer close(deployed)
	r.fleet.Deploy(ctx, hosts)
	r.fleet.Seal()
}

// untilInterrupted runs a step that waits for other nodes, which Ctrl-C cuts short.
func (r *run) untilInterrupted(step func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case signal := <-r.job.Interrupts():
				// A scheduler's SIGTERM can reach the job before it reaches us.
				if r.started.IsZero() || signal != syscall.SIGTERM {
					cancel()
					return
				}
				r.terminated = true
			case <-ctx.Done():
				return
			}
		}
	}()
	defer func() { <-done }()
	defer cancel()
	step(ctx)
}

func (r *run) noteInterrupt() {
	select {
	case signal := <-r.job.Interrupts():
		r.terminated = r.terminated || signal == syscall.SIGTERM
	default:
	}
}

func (r *run) close() {
	if r.hook != nil {
		r.hook.close()
	}
	if r.fleet != nil {
		r.fleet.Close()
	}
}
