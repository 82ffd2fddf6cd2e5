package ranks

import (
	"net/netip"

	"ibwrap/sampler"
)

// maxPaths bounds memory on a node that talks to the whole Internet.
const maxPaths = 1 << 17

type owner uint8

const (
	unknown owner = iota
	job
	foreign
)

// path is the two ends of some traffic.
type path struct{ local, remote netip.Addr }

type totals struct{ sent, received sampler.Bytes }

func (t totals) plus(other totals) totals {
	return totals{t.sent + other.sent, t.received + other.received}
}

// entry is an open socket.
type entry struct {
	path
	totals
	cookie    uint64
	inode     uint32
	poll      uint32
	port      uint16
	owner     owner
	listening bool
}

// ledger holds the open sockets, and the sums of those that have closed.
type ledger struct {
	open   map[uint64]*entry
	inodes map[uint32]bool
	poll   uint32
	// ports are those that ranks listen on: what connects there is theirs too,
	// even if it closes between two polls.
	ports map[uint16]bool
	// closed is indexed by unknown and job.
	closed [2]map[path]totals
}

func newLedger() ledger {
	return ledger{open: map[uint64]*entry{}, inodes: map[uint32]bool{}, ports: map[uint16]bool{}, closed: [2]map[path]totals{{}, {}}}
}

func (l *ledger) isTCP(inode uint32) bool { return l.inodes[inode] }

// update returns a socket's entry, or nil for one that stays on this node.
func (l *ledger) update(s *socket) *entry {
	if !s.listening && (s.remote.Addr().IsLoopback() || s.remote.Addr() == s.local.Addr()) || s.local.Addr().IsLoopback() {
		return nil
	}
	e := l.open[s.cookie]
	if e == nil {
		e = &entry{cookie: s.cookie}
		l.open[s.cookie] = e
	}
	if s.inode != 0 && e.inode == 0 {
		e.inode, l.inodes[s.inode] = s.inode, true
	}
	if !s.remote.Addr().IsUnspecified() {
		e.path = path{s.local.Addr(), s.remote.Addr()}
	}
	e.poll, e.listening = l.poll, e.listening || s.listening
	if s.local.Port() != 0 {
		e.port = s.local.Port()
	}
	e.sent, e.received = max(e.sent, sampler.Bytes(s.sent)), max(e.received, sampler.Bytes(s.received))
	return e
}

func (l *ledger) claim(e *entry) {
	e.owner = job
	if e.listening {
		l.ports[e.port] = true
	}
}

func (l *ledger) disown(s *socket) {
	if e := l.update(s); e != nil {
		e.owner = foreign
		if e.listening {
			delete(l.ports, e.port)
		}
	}
}

func (l *ledger) close(s *socket) {
	if e := l.update(s); e != nil {
		l.retire(e)
	} else if e = l.open[s.cookie]; e != nil {
		l.retire(e)
	}
}

func (l *ledger) retire(e *entry) {
	delete(l.open, e.cookie)
	delete(l.inodes, e.inode)
	who := l.ownerOf(e)
	if who == foreign || !e.remote.IsValid() {
		return
	}
	at := e.path
	if _, known := l.closed[who][at]; !known && len(l.closed[who]) >= maxPaths {
		who, at = unknown, path{}
	}
	l.closed[who][at] = l.closed[who][at].plus(e.totals)
}

func (l *ledger) ownerOf(e *entry) owner {
	if e.owner == unknown && l.ports[e.port] {
		return job
	}
	return e.owner
}

func (l *ledger) beginPoll() { l.poll++ }

// endPoll retires sockets whose notice is long overdue, which happens only
// when notices are lost or not offered.
func (l *ledger) endPoll() {
	const overdue = 10
	for _, e := range l.open {
		if l.poll-e.poll > overdue {
			l.retire(e)
		}
	}
}

// Unsettled reports whether some of the job's sockets have closed and their
// final counts are still on the way.
func (t *Tracker) Unsettled() bool {
	t.Collect()
	for _, e := range t.ledger.open {
		if e.poll != t.ledger.poll && e.owner != foreign {
			return t.closings != nil
		}
	}
	return false
}
