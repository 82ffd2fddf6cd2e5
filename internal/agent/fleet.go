package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/ranks"
	"ibwrap/internal/stacks"
	"ibwrap/launcher"
)

const (
	// lastSampleTimeout allows for a lagging driver and a blocked read.
	lastSampleTimeout = 7 * time.Second
	closeTimeout      = time.Second
	// timePerNode stretches deadlines, and the time between messages, for large jobs.
	timePerNode = 2 * time.Millisecond
)

// Fleet is the agents of one job, and what they have reported.
type Fleet struct {
	plan       *launcher.Plan
	config     config
	executable string
	timeout    time.Duration

	mu sync.Mutex
	// changed is closed at the next update.
	changed chan struct{}
	groups  []*group
	nodes   []*node
	byAgent map[string]*node
	byNode  map[string]*node
	missing []Missing
	// pending counts the nodes whose last sample is still to come.
	pending int
	// revision counts the messages received.
	revision int
	// sealed means that the job is running, so a new baseline would be late.
	sealed  bool
	stopped time.Time
}

// NewFleet prepares agents for a job. timeout bounds their start.
func NewFleet(plan *launcher.Plan, timeout time.Duration) *Fleet {
	f := &Fleet{plan: plan, timeout: timeout, byAgent: map[string]*node{}, byNode: map[string]*node{}}
	f.executable, _ = os.Executable()
	f.config = config{
		identity: ranks.Identity{Token: rand.Text()[:16], OuterStep: ranks.Step(os.Environ())},
		interval: baseInterval,
		program:  plan.ProgramPath(),
		// The others may be secrets, which an agent's arguments would show to everyone.
		settings: slices.DeleteFunc(slices.Clone(plan.Settings), func(setting string) bool {
			name, _, _ := strings.Cut(setting, "=")
			return stacks.Known().Setting(name).Name == ""
		}),
	}
	for _, name := range hostfs.Variables() {
		if value := os.Getenv(name); value != "" {
			f.config.roots = append(f.config.roots, name+"="+value)
		}
	}
	return f
}

// Marker returns the variable that the job must carry for its ranks to be found.
func (f *Fleet) Marker() string { return ranks.Marker + "=" + f.config.identity.Token }

func (f *Fleet) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// await returns true once done does, or false at the context's end.
func (f *Fleet) await(ctx context.Context, done func() bool) bool {
	for {
		f.mu.Lock()
		if f.changed == nil {
			f.changed = make(chan struct{})
		}
		finished, changed := done(), f.changed
		f.mu.Unlock()
		if finished {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (f *Fleet) addGroup(hosts []string) *group {
	g := &group{hosts: hosts, absent: map[string]string{}}
	f.update(func() { f.groups = append(f.groups, g) })
	return g
}

// survive keeps a fault in a background goroutine from ending the wrapper. The
// nodes that it served are then reported missing.
func (f *Fleet) survive() {
	if cause := recover(); cause != nil {
		fmt.Fprintf(os.Stderr, "ibwrap: internal error, the job is not affected: %v\n", cause)
	}
}

// Heard returns how many nodes have reported, and a number that changes with each message.
func (f *Fleet) Heard() (nodes, revision int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.nodes), f.revision
}

// Seal ends the taking of baselines.
func (f *Fleet) Seal() { f.update(func() { f.sealed = true }) }

// Announce tells the agents that can hear it that the job has started.
func (f *Fleet) Announce(pid int) {
	f.update(func() {
		for _, g := range f.groups {
			// One that has not answered may still be receiving the executable.
			if g.stdin != nil && g.heard > 0 {
				_, _ = g.stdin.Write([]byte(strconv.Itoa(pid) + "\n"))
			}
		}
	})
}

// Stop asks for the last samples, and waits for them.
func (f *Fleet) Stop(ctx context.Context) {
	var timeout time.Duration
	f.update(func() {
		f.stopped, timeout = time.Now(), lastSampleTimeout+time.Duration(len(f.nodes))*timePerNode
		for _, g := range f.groups {
			g.requestLast()
		}
	})
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	f.await(ctx, func() bool { return f.pending == 0 || f.allEnded() })
}

func (f *Fleet) allEnded() bool {
	return !slices.ContainsFunc(f.groups, func(g *group) bool { return !g.ended && g.heard > 0 })
}

// Close makes sure that no agent or launcher is left.
func (f *Fleet) Close() {
	orderly := false
	f.update(func() {
		orderly = f.pending == 0 && !f.stopped.IsZero()
		for _, g := range f.groups {
			if g.stdin != nil {
				_ = g.stdin.Close()
			}
			if g.heard == 0 {
				g.signalAll(syscall.SIGTERM)
			}
		}
	})
	gone := func() bool {
		return !slices.ContainsFunc(f.groups, func(g *group) bool { return !g.ended && g.process != nil })
	}
	for _, signal := range []syscall.Signal{0, syscall.SIGTERM, syscall.SIGKILL} {
		if signal == 0 && !orderly {
			continue
		}
		f.update(func() {
			for _, g := range f.groups {
				g.signalAll(signal)
			}
		})
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		done := f.await(ctx, gone)
		cancel()
		if done {
			return
		}
	}
}
