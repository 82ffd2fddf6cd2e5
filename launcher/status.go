package launcher

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// lostStatus is the status of a job whose own could not be collected.
const lostStatus = 125

// Status is how a process ended: by Signal if that is not zero, else with Code.
type Status struct {
	Code   int
	Signal syscall.Signal
}

// Failed reports whether it is anything but a plain exit 0.
func (s Status) Failed() bool { return s != Status{} }

// Exit ends this process in the same way.
func (s Status) Exit() {
	if s.Signal == 0 {
		os.Exit(s.Code)
	}
	// A core file of this process would replace the job's.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	raiseWithDefaultAction(s.Signal)
	os.Exit(128 + int(s.Signal))
}
