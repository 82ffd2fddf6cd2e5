package launcher

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// signalSet is a mask as in /proc/PID/status.
type signalSet uint64

func setOf(signals ...syscall.Signal) (set signalSet) {
	for _, s := range signals {
		set |= 1 << (s - 1)
	}
	return set
}

func (set signalSet) has(s syscall.Signal) bool { return set&setOf(s) != 0 }

// ignoredAtStart returns the signals that the job would have inherited as
// ignored. The Go runtime keeps that state for HUP, INT and the job-control
// signals, and overwrites it for the rest before any of our code runs. Those
// are inferred, so that a job under `trap "" USR1` does not die of USR1.
func ignoredAtStart() signalSet {
	ignored := ignoredBy("self")
	parentIgnores := ignoredBy(strconv.Itoa(os.Getppid()))
	// Shells and interpreters ignore PIPE and QUIT for themselves alone. A parent
	// that ignores one of the following was told to, and passes that on.
	ignored |= parentIgnores & setOf(syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU)
	// An interactive shell ignores TTOU, and also ignores TERM for itself alone.
	parentIsInteractive := parentIgnores.has(syscall.SIGTTOU)
	if !parentIsInteractive {
		ignored |= parentIgnores & setOf(syscall.SIGTERM)
	}
	// A script's background commands ignore INT and QUIT together.
	if ignored.has(syscall.SIGINT) {
		ignored |= setOf(syscall.SIGQUIT)
	}
	return ignored
}

// ignoredBy returns the SigIgn mask of a process, from the real /proc whatever
// HOST_PROC says. gopsutil parses this mask, but has no call that returns it.
func ignoredBy(pid string) signalSet {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, mask, _ := strings.Cut(string(status), "\nSigIgn:")
	mask, _, _ = strings.Cut(mask, "\n")
	set, _ := strconv.ParseUint(strings.TrimSpace(mask), 16, 64)
	return signalSet(set)
}

const (
	// lastSignal is SIGRTMAX, and sigsetSize the kernel's mask in bytes.
	lastSignal = 64
	sigsetSize = 8
)

// raiseWithDefaultAction lets a signal have its default effect on this process, and
// returns if that was a stop or nothing. os/signal cannot: after Reset, the
// runtime still prints a traceback for QUIT and swallows USR1.
func raiseWithDefaultAction(signal syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// All zeros is SIG_DFL in every architecture's struct sigaction.
	var byDefault, previous [4]uint64
	sigaction(signal, &byDefault, &previous)
	defer sigaction(signal, &previous, nil)

	var mask unix.Sigset_t
	mask.Val[0] = 1 << (signal - 1)
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &mask, nil)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), signal)
}

func sigaction(signal syscall.Signal, action, previous *[4]uint64) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(previous)), sigsetSize, 0, 0)
}
