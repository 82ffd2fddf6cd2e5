package e2e

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// helperVariable makes the test binary act as a job.
const helperVariable = "E2E_HELPER"

// countSignals is a job that prints how often it got the first signal that came.
const countSignals = helperVariable + `=count "$HELPER"`

var countedSignals = []syscall.Signal{
	syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGHUP, syscall.SIGQUIT,
}

func runHelper(name string) {
	if name == "sockets" {
		holdSockets()
		return
	}
	signals := make(chan os.Signal, 10)
	for _, s := range countedSignals {
		signal.Notify(signals, s)
	}
	fmt.Println("ready")
	first := <-signals
	// No event says that a second copy will not come, so this waits long enough for one.
	time.Sleep(700 * time.Millisecond)
	fmt.Printf("got %d x%d\n", first, 1+len(signals))
}

func TestEachSignalReachesTheJobOnce(t *testing.T) {
	for _, s := range countedSignals {
		// A negative process id stands for the whole group.
		for target, sign := range map[string]int{"wrapper": 1, "group": -1} {
			t.Run(s.String()+" to the "+target, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				// Under nohup the wrapper would inherit an ignored SIGHUP, and rightly keep it so.
				script := "exec env --default-signal ibwrap env " + countSignals
				p := start(t, dir, localCommand(dir, script)).await("ready")
				must(t, syscall.Kill(sign*p.cmd.Process.Pid, s))
				p.wait().exits(0).says(fmt.Sprintf("got %d x1\n", s), "job exit 0")
			})
		}
	}
}

func TestDeathBySignalComesBack(t *testing.T) {
	for _, s := range []syscall.Signal{
		syscall.SIGTERM, syscall.SIGKILL, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGSEGV,
		syscall.SIGUSR1, syscall.SIGXCPU, syscall.SIGPIPE,
	} {
		local(t, fmt.Sprintf(`ulimit -c 0; exec ibwrap --require verbs sh -c 'kill -%d $$'`, s)).
			exits(-int(s)).says("job killed by SIG").never("goroutine")
	}
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	const show = "grep -E 'Sig(Ign|Blk)' /proc/self/status"
	for _, script := range []string{"%s", "nohup %s", "trap '' USR1; %s; true", "%s & wait"} {
		want := local(t, fmt.Sprintf(script, show)).exits(0).stdout
		local(t, fmt.Sprintf(script, "ibwrap "+show)).exits(0).prints(want)
	}
}

// terminal runs a script under a pseudo-terminal of 80 columns.
func terminal(t *testing.T, script string, env ...string) (*process, *os.File) {
	dir := t.TempDir()
	p := &process{t: t, dir: dir, cmd: localCommand(dir, script, append([]string{"TERM=xterm"}, env...)...)}
	keys, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: 24, Cols: 80})
	must(t, err)
	t.Cleanup(func() { _ = keys.Close() })
	go func() { _, _ = io.Copy(&p.stdout, keys) }()
	return p, keys
}

const (
	ctrlC = "\x03"
	ctrlZ = "\x1a"
)

func press(t *testing.T, keys *os.File, text string) {
	_, err := keys.WriteString(text)
	must(t, err)
}

func TestCtrlCReachesTheJobOnce(t *testing.T) {
	for i := range 6 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			p, keys := terminal(t, "exec ibwrap env "+countSignals)
			p.await("ready")
			press(t, keys, ctrlC)
			p.await("job exit").wait().exits(0).says("got 2 x1")
		})
	}
}

func TestCtrlZAndFg(t *testing.T) {
	p, keys := terminal(t, "exec bash --norc -i")
	press(t, keys, `ibwrap sh -c 'echo re""ady; read x; echo "<$x>"; exit 4'`+"\n")
	p.await("ready")
	press(t, keys, ctrlZ)
	p.await("Stopped")
	press(t, keys, "fg; exit\nword\n")
	p.await("job exit 4").wait().exits(4).says("<word>")
}

func TestTheJobKeepsTheTerminal(t *testing.T) {
	const job = `ibwrap sh -c '[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && stty size'`
	p, _ := terminal(t, job)
	p.await("job exit").wait().exits(0).says("24 80", "\x1b[")
	p, _ = terminal(t, job, "NO_COLOR=1")
	p.await("job exit").wait().exits(0).never("\x1b[")
}

func TestProgressAndCtrlCWhileAgentsAreSlow(t *testing.T) {
	bin := t.TempDir()
	write(t, bin+"/ssh", "#!/bin/sh\nexec sleep 600\n", 0o755)
	p, keys := terminal(t, "PATH="+bin+":$PATH; exec ibwrap --agent-timeout 10m --hosts a,b echo started")
	p.await("starting agents: 0 of 2 nodes")
	press(t, keys, ctrlC)
	r := p.wait().exits(-int(syscall.SIGINT))
	if strings.Contains(r.stdout, "started") {
		r.failf("the job ran after Ctrl-C")
	}
}
