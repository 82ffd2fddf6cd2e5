package agent

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"ibwrap/internal/hostlist"
	"ibwrap/launcher"
)

func isThisNode(host launcher.Host) bool {
	name, _ := os.Hostname()
	address, _ := netip.ParseAddr(host.Name)
	return host.Port == 0 && (hostlist.Same(host.Name, name) || strings.EqualFold(host.Name, "localhost") || address.IsLoopback())
}

func onlyThisNode(hosts []launcher.Host) bool {
	return !slices.ContainsFunc(hosts, func(host launcher.Host) bool { return !isThisNode(host) })
}

// deployHere runs the agent inside this process.
func (f *Fleet) deployHere(ctx context.Context) {
	name, _ := os.Hostname()
	g := f.addGroup([]string{name})
	control := &localControl{started: make(chan string, 1), stop: make(chan struct{})}
	f.update(func() { g.stdin = control })
	go func() {
		defer f.update(func() { g.ended = true })
		defer f.survive()
		_ = observe(f.config, control.started, control.stop, func(m *message) error {
			f.update(func() { f.receive(g, name, m) })
			return nil
		})
	}()
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	f.await(ctx, g.answered)
	if heard, _ := f.Heard(); heard == 0 {
		f.miss(name, "its counters could not be read in time")
	}
}

// localControl does for an agent in this process what standard input does for the others.
type localControl struct {
	started chan string
	stop    chan struct{}
	once    sync.Once
}

func (c *localControl) Write(line []byte) (int, error) {
	c.started <- strings.TrimSpace(string(line))
	return len(line), nil
}

func (c *localControl) Close() error {
	c.once.Do(func() { close(c.stop) })
	return nil
}
