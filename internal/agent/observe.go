package agent

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostfs"
	"ibwrap/internal/ranks"
	"ibwrap/sampler"
)

// observer is the agent's state.
type observer struct {
	send     func(*message) error
	node     sampler.Node
	tracker  *ranks.Tracker
	examiner examiner
	pace     pace
	reported time.Time
	// announced means that a job has started, and polled that it was looked for.
	announced, polled bool
}

// observe sends a baseline, then samples until stop or until send fails.
// started delivers the job's process id.
func observe(c config, started <-chan string, stop <-chan struct{}, send func(*message) error) error {
	o := &observer{send: send, tracker: ranks.Start(c.identity)}
	defer o.tracker.Close()
	baseline := o.node.Snapshot()
	if err := send(&message{Hello: greet(baseline), Snapshot: baseline}); err != nil {
		return err
	}
	o.examiner, o.pace, o.reported = examiner{config: c, baseline: baseline}, newPace(c.interval), time.Now()

	closings, collected := watchClosings(o.tracker)
	defer close(collected)
	timer := time.NewTimer(o.pace.wait())
	defer timer.Stop()
	for {
		select {
		case <-stop:
			return o.finish(len(started) > 0)
		case pid := <-started:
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

// watchClosings signals when sockets have closed, then waits to hear that they
// were collected.
func watchClosings(tracker *ranks.Tracker) (closings <-chan struct{}, collected chan struct{}) {
	// A node that closes sockets all the time wakes the agent only this often.
	const batch = 10 * time.Millisecond
	ready, collected := make(chan struct{}, 1), make(chan struct{}, 1)
	go func() {
		for tracker.AwaitClosings() {
			ready <- struct{}{}
			if _, open := <-collected; !open {
				return
			}
			time.Sleep(batch)
		}
	}()
	return ready, collected
}

func greet(baseline *sampler.Snapshot) *hello {
	env := environ.Current()
	return &hello{
		Node:      baseline.Host + " " + baseline.BootID + " " + hostfs.LinkName("/proc/self/ns/net"),
		Name:      cmp.Or(env.Get("SLURMD_NODENAME"), baseline.Host),
		Addresses: slices.Concat(slices.Collect(maps.Values(ranks.Addresses()))...),
		Launched:  ranks.LayoutOf(env).World,
	}
}

func (o *observer) poll() error {
	o.polled = true
	if o.tracker.Poll() {
		o.pace.hurry()
		o.examiner.hurry()
	}
	o.examiner.look(o.tracker)
	if time.Since(o.reported) < o.pace.reportInterval() {
		return nil
	}
	o.reported = time.Now()
	return o.send(&message{Snapshot: o.node.Sample(), Sighting: o.tracker.Sighting(), Software: o.examiner.news()})
}

func (o *observer) finish(announced bool) error {
	// The kernel sends a closed socket's count from a work queue, a moment later.
	const patience, step = 50 * time.Millisecond, time.Millisecond
	snapshot := o.node.Snapshot()
	// A job that ended at once and moved nothing has no ranks or causes to find.
	if (o.announced || announced) && !o.polled && !movedMuch(o.examiner.baseline, snapshot) {
		return o.send(&message{Last: true, Snapshot: snapshot})
	}
	o.tracker.Poll()
	for waited := time.Duration(0); waited < patience && o.tracker.Unsettled(); waited += step {
		time.Sleep(step)
	}
	return o.send(&message{Last: true, Snapshot: snapshot, Sighting: o.tracker.Sighting(), Software: o.examiner.result()})
}

func movedMuch(before, after *sampler.Snapshot) bool {
	const much = 64 << 10
	total := func(s *sampler.Snapshot) (sum sampler.Bytes) {
		for i := range s.Interfaces {
			sum += s.Interfaces[i].Sent.Bytes.Value + s.Interfaces[i].Received.Bytes.Value
		}
		for i := range s.Ports {
			sum += s.Ports[i].Sent.Bytes.Value + s.Ports[i].Received.Bytes.Value
		}
		return sum
	}
	// A counter that fell wraps around to a large difference too.
	return total(after)-total(before) > much
}
