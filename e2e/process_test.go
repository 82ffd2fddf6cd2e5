package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is no measure of speed.
const patience = 2 * time.Minute

// pollInterval is how often a wait looks for its event.
const pollInterval = 20 * time.Millisecond

// transcript collects output that a test reads while it grows.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *transcript) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is a running script.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	dir            string
	stdout, stderr transcript
}

// result is how a script ended.
type result struct {
	t              testing.TB
	dir            string
	stdout, stderr string
	// status is minus the signal, if one killed it.
	status int
}

// textResult lets a test use a result's checks on any text.
func textResult(t testing.TB, text string) *result {
	return &result{t: t, stdout: text}
}

// localCommand prepares a script that has ibwrap on its PATH and nothing of this user's.
func localCommand(dir, script string, env ...string) *exec.Cmd {
	self, _ := os.Executable()
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir = dir
	cmd.Env = append([]string{
		"PATH=" + scratch + ":/usr/bin:/bin", "HOME=" + dir, "HOST_ETC=" + dir + "/etc", "HELPER=" + self,
	}, env...)
	return cmd
}

// local runs a script on this machine, in a new directory.
func local(t testing.TB, script string, env ...string) *result {
	t.Helper()
	return localIn(t, t.TempDir(), script, env...)
}

func localIn(t testing.TB, dir, script string, env ...string) *result {
	t.Helper()
	return start(t, dir, localCommand(dir, script, env...)).wait()
}

// start runs a command in a session of its own, which is killed if it outlasts the test.
func start(t testing.TB, dir string, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, dir: dir}
	cmd.Stdout = &p.stdout
	cmd.Stderr = &p.stderr
	// A background child may keep the pipes open after the script has ended.
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(t, cmd.Start())
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait()
		}
	})
	return p
}

func (p *process) wait() *result {
	timer := time.AfterFunc(patience, func() { _ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) })
	defer timer.Stop()
	_ = p.cmd.Wait()
	r := &result{
		t:      p.t,
		dir:    p.dir,
		stdout: p.stdout.String(),
		stderr: p.stderr.String(),
		status: p.cmd.ProcessState.ExitCode(),
	}
	status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		r.status = -int(status.Signal())
	}
	return r
}

// await waits for the script to print some text.
func (p *process) await(text string) *process {
	p.t.Helper()
	eventually(p.t, "the output "+text, func() bool {
		return strings.Contains(p.stdout.String()+p.stderr.String(), text)
	})
	return p
}

func (p *process) signal(signal syscall.Signal) *process {
	must(p.t, p.cmd.Process.Signal(signal))
	return p
}

// eventually waits until done returns true.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	within(t, patience, what, done)
}

// within is eventually for an event whose time limit is part of the test.
func within(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(pollInterval) {
		if time.Since(began) > limit {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *result) failf(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%s\nstatus %d\n--- stdout\n%.4000s\n--- stderr\n%.6000s",
		fmt.Sprintf(format, args...), r.status, r.stdout, r.stderr)
}

func (r *result) exits(status int) *result {
	r.t.Helper()
	if r.status != status {
		r.failf("want status %d", status)
	}
	return r
}

// prints checks the whole of stdout.
func (r *result) prints(text string) *result {
	r.t.Helper()
	if r.stdout != text {
		r.failf("want stdout %q", text)
	}
	return r
}

// says checks for texts on either stream.
func (r *result) says(texts ...string) *result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.failf("want %q in the output", text)
		}
	}
	return r
}

// never checks that none of the texts is on either stream.
func (r *result) never(texts ...string) *result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.stdout+r.stderr, text) {
			r.failf("want no %q in the output", text)
		}
	}
	return r
}

// file reads a file that the script left in its directory.
func (r *result) file(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil {
		r.failf("%v", err)
	}
	return string(data)
}
