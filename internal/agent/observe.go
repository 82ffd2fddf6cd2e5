package agent

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"time"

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
			return o.finish()
		case pid := <-started:
			o.tracker.SetLauncherPID(pid)
			o.pace.hurry()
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
	env := ranks.ParseEnvironment(os.Environ())
	return &hello{
		Node:      baseline.Host + " " + baseline.BootID + " " + hostfs.LinkName("/proc/self/ns/net"),
		Name:      cmp.Or(env["SLURMD_NODENAME"], baseline.Host),
		Addresses: slices.Concat(slices.Collect(maps.Values(ranks.Addresses()))...),
		Launched:  env.Layout().World,
	}
}

func (o *observer) poll() error {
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

func (o *observer) finish() error {
	// The kernel sends a closed socket's count from a work queue, a moment later.
	const patience, step = 50 * time.Millisecond, time.Millisecond
	snapshot := o.node.Snapshot()
	o.tracker.Poll()
	for waited := time.Duration(0); waited < patience && o.tracker.Unsettled(); waited += step {
		time.Sleep(step)
	}
	return o.send(&message{Last: true, Snapshot: snapshot, Sighting: o.tracker.Sighting(), Software: o.examiner.result()})
}
