package agent

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"ibwrap/launcher"
)

// group is one launch of agents: a launcher's, an ssh's, or the one in this process.
type group struct {
	hosts []string
	// stdin is nil where only a signal reaches the agents.
	stdin   io.WriteCloser
	process *os.Process
	stderr  complaint

	// The Fleet's lock guards the rest.
	// heard counts the agents that reported, and launched those that the launcher started.
	heard, launched int
	// absent holds what each node without this ibwrap had in its place.
	absent map[string]string
	ended  bool
	// stalled means that the launcher is stuck on some node, and may fail to
	// pass a signal on. Its agents serve only where ssh cannot replace them.
	stalled bool
}

// answered reports whether there is nothing more to wait for at the start.
func (g *group) answered() bool { return g.ended || g.complete(len(g.absent)) }

// complete reports whether all but that many agents reported. A launcher starts
// fewer than there are names when two names are one node.
func (g *group) complete(but int) bool {
	return g.heard+but >= len(g.hosts) || g.launched > 0 && g.heard+but >= g.launched
}

// spawn starts a launch. A launch that cannot start is a group that has ended.
func (f *Fleet) spawn(launch launcher.Launch) *group {
	g := f.addGroup(launch.Hosts)
	cleanUp, err := writeHostfile(&launch)
	cmd := exec.Command(launch.Argv[0], launch.Argv[1:]...)
	cmd.Env, cmd.Stderr = launch.Env, &g.stderr
	// In its own session it has no terminal, and misses the signals meant for the
	// job. If the wrapper is killed, the launcher is told to end its agents.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	cmd.WaitDelay = closeTimeout
	var stdout io.Reader
	var stdin io.WriteCloser
	if err == nil {
		stdout, err = cmd.StdoutPipe()
	}
	if err == nil && launch.Stdin {
		stdin, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cleanUp()
		_, _ = io.WriteString(&g.stderr, err.Error())
		f.update(func() { g.ended = true })
		return g
	}
	f.update(func() { g.stdin, g.process = stdin, cmd.Process })
	go func() {
		defer f.update(func() { g.ended = true })
		defer cleanUp()
		f.listen(g, stdout)
		_ = cmd.Wait()
	}()
	return g
}

// listen reads a group's output to its end.
func (f *Fleet) listen(g *group, output io.Reader) {
	defer f.survive()
	_, _ = io.Copy(&decoder{
		onMessage: func(agent string, m *message) { f.update(func() { f.receive(g, agent, m) }) },
		onAbsent:  func(name, found string) { f.update(func() { g.absent[name] = found }) },
	}, output)
}

func writeHostfile(launch *launcher.Launch) (cleanUp func(), err error) {
	if launch.Hostfile == "" {
		return func() {}, nil
	}
	file, err := os.CreateTemp("", "ibwrap-hosts-")
	if err != nil {
		return func() {}, err
	}
	defer file.Close()
	launch.Argv = slices.Clone(launch.Argv)
	launch.Argv[slices.Index(launch.Argv, launcher.HostfileWord)] = file.Name()
	_, err = file.WriteString(launch.Hostfile)
	return func() { _ = os.Remove(file.Name()) }, err
}

// requestLast makes the agents take their last sample and leave.
func (g *group) requestLast() {
	if g.stdin != nil {
		_ = g.stdin.Close()
	} else if g.process != nil {
		_ = g.process.Signal(syscall.SIGUSR1)
	}
}

// signalAll reaches the launcher and its ssh children.
func (g *group) signalAll(signal syscall.Signal) {
	if g.process != nil && !g.ended {
		_ = syscall.Kill(-g.process.Pid, signal)
	}
}

// complaint keeps the end of a launcher's standard error.
type complaint struct {
	mu   sync.Mutex
	text []byte
}

func (c *complaint) Write(data []byte) (int, error) {
	const keep = 2048
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = append(c.text, data...)
	c.text = bytes.Clone(c.text[max(0, len(c.text)-keep):])
	return len(data), nil
}

// lastLine returns the last line that says something.
func (c *complaint) lastLine() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, line := range slices.Backward(strings.Split(string(c.text), "\n")) {
		if line = strings.Trim(line, "- \t\r"); line != "" {
			return line[:min(len(line), 200)]
		}
	}
	return ""
}
