package wrap

import (
	"context"
	"sync"
	"syscall"

	"ibwrap/launcher"
)

// startAgents waits for the baselines. Any signal that asks for an end cuts that short.
func (r *run) startAgents(plan *launcher.Plan) {
	anySignal := func(syscall.Signal) bool { return true }
	r.untilSignal(anySignal, func(ctx context.Context) { r.observation.Start(ctx, plan) })
}

// takeLastSamples waits for the agents' last messages, unless the user presses Ctrl-C.
func (r *run) takeLastSamples() {
	// A signal that the job has already answered by ending must not cut the wait short.
	select {
	case signal := <-r.job.Interrupts():
		r.terminated = r.terminated || signal == syscall.SIGTERM
	default:
	}
	// Nor must a scheduler's SIGTERM, which can reach the job before it reaches us.
	notSIGTERM := func(signal syscall.Signal) bool {
		r.terminated = r.terminated || signal == syscall.SIGTERM
		return signal != syscall.SIGTERM
	}
	r.untilSignal(notSIGTERM, r.observation.Stop)
}

// untilSignal runs a step whose context ends at the first signal that cancels accepts.
func (r *run) untilSignal(cancels func(syscall.Signal) bool, step func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var listening sync.WaitGroup
	listening.Go(func() {
		for ctx.Err() == nil {
			select {
			case signal := <-r.job.Interrupts():
				if cancels(signal) {
					cancel()
				}
			case <-ctx.Done():
			}
		}
	})
	defer listening.Wait()
	defer cancel()
	step(ctx)
}
