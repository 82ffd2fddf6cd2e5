package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"ibwrap/internal/hostlist"
	"ibwrap/launcher"
)

// maxConnecting is how many ssh connections are set up at once.
const maxConnecting = 64

// Deploy starts an agent on each host, and returns when all have sent their
// baseline or the time is up. With no hosts, it samples this node.
func (f *Fleet) Deploy(ctx context.Context, hosts []launcher.Host) {
	if onlyThisNode(hosts) {
		f.deployHere(ctx)
		return
	}
	hosts = f.admit(hosts)
	timeout := f.timeout + 5*time.Duration(len(hosts))*timePerNode
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// One unreachable node stalls a whole launch, so part of the time is kept
	// for reaching the others one by one.
	first, cancelFirst := context.WithTimeout(ctx, timeout*2/3)
	defer cancelFirst()

	absent := map[string]string{}
	if launches := f.launches(hosts); len(launches) > 0 {
		hosts = f.launch(first, launches, hosts, absent)
		hosts = f.launch(first, f.broadcasts(absent), hosts, absent)
	}
	var connecting errgroup.Group
	connecting.SetLimit(maxConnecting)
	for _, host := range hosts {
		connecting.Go(func() error {
			defer f.survive()
			f.connect(ctx, host, absent[host.Name])
			return nil
		})
	}
	_ = connecting.Wait()
	f.update(func() {
		covered := f.covered(func(g *group) bool { return g.stalled })
		f.missing = slices.DeleteFunc(f.missing, func(m Missing) bool { return covered(m.Host) })
	})
}

// Commands returns what Deploy would try first; none means this process alone.
func (f *Fleet) Commands(hosts []launcher.Host) [][]string {
	if onlyThisNode(hosts) {
		return nil
	}
	hosts = f.admit(hosts)
	launches := f.launches(hosts)
	if len(launches) == 0 {
		for _, host := range hosts {
			launches = append(launches, overSSH(host, f.command(true)))
		}
	}
	commands := make([][]string, len(launches))
	for i, launch := range launches {
		commands[i] = launch.Argv
	}
	return commands
}

// admit returns the hosts whose names are safe to hand to another program.
func (f *Fleet) admit(hosts []launcher.Host) []launcher.Host {
	f.config.interval = max(baseInterval, time.Duration(len(hosts))*timePerNode)
	return slices.DeleteFunc(slices.Clone(hosts), func(host launcher.Host) bool {
		unsafe := !hostlist.Safe(host.Name) || host.User != "" && !hostlist.Safe(host.User)
		if unsafe {
			f.miss(host.Name, "this is not a host name, so it was not contacted")
		}
		return unsafe
	})
}

// miss records a node that could not be given an agent.
func (f *Fleet) miss(host, reason string) {
	f.update(func() { f.missing = append(f.missing, Missing{host, reason}) })
}

// launch returns the hosts that the launches left without an agent. It notes in
// absent those that lack this ibwrap.
func (f *Fleet) launch(ctx context.Context, launches []launcher.Launch, hosts []launcher.Host, absent map[string]string) []launcher.Host {
	var groups []*group
	for _, launch := range launches {
		if len(launch.Hosts) > 0 {
			groups = append(groups, f.spawn(launch))
		}
	}
	f.await(ctx, func() bool { return !slices.ContainsFunc(groups, func(g *group) bool { return !g.answered() }) })

	f.mu.Lock()
	defer f.mu.Unlock()
	done, lacking := map[string]bool{}, map[string]string{}
	for _, g := range groups {
		g.stalled = g.stdin == nil && !g.answered()
		for _, name := range g.hosts {
			done[name] = !g.ended && len(g.absent) == 0 && g.complete(0)
		}
		for name, found := range g.absent {
			lacking[hostlist.Short(name)] = absentReason(f.executable, found)
		}
		if g.heard == 0 {
			g.signalAll(syscall.SIGTERM)
		}
	}
	covered := f.covered(func(g *group) bool { return !g.ended && !g.stalled })
	return slices.DeleteFunc(hosts, func(host launcher.Host) bool {
		if reason := lacking[hostlist.Short(host.Name)]; reason != "" {
			absent[host.Name] = reason
		}
		return done[host.Name] || covered(host.Name)
	})
}

// broadcasts returns the steps that ship this ibwrap to the Slurm nodes that lack it.
func (f *Fleet) broadcasts(absent map[string]string) []launcher.Launch {
	var launches []launcher.Launch
	for _, allocation := range f.plan.Allocations {
		allocation.Nodes = slices.DeleteFunc(slices.Clone(allocation.Nodes), func(name string) bool { return absent[name] == "" })
		path := filepath.Join(os.TempDir(), "ibwrap-"+f.config.identity.Token)
		if launch, ok := f.plan.Step(allocation, path, append([]string{f.executable}, f.shippedArgs()...)); ok {
			launches = append(launches, launch)
		}
	}
	return launches
}

// connect starts one host's agent over ssh, shipping the executable if it must.
// absent says why it must, if that is known.
func (f *Fleet) connect(ctx context.Context, host launcher.Host, absent string) {
	var g *group
	started := func() (ok bool) {
		f.await(ctx, g.answered)
		f.update(func() {
			ok = g.heard > 0
			for found := range maps.Values(g.absent) {
				absent = absentReason(f.executable, found)
				g.requestLast()
			}
		})
		return ok
	}
	if absent == "" && ctx.Err() == nil {
		if g = f.spawn(overSSH(host, f.command(true))); started() {
			return
		}
	}
	if absent != "" && ctx.Err() == nil {
		if g = f.ship(host); started() {
			return
		}
	}
	reason := fmt.Sprintf("no answer within %s", f.timeout)
	if ctx.Err() == nil {
		// Without the host's name, nodes with one fault share one reason.
		reason = strings.ReplaceAll(cmp.Or(g.stderr.lastLine(), "its agent did not start"), " "+host.Name, "")
	}
	f.miss(host.Name, cmp.Or(absent, reason))
}

func (f *Fleet) ship(host launcher.Host) *group {
	// This path still leads to the running program after an upgrade replaced it.
	const self = "/proc/self/exe"
	var size int64
	if info, err := os.Stat(self); err == nil {
		size = info.Size()
	}
	g := f.spawn(overSSH(host, f.shipCommand(size)))
	if g.stdin != nil {
		go func() {
			if executable, err := os.Open(self); err == nil {
				defer executable.Close()
				_, _ = io.Copy(g.stdin, executable)
			}
		}()
	}
	return g
}
