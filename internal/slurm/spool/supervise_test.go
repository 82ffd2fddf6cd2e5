package spool

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// supervised runs the calling test again as a hook's worker, which does work. It returns what syslog got.
func supervised(t *testing.T, work func()) (logged []string) {
	if os.Getenv(WorkerVariable) != "" {
		work()
		os.Exit(0)
	}
	s := newTestSite(t)
	// A socket's path must be short.
	t.Chdir(s.tree.Root)
	t.Setenv("HOST_DEV", ".")
	syslog, err := net.ListenPacket("unixgram", "log")
	s.must(err)
	defer syslog.Close()
	const endMark = "end"
	read := make(chan struct{})
	go func() {
		defer close(read)
		buffer := make([]byte, 4096)
		for {
			n, _, err := syslog.ReadFrom(buffer)
			if err != nil || string(buffer[:n]) == endMark {
				return
			}
			logged = append(logged, string(buffer[:n]))
		}
	}()
	Supervise([]string{"-test.run=^" + t.Name() + "$"})
	_, err = syslog.WriteTo([]byte(endMark), syslog.LocalAddr())
	s.must(err)
	<-read
	return logged
}

func TestAWorkersLinesAreLoggedWithinBounds(t *testing.T) {
	logged := supervised(t, func() {
		// This is more than a pipe holds.
		fmt.Fprint(os.Stderr, strings.Repeat("level=INFO \x1b[2J\n", 10_000))
	})
	const daemonInfo = "<30>"
	if len(logged) != maxLogLines || !strings.HasPrefix(logged[0], daemonInfo) || strings.Contains(logged[0], "\x1b") {
		t.Errorf("syslog got %q", logged)
	}
}

func TestAWorkersDeathIsOnlyLogged(t *testing.T) {
	logged := supervised(t, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
	const daemonWarning = "<28>"
	if len(logged) != 1 || !strings.HasPrefix(logged[0], daemonWarning) || !strings.Contains(logged[0], "the hook failed: signal: killed") {
		t.Errorf("syslog got %q", logged)
	}
}

func TestAWorkerThatHangsIsKilled(t *testing.T) {
	logged := supervised(t, func() {
		fmt.Fprintln(os.Stderr, "level=INFO", os.Getpid())
		time.Sleep(time.Minute)
	})
	var worker int
	if len(logged) > 0 {
		_, pid, _ := strings.Cut(logged[0], "level=INFO")
		_, _ = fmt.Sscan(pid, &worker)
	}
	if worker == 0 {
		t.Fatalf("syslog got %q", logged)
	}
	for patience := 3000; syscall.Kill(worker, 0) == nil; patience-- {
		if patience == 0 {
			t.Fatal("the worker still runs")
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestALateHookIsLoggedWhateverHoldsItUp(t *testing.T) {
	for name, work := range map[string]func(context.Context) error{
		"a worker that cannot even be started": func(context.Context) error {
			time.Sleep(time.Hour)
			return nil
		},
		"a worker that is killed": func(ctx context.Context) error {
			<-ctx.Done()
			return errors.New("signal: killed")
		},
	} {
		t.Setenv("SLURM_JOB_ID", "7")
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			logged := make(chan string, 2)
			supervise(work, func(line string) {
				logged <- line
				// Syslog may hang too.
				time.Sleep(time.Hour)
			})
			took := time.Since(began)
			if len(logged) != 1 || took > deadline {
				t.Errorf("%s: %d lines after %s", name, len(logged), took)
			} else if line := <-logged; !strings.Contains(line, "no end after") || !strings.HasSuffix(line, "job=7") {
				t.Errorf("%s: logged %s", name, line)
			}
			time.Sleep(2 * time.Hour)
		})
	}
}
