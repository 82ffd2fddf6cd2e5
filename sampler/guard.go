package sampler

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// readTimeout is how long a sample waits for firmware or a kernel lock.
const readTimeout = 2 * time.Second

var errBlocked = errors.New("the read did not return within " + readTimeout.String())

// guard runs one read at a time on its own goroutine. A read that hangs in the
// kernel cannot be cancelled, so it is left behind and not repeated.
type guard[T any] struct{ busy atomic.Bool }

type outcome[T any] struct {
	value T
	err   error
}

// start begins read and returns a function that waits for it.
func (g *guard[T]) start(read func() (T, error)) func() (T, error) {
	done := make(chan outcome[T], 1)
	if !g.busy.CompareAndSwap(false, true) {
		done <- outcome[T]{err: errBlocked}
	} else {
		go func() {
			var result outcome[T]
			defer func() {
				// gopsutil indexes a truncated net/dev without checking.
				if cause := recover(); cause != nil {
					result.err = fmt.Errorf("malformed kernel data: %v", cause)
				}
				g.busy.Store(false)
				done <- result
			}()
			result.value, result.err = read()
		}()
	}
	deadline := time.Now().Add(readTimeout)
	return func() (T, error) {
		// A read that finished while another was awaited must win over the deadline.
		timer := time.NewTimer(max(time.Until(deadline), time.Millisecond))
		defer timer.Stop()
		select {
		case result := <-done:
			return result.value, result.err
		case <-timer.C:
			var none T
			return none, errBlocked
		}
	}
}
