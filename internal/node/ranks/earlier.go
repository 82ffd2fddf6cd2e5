package ranks

import (
	"time"

	"ibwrap/internal/model/traffic"
)

// adoptEarlier looks for the job among the processes and sockets that are already there.
func (t *Tracker) adoptEarlier() {
	processes := t.processes
	for pid := range processes.byPID {
		processes.examined(pid)
	}
	for _, p := range processes.byPID {
		// From here on it is followed like a new one: it may be about to call exec.
		if p.role > plain || p.marked {
			p.firstSeen = time.Now()
		}
	}
	// The kernel's sockets are known by the second search.
	t.findOwners(t.listSockets())
	if undecided := t.listSockets(); len(undecided) > 0 {
		t.findOwners(undecided)
	}
	t.findContainers()
	late := processes.selector.Earlier == CountWhole
	for _, a := range t.accounts {
		a.Late = late && a.Seen > 0
	}
	for _, e := range t.ledger.open {
		switch {
		case e.account == nil:
			t.ledger.assign(e, t.accounts[traffic.Others], nil)
		case e.account.Late:
			e.earlier = totals{}
		}
	}
}

// openPeers returns, for each account of ranks, all that its open sockets have ever carried.
func (l *ledger) openPeers(a *account) []Peer {
	sums := map[link]totals{}
	for _, e := range l.open {
		if e.account == a && !e.listening && e.poll == l.poll && a.Seen > 0 {
			sums[e.link] = sums[e.link].plus(e.counted)
		}
	}
	return peersOf(sums)
}
