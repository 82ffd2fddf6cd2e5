package spool

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"log/syslog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"ibwrap/internal/base/hostfs"
	"ibwrap/internal/base/screen"
)

const (
	// WorkerVariable is set for the process that does a hook's work.
	WorkerVariable = "IBWRAP_HOOK_WORKER"
	// deadline is the longest that a hook takes, whatever hangs.
	deadline = 5 * time.Second
	// logDeadline is the part of it that is kept for logging that the worker hung.
	logDeadline = 500 * time.Millisecond
	maxLogLines = 20
)

var errLate = fmt.Errorf("no end after %s; is the node overloaded, or the spool's file system hung?", deadline-logDeadline)

// Supervise runs a hook's work in a child, and returns by the deadline whatever
// becomes of it. A goroutine would not do: no recover catches a fatal error,
// and a thread stuck on a hung file system keeps its process from ending.
func Supervise(args []string) {
	signal.Ignore(syscall.SIGPIPE)
	supervise(func(ctx context.Context) error { return runWorker(ctx, args) }, logLine)
}

// supervise logs why the work failed, or that it is late. Either function may block for ever.
func supervise(work func(context.Context) error, log func(string)) {
	ctx, cancel := context.WithTimeout(context.Background(), deadline-logDeadline)
	defer cancel()
	var failure error
	worked := inBackground(func() { failure = work(ctx) })
	select {
	case <-worked:
	case <-ctx.Done():
	}
	problem := errLate
	if ctx.Err() == nil {
		problem = failure
	}
	if problem == nil {
		return
	}
	finished := inBackground(func() {
		log(fmt.Sprintf("level=ERROR msg=%q job=%.10s", "the hook failed: "+problem.Error(), os.Getenv("SLURM_JOB_ID")))
		// A late worker is being killed.
		<-worked
	})
	select {
	case <-finished:
	case <-time.After(logDeadline):
	}
}

func inBackground(work func()) (done <-chan struct{}) {
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		work()
	}()
	return finished
}

// runWorker starts this program again to do the work, and logs what it writes to stderr.
func runWorker(ctx context.Context, args []string) error {
	worker := exec.CommandContext(ctx, "/proc/self/exe", args...)
	worker.Args[0] = "ibwrap"
	worker.Env = append(os.Environ(), WorkerVariable+"=1")
	worker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	worker.Cancel = func() error { return syscall.Kill(-worker.Process.Pid, syscall.SIGKILL) }
	messages, err := worker.StderrPipe()
	if err != nil {
		return err
	}
	if err := worker.Start(); err != nil {
		return err
	}
	lines := bufio.NewScanner(messages)
	for n := 0; n < maxLogLines && lines.Scan(); n++ {
		logLine(lines.Text())
	}
	_, _ = io.Copy(io.Discard, messages)
	return worker.Wait()
}

// logLine sends a line to syslog, and a problem to stderr too, for whoever runs
// a hook by hand.
func logLine(text string) {
	text = screen.Printable(text)
	priority := syslog.LOG_WARNING
	if strings.HasPrefix(text, "level=INFO") {
		priority = syslog.LOG_INFO
	} else {
		fmt.Fprintln(os.Stderr, text)
	}
	writer, err := syslog.Dial("unixgram", hostfs.Dev("log"), syslog.LOG_DAEMON|priority, "ibwrap")
	if err != nil {
		return
	}
	defer writer.Close()
	_, _ = writer.Write([]byte(text))
}

// NewLog returns a hook's log. Its lines are bound for syslog, which adds the time.
func NewLog(w io.Writer, hook string) *slog.Logger {
	withoutTime := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: withoutTime})).With("hook", hook)
}

// syslogWriter is for a process that has no supervisor. It takes one line at a time.
type syslogWriter struct{}

func (syslogWriter) Write(line []byte) (int, error) {
	logLine(strings.TrimSpace(string(line)))
	return len(line), nil
}
