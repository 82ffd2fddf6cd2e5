package launcher

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// witnessPatience is how far apart two processes may notice one signal.
const witnessPatience = 200 * time.Millisecond

// witness tells a signal sent to the whole process group from one sent to this
// process alone, which the kernel does not record. It is an idle shell in the
// same group that reports the signals it gets.
type witness struct {
	// reports is closed when the shell is gone, or never started.
	reports chan sighting
	seen    [lastSignal + 1]time.Time
	stdin   io.Closer
}

type sighting struct {
	signal syscall.Signal
	at     time.Time
}

func startWitness(signals []syscall.Signal) *witness {
	var script strings.Builder
	for _, s := range signals {
		fmt.Fprintf(&script, "trap 'echo %d; woken=1' %d\n", s, s)
	}
	script.WriteString(`while woken=; read -r line || [ -n "$woken" ]; do :; done`)
	cmd := exec.Command("/bin/sh", "-c", `eval "$WATCH"`)
	cmd.Env = []string{"WATCH=" + script.String()}

	w := &witness{reports: make(chan sighting, 4*lastSignal)}
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if errIn != nil || errOut != nil || cmd.Start() != nil {
		close(w.reports)
		return w
	}
	w.stdin = stdin
	go func() {
		defer close(w.reports)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if s, err := strconv.Atoi(lines.Text()); err == nil && s <= lastSignal && len(w.reports) < cap(w.reports) {
				w.reports <- sighting{syscall.Signal(s), time.Now()}
			}
		}
		_ = cmd.Wait()
	}()
	return w
}

// saw reports whether the signal that just came went to the whole group.
func (w *witness) saw(s syscall.Signal) bool {
	asked := time.Now()
	patience := time.After(witnessPatience)
	for asked.Sub(w.seen[s]) > 5*witnessPatience {
		select {
		case report, alive := <-w.reports:
			if !alive {
				return fromTerminal(s)
			}
			w.seen[report.signal] = report.at
		case <-patience:
			return false
		}
	}
	w.seen[s] = time.Time{}
	return true
}

func (w *witness) stop() {
	if w.stdin != nil {
		_ = w.stdin.Close()
	}
}

// fromTerminal guesses, without a witness, that a key raised the signal.
func fromTerminal(s syscall.Signal) bool {
	if s != syscall.SIGINT && s != syscall.SIGQUIT && s != syscall.SIGTSTP {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(foreground) == syscall.Getpgrp()
}
