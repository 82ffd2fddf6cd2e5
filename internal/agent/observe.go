package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostfs"
	"ibwrap/internal/ranks"
	"ibwrap/internal/wire"
	"ibwrap/sampler"
)

// observer is the agent's state.
type observer struct {
	send       func(*wire.Message) error
	node       sampler.Node
	baseline   *sampler.Snapshot
	tracker    *ranks.Tracker
	examiner   examiner
	pace       pace
	lastReport time.Time
	// announced means that the job's start was announced.
	announced bool
	// polled means that its processes have been looked for at least once.
	polled bool
}

// Observe sends a baseline, then samples until ctx ends, and then a last sample.
// It returns early if send fails. jobStarted delivers the launcher's process id.
func Observe(ctx context.Context, config Config, jobStarted <-chan int, send func(*wire.Message) error) error {
	o := &observer{send: send, tracker: ranks.Start(config.Selector)}
	defer o.tracker.Close()
	o.baseline = o.node.Snapshot()
	if err := send(&wire.Message{Hello: newHello(o.baseline), Snapshot: o.baseline}); err != nil {
		return err
	}
	o.examiner = examiner{config: config, baseline: o.baseline}
	o.pace = newPace(config.Interval)
	o.lastReport = time.Now()

	closings, collected := watchClosings(o.tracker)
	defer close(collected)
	timer := time.NewTimer(o.pace.wait())
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			o.announced = o.announced || len(jobStarted) > 0
			return o.finish()
		case pid := <-jobStarted:
			o.tracker.JobStarted(pid)
			o.pace.hurry()
			o.announced = true
		case <-closings:
			o.tracker.Collect()
			collected <- struct{}{}
			continue
		case <-timer.C:
			if err := o.poll(); err != nil {
				return err
			}
		}
		timer.Reset(o.pace.wait())
	}
}

// watchClosings signals on closings when sockets have closed, and then waits to
// hear on collected that their counts were taken. Closing collected ends it.
func watchClosings(tracker *ranks.Tracker) (closings <-chan struct{}, collected chan struct{}) {
	// A node that closes sockets all the time wakes the agent only this often.
	const batchTime = 10 * time.Millisecond
	ready := make(chan struct{}, 1)
	collected = make(chan struct{}, 1)
	go func() {
		for tracker.AwaitClosings() {
			ready <- struct{}{}
			if _, open := <-collected; !open {
				return
			}
			time.Sleep(batchTime)
		}
	}()
	return ready, collected
}

func newHello(baseline *sampler.Snapshot) *wire.Hello {
	env := environ.Current()
	return &wire.Hello{
		Node:      baseline.Host + " " + baseline.BootID + " " + hostfs.LinkName("/proc/self/ns/net"),
		Name:      cmp.Or(env.Get("SLURMD_NODENAME"), baseline.Host),
		Addresses: slices.Concat(slices.Collect(maps.Values(ranks.Addresses()))...),
		Launched:  ranks.LayoutOf(env).World,
	}
}

func (o *observer) poll() error {
	o.polled = true
	if foundRank := o.tracker.Poll(); foundRank {
		o.pace.hurry()
		o.examiner.hurry()
	}
	o.examiner.look(o.tracker)
	if time.Since(o.lastReport) < o.pace.reportInterval() {
		return nil
	}
	o.lastReport = time.Now()
	return o.send(&wire.Message{Snapshot: o.node.Sample(), Sighting: o.tracker.Sighting(), Software: o.examiner.news()})
}

func (o *observer) finish() error {
	last := &wire.Message{Last: true, Snapshot: o.node.Snapshot()}
	// A job that ended at once and moved nothing has no ranks or causes to find.
	if o.announced && !o.polled && !movedMuch(o.baseline, last.Snapshot) {
		return o.send(last)
	}
	o.tracker.Poll()
	// The kernel sends a closed socket's count from a work queue, a moment later.
	const patience, step = 50 * time.Millisecond, time.Millisecond
	for waited := time.Duration(0); waited < patience && o.tracker.Unsettled(); waited += step {
		time.Sleep(step)
	}
	last.Sighting = o.tracker.Sighting()
	last.Software = o.examiner.result()
	return o.send(last)
}

func movedMuch(before, after *sampler.Snapshot) bool {
	const much = 64 << 10
	// A counter that fell wraps around to a large difference too.
	return totalBytes(after)-totalBytes(before) > much
}

func totalBytes(s *sampler.Snapshot) (sum sampler.Bytes) {
	for i := range s.Interfaces {
		sum += s.Interfaces[i].Sent.Bytes.Value + s.Interfaces[i].Received.Bytes.Value
	}
	for i := range s.Ports {
		sum += s.Ports[i].Sent.Bytes.Value + s.Ports[i].Received.Bytes.Value
	}
	return sum
}
