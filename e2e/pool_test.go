package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

// clusterCount is how many tests may use the namespace lab at once. More would
// starve the ranks and agents of a machine with two cores.
const clusterCount = 3

// clusters lends each test a cluster of its own, because the tests on one
// cluster would share its node-wide counters, its hooks and Slurm's queue.
var clusters = newPool()

// pool boots a cluster only when all that are running are in use.
type pool struct {
	mu       sync.Mutex
	returned *sync.Cond
	// free is a stack, so the clusters that are running are lent first.
	free []bootOnce
	// lent is keyed by the name of the test.
	lent map[string]bootOnce
}

// bootOnce boots a cluster on its first call, and returns the same one ever after.
type bootOnce func() (*cluster, error)

func newPool() *pool {
	p := &pool{lent: map[string]bootOnce{}}
	p.returned = sync.NewCond(&p.mu)
	for i := range clusterCount {
		p.free = append(p.free, sync.OnceValues(func() (*cluster, error) {
			return newCluster(fmt.Sprint("c", i), 3, "--slurm")
		}))
	}
	return p
}

// borrow returns the cluster that the test or one of its parents already has.
// Otherwise it waits for a free one, which the test keeps until it ends.
func (p *pool) borrow(t testing.TB) bootOnce {
	p.mu.Lock()
	defer p.mu.Unlock()
	for borrower, boot := range p.lent {
		if strings.HasPrefix(t.Name()+"/", borrower+"/") {
			return boot
		}
	}
	for len(p.free) == 0 {
		p.returned.Wait()
	}
	last := len(p.free) - 1
	boot := p.free[last]
	p.free = slices.Delete(p.free, last, last+1)
	p.lent[t.Name()] = boot
	t.Cleanup(func() { p.giveBack(t.Name()) })
	return boot
}

func (p *pool) giveBack(borrower string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, p.lent[borrower])
	delete(p.lent, borrower)
	p.returned.Signal()
}
