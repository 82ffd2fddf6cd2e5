package launcher

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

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
