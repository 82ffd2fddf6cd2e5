// Package ranks finds one job's processes on this node, without root, and counts
// their TCP bytes.
//
// Polls of sock_diag and /proc/PID/fd only learn whose each socket is. Its final
// count comes from the kernel's notice when it is destroyed, so the polls can be
// rare without losing bytes.
package ranks

import (
	"cmp"
	"errors"
	"iter"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostfs"
	"ibwrap/internal/reason"
	"ibwrap/sampler"
)

// Tracker follows one job on this node. Only AwaitClosings may be used concurrently.
type Tracker struct {
	selector  Selector
	namespace string
	uid       uint32

	polls, closings *diag
	// ipv6 is false once the kernel has refused to list IPv6 sockets.
	ipv6 bool

	processes map[int]*process
	seen      map[string]bool
	layout    Layout
	gap       reason.Gap

	hasDevice, deviceOpen bool
	// lastScan is when the ranks' descriptors were last read.
	lastScan time.Time
	// watched is the longest time over which one rank has been seen.
	watched  time.Duration
	ledger   ledger
	networks networkCache
}

// rescanInterval is how often descriptors are read when no socket is new.
const rescanInterval = 30 * time.Second

// Start begins to track. Processes that already exist are not the job's.
func Start(selector Selector) *Tracker {
	t := &Tracker{
		selector: selector, namespace: hostfs.LinkName(hostfs.Proc("self/ns/net")), uid: uint32(os.Getuid()), ipv6: true,
		processes: map[int]*process{}, seen: map[string]bool{}, hasDevice: hasVerbsDevice(), ledger: newLedger(),
	}
	for _, pid := range listPIDs() {
		t.processes[pid] = &process{settled: true}
	}
	var err error
	if t.polls, err = openDiag(0); err != nil {
		t.noteGap(reason.NoSocketList)
		return t
	}
	if t.closings, err = openDiag(1<<(groupTCPDestroy-1) | 1<<(groupTCP6Destroy-1)); err != nil {
		t.noteGap(reason.NoCloseNotices)
	}
	return t
}

// Close releases the tracker's sockets.
func (t *Tracker) Close() {
	for _, d := range []*diag{t.polls, t.closings} {
		if d != nil {
			_ = d.file.Close()
		}
	}
}

// JobStarted completes the job's Selector. Sockets that have already closed,
// such as those that shipped agents to other nodes, were not its ranks'.
func (t *Tracker) JobStarted(launcherPID int) {
	t.selector.LauncherPID = strconv.Itoa(launcherPID)
	if t.Collect(); len(t.seen) == 0 {
		clear(t.ledger.closed[unknown])
	}
}

func (t *Tracker) noteGap(gap reason.Gap) { t.gap = cmp.Or(t.gap, gap) }

// AwaitClosings blocks until Collect has work, and returns false if it never will.
func (t *Tracker) AwaitClosings() bool { return t.closings != nil && t.closings.awaitData() == nil }

// Collect takes the final counts of sockets that have closed.
func (t *Tracker) Collect() {
	for t.closings != nil {
		_, err := t.closings.receive(t.ledger.close)
		if errors.Is(err, unix.ENOBUFS) {
			t.noteGap(reason.CloseNoticesLost)
		} else if err != nil {
			return
		}
	}
}

func (t *Tracker) list(visit func(*socket)) {
	if t.polls == nil {
		return
	}
	checked := func(s *socket) {
		if !s.counted && !s.listening && s.inode != 0 {
			t.noteGap(reason.NoByteCounts)
		}
		visit(s)
	}
	if err := t.polls.dump(unix.AF_INET, checked); err != nil {
		t.noteGap(reason.NoSocketList)
	}
	t.ipv6 = t.ipv6 && t.polls.dump(unix.AF_INET6, checked) == nil
}

// Poll looks for new ranks and sockets, and reports whether it found a new rank.
func (t *Tracker) Poll() bool {
	now := time.Now()
	t.Collect()
	undecided := t.listSockets()
	found := t.findRanks(now)
	young := false
	for _, p := range t.processes {
		if p.env != nil {
			young, t.watched = young || now.Sub(p.firstSeen) < 5*settleTime, max(t.watched, now.Sub(p.firstSeen))
		}
	}
	if len(undecided) == 0 && !young && (t.deviceOpen || !t.hasDevice) && now.Sub(t.lastScan) < rescanInterval {
		return found
	}
	t.lastScan = now
	owned := t.ownedSockets(t.ledger.isTCP)
	doubtful := map[uint64]bool{}
	for _, entry := range undecided {
		if owned[entry.inode] {
			t.ledger.claim(entry)
		} else {
			doubtful[entry.cookie] = true
		}
	}
	if len(doubtful) > 0 {
		// One that is still open was open while the descriptors were read, so it is
		// someone else's. One that has closed could have been a rank's.
		t.list(func(s *socket) {
			if doubtful[s.cookie] && s.inode != 0 {
				t.ledger.disown(s)
			}
		})
	}
	return found
}

// listSockets refreshes the ledger, and returns the sockets whose owner is to be found.
func (t *Tracker) listSockets() (undecided []*entry) {
	t.ledger.beginPoll()
	t.list(func(s *socket) {
		e := t.ledger.update(s)
		// A socket has no inode until it is accepted.
		if e == nil || e.owner != unknown || s.inode == 0 {
			return
		}
		if s.uid == t.uid {
			undecided = append(undecided, e)
		} else {
			e.owner = foreign
		}
	})
	t.ledger.endPoll()
	return undecided
}

// Processes yields the id and variables of each rank that is alive.
func (t *Tracker) Processes() iter.Seq2[int, environ.List] {
	return func(yield func(int, environ.List) bool) {
		for pid, p := range t.processes {
			if p.env != nil && !yield(pid, p.env) {
				return
			}
		}
	}
}

// Sighting returns what has been seen so far.
func (t *Tracker) Sighting() *Sighting {
	t.Collect()
	sighting := t.ledger.summarise(&t.networks)
	sighting.Ranks = sampler.Ranks{
		Seen: len(t.seen), World: t.layout.World, Local: t.layout.Local, Nodes: t.layout.Nodes, Gap: t.gap.Message(), GapCode: t.gap,
		// A rank that was only glimpsed may not have reached MPI_Init yet.
		NoDeviceOpen: t.hasDevice && !t.deviceOpen && t.watched >= settleTime,
	}
	return sighting
}

// Environment returns a live rank's variables, or nil.
func (t *Tracker) Environment(pid int) environ.List {
	if p := t.processes[pid]; p != nil {
		return p.env
	}
	return nil
}
