package launcher

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

// firstRealTime leaves out the real-time signals that C libraries keep.
const firstRealTime = 35

var interrupting = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

// relay gives the job each signal that this process gets, exactly once.
type relay struct {
	began      time.Time
	ready      chan struct{}
	witness    *witness
	interrupts chan syscall.Signal

	mu  sync.Mutex
	job *os.Process
	// early holds the signals that came before the job, and how long after began.
	early []earlySignal
}

type earlySignal struct {
	signal syscall.Signal
	after  time.Duration
}

func newRelay() *relay {
	r := &relay{began: time.Now(), interrupts: make(chan syscall.Signal, 1), ready: make(chan struct{})}
	// Setting up takes milliseconds, which the caller can use.
	go r.serve()
	return r
}

func (r *relay) serve() {
	relayed := append(slices.Clone(interrupting), syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGVTALRM,
		syscall.SIGXCPU, syscall.SIGPWR, syscall.SIGIO, syscall.SIGWINCH, syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGABRT,
		syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGSYS)
	for s := syscall.Signal(firstRealTime); s <= lastSignal; s++ {
		relayed = append(relayed, s)
	}
	// Our own writes raise these two, and must fail without ending us.
	ignored := ignoredAtStart()
	catch(make(chan os.Signal, 1), ignored, []syscall.Signal{syscall.SIGPIPE, syscall.SIGXFSZ})
	incoming := make(chan os.Signal, lastSignal)
	relayed = catch(incoming, ignored, relayed)

	r.witness = startWitness(relayed)
	close(r.ready)
	for received := range incoming {
		s, _ := received.(syscall.Signal)
		r.handle(s)
	}
}

// catch returns the signals that it caught. One that was ignored at the start,
// as by nohup, is ignored again, so that the job inherits that.
func catch(into chan os.Signal, ignored signalSet, signals []syscall.Signal) (caught []syscall.Signal) {
	var notify []os.Signal
	for _, s := range signals {
		if ignored.has(s) {
			signal.Ignore(s)
		} else {
			caught, notify = append(caught, s), append(notify, s)
		}
	}
	if len(notify) > 0 {
		signal.Notify(into, notify...)
	}
	return caught
}

func (r *relay) handle(s syscall.Signal) {
	r.mu.Lock()
	job := r.job
	if job == nil && s != syscall.SIGTSTP && s != syscall.SIGCONT {
		r.early = append(r.early, earlySignal{s, time.Since(r.began)})
	}
	r.mu.Unlock()
	if slices.Contains(interrupting, s) {
		select {
		case r.interrupts <- s:
		default:
		}
	}
	// A terminal or scheduler signals the whole group, job included. Launchers
	// take a second SIGINT to mean "kill now".
	if job != nil {
		group, _ := syscall.Getpgid(job.Pid)
		if toGroup := r.witness.saw(s); !toGroup || group != syscall.Getpgrp() {
			_ = job.Signal(s)
		}
	}
	if s == syscall.SIGTSTP {
		// The shell waits for us, not the job, to stop.
		raiseByDefault(s)
	}
}

// attach starts the job unless a signal has already asked for an end.
func (r *relay) attach(start func() (*os.Process, error)) error {
	<-r.ready
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.earlyEnd() != 0 {
		return ErrInterrupted
	}
	job, err := start()
	if err != nil {
		return err
	}
	r.job = job
	for _, early := range r.early {
		// Unwrapped, the job would have had that long to set up its handler.
		time.AfterFunc(early.after, func() { _ = job.Signal(early.signal) })
	}
	return nil
}

func (r *relay) endedBy() syscall.Signal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.earlyEnd()
}

func (r *relay) earlyEnd() syscall.Signal {
	for _, early := range r.early {
		if slices.Contains(interrupting, early.signal) {
			return early.signal
		}
	}
	return 0
}
