package watch

import (
	"fmt"
	"sync"
	"time"
)

const (
	// progressDelay keeps a start of ordinary length silent.
	progressDelay    = 700 * time.Millisecond
	progressInterval = 200 * time.Millisecond
)

// showProgress shows how many agents have started, until stop is called.
func (o *Observation) showProgress(expected int) (stop func()) {
	stopped := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		select {
		case <-stopped:
			return
		case <-time.After(progressDelay):
		}
		defer o.options.Progress.Clear()
		for {
			heard, _ := o.fleet.Heard()
			o.options.Progress.Show(fmt.Sprintf("starting agents: %d of %d nodes", heard, expected))
			select {
			case <-stopped:
				return
			case <-time.After(progressInterval):
			}
		}
	})
	return func() {
		close(stopped)
		showing.Wait()
	}
}
