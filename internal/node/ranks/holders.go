package ranks

import (
	"strings"

	"ibwrap/internal/model/traffic"
	"ibwrap/internal/node/rdma"
	"ibwrap/sampler"
)

// firstUserID is the lowest uid that distributions give to people.
const firstUserID = 1000

// holderOf says who a thread that holds an RDMA adapter belongs to.
func (t *processTable) holderOf(thread int) rdma.Holding {
	p := t.processOfThread(thread)
	if p == nil || p.name == "" {
		return rdma.Holding{Owner: traffic.Others}
	}
	if p.account.owner != traffic.Job {
		t.examineIfRenamed(p)
	}
	t.promoteIfItUsesMPI(p)
	if p.account.owner == traffic.Job {
		return rdma.Holding{Owner: traffic.Job}
	}
	// perftest's programs are often left running by root, and are no storage.
	isBenchmark := strings.HasPrefix(p.name, "ib_")
	isDaemon := !p.isNew() && p.uid < firstUserID && !isBenchmark
	return rdma.Holding{
		Owner:  p.account.owner,
		Holder: sampler.Holder{Name: p.name, PID: p.pid, UID: p.uid, Daemon: isDaemon},
	}
}

// processOfThread returns nil for a thread that cannot be seen.
func (t *processTable) processOfThread(thread int) *process {
	if thread == 0 {
		return nil
	}
	pid := thread
	if t.byPID[pid] == nil && t.departed[pid] == nil {
		if pid = t.source.leader(thread); pid == 0 {
			return nil
		}
	}
	if p := t.departed[pid]; p != nil && p.role != unexamined {
		return p
	}
	return t.examinedEvenIfUnlisted(pid)
}
