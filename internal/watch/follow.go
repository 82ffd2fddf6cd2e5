package watch

import (
	"context"
	"slices"
	"syscall"
	"time"

	"ibwrap/report"
	"ibwrap/report/diagnose"
)

// warnAfter keeps a short job from getting a warning just before its report.
const warnAfter = 4 * time.Second

// follow watches the job until it ends.
func (r *run) follow(running context.Context) {
	r.fleet.Announce(r.job.PID())
	var allocated <-chan []string
	if r.hook != nil {
		allocated = r.hook.allocated
	} else {
		// The launcher's version is wanted only at the end, so it is asked meanwhile.
		go r.safely(func() { r.plan().Version() })
	}
	var interim, kill <-chan time.Time
	tick := time.NewTimer(liveInterval)
	defer tick.Stop()
	for {
		select {
		case <-running.Done():
			return
		case variables := <-allocated:
			r.enter(running, variables)
		case signal := <-r.job.Interrupts():
			if signal == syscall.SIGTERM && !r.terminated {
				r.terminated, interim = true, time.After(interimDelay)
			}
		case <-interim:
			r.Publish(r.record(nil), true)
		case <-kill:
			r.job.Terminate(syscall.SIGKILL)
		case <-tick.C:
			began := time.Now()
			if r.judgeLive() && r.AbortOnFallback && !r.aborted && running.Err() == nil {
				r.Say("ending the job, which has fallen back")
				r.aborted, kill = true, time.After(abortGrace)
				r.job.Terminate(syscall.SIGTERM)
			}
			// However large the job, judging it takes a small part of one core.
			tick.Reset(max(liveInterval, 50*time.Since(began)))
		}
	}
}

// enter starts the agents while srun's prolog holds the job's tasks back.
func (r *run) enter(ctx context.Context, variables []string) {
	defer r.hook.release()
	plan := r.plan()
	if plan.Enter(variables); len(plan.Allocations) > 0 {
		r.deploy(ctx, plan.Hosts)
		r.fleet.Announce(r.job.PID())
	}
	// The wait in Slurm's queue is not part of the job.
	r.started = time.Now()
}

// judgeLive updates the timeline, warns once, and reports whether a fallback is certain.
func (r *run) judgeLive() bool {
	if _, revision := r.fleet.Heard(); revision != r.live.revision {
		r.live.revision = revision
		nodes, extent := r.nodes(true)
		r.live.observe(nodes, report.Judge(nodes, extent, r.Profile), r.Profile)
	}
	if r.live.certain && !r.live.warned && !r.AbortOnFallback && time.Since(r.started) > warnAfter {
		r.live.warned = true
		nodes, extent := r.nodes(true)
		record := report.New(nodes, extent, report.Job{Launcher: string(r.plan().Family)}, r.Profile)
		text := "warning: so far, " + record.Headline()
		if i := slices.IndexFunc(record.Findings, func(f diagnose.Finding) bool { return f.Severity == diagnose.Error }); i >= 0 {
			text += "; likely cause: " + record.Findings[i].Message
		}
		if record.Fallback {
			r.Say(text)
		}
	}
	return r.live.certain
}
