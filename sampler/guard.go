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

type guardedResult[T any] struct {
	value T
	err   error
}

// start begins read, and returns a function that waits for its result.
func (g *guard[T]) start(read func() (T, error)) (wait func() (T, error)) {
	done := make(chan guardedResult[T], 1)
	if g.busy.CompareAndSwap(false, true) {
		go func() {
			result := readRecovering(read)
			g.busy.Store(false)
			done <- result
		}()
	} else {
		done <- guardedResult[T]{err: errBlocked}
	}
	deadline := time.Now().Add(readTimeout)
	return func() (T, error) {
		// The deadline may have passed while the caller waited for another read.
		// The extra millisecond lets a result that is already there be taken.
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

// readRecovering turns a panic into an error. gopsutil panics on a truncated net/dev.
func readRecovering[T any](read func() (T, error)) (result guardedResult[T]) {
	defer func() {
		if cause := recover(); cause != nil {
			result.err = fmt.Errorf("malformed kernel data: %v", cause)
		}
	}()
	result.value, result.err = read()
	return result
}
