package launcher

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
)

// ErrInterrupted is Start's error when a signal asked to end before the job began.
var ErrInterrupted = errors.New("interrupted before the job started")

// Job runs a command with this process's standard streams, terminal, inherited
// descriptors, limits and process group, and passes signals on to it. A process
// should have only one.
type Job struct {
	relay   *relay
	process *os.Process
}

// NewJob starts to hold this process's signals for a job that will start soon.
func NewJob() *Job { return &Job{relay: newRelay()} }

// Interrupts delivers the signals that ask for an end: HUP, INT, QUIT and TERM.
// The job gets them too. Those that nobody receives in time are dropped.
func (j *Job) Interrupts() <-chan syscall.Signal { return j.relay.interrupts }

// Start starts the command. The error wraps fs.ErrNotExist if it was not found.
func (j *Job) Start(argv, env []string) error {
	path, err := (&Plan{env: env}).lookPath(argv[0])
	if err != nil {
		return fmt.Errorf("%s: %w", argv[0], err)
	}
	return j.relay.attach(func() (*os.Process, error) {
		// Real files, so that the job sees the terminal and nothing waits on a pipe.
		attr := &os.ProcAttr{Env: env, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}}
		j.process, err = os.StartProcess(path, argv, attr)
		if errors.Is(err, syscall.ENOEXEC) && !isProgram(path) {
			// A shell runs a script that has no #! line.
			j.process, err = os.StartProcess("/bin/sh", slices.Concat([]string{"sh", path}, argv[1:]), attr)
		}
		return j.process, err
	})
}

// PID returns the started job's process id.
func (j *Job) PID() int { return j.process.Pid }

// Wait returns the job's status once it has ended or, after ErrInterrupted,
// the signal that came.
func (j *Job) Wait() Status {
	if j.process == nil {
		return Status{Signal: j.relay.endedBy()}
	}
	state, err := j.process.Wait()
	j.relay.witness.stop()
	if err != nil {
		return Status{Code: lostStatus}
	}
	if status, _ := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return Status{Signal: status.Signal()}
	}
	return Status{Code: state.ExitCode()}
}
