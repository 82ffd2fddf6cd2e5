package ranks

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	gopsutil "github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostfs"
	"ibwrap/internal/reason"
)

// settleTime is how long a new process is looked at again: a launcher's child
// becomes a rank only when it calls exec.
const settleTime = 2 * time.Second

// process is one that appeared since the tracker started.
type process struct {
	firstSeen time.Time
	// settled means that it is known not to be a rank.
	settled bool
	// env is nil unless it is a rank.
	env environ.List
	// protocols remembers its sockets that are not TCP, by inode.
	protocols map[uint32]string
}

func listPIDs() []int {
	ids, _ := gopsutil.Pids()
	pids := make([]int, len(ids))
	for i, id := range ids {
		pids[i] = int(id)
	}
	return pids
}

// findRanks brings the process table up to date, and reports whether a rank is new.
func (t *Tracker) findRanks(now time.Time) (found bool) {
	alive := make(map[int]*process, len(t.processes))
	for _, pid := range listPIDs() {
		p := t.processes[pid]
		if p == nil {
			p = &process{firstSeen: now}
		}
		alive[pid] = p
		if p.settled || p.env != nil {
			continue
		}
		// In a container with its own network, or on another node that shares this
		// /proc, sockets are out of sight. The link is unreadable until a process is ours.
		network := hostfs.LinkName(hostfs.Process(pid, "ns/net"))
		p.settled = network != "" && network != t.namespace || now.Sub(p.firstSeen) > settleTime
		if network != t.namespace {
			continue
		}
		if rank, env := t.selector.rankOf(pid); rank != "" {
			p.env, found = env, true
			t.noteRank(rank, env)
		}
	}
	t.processes = alive
	if found && t.layout.Local > 0 {
		// A node that is listed under two names gets two daemons, each of which
		// counts only its own ranks as local.
		together := map[string]bool{}
		for _, env := range t.Processes() {
			together[Rank(env, t.selector.OuterStep)] = true
		}
		t.layout.Local = max(t.layout.Local, len(together))
	}
	return found
}

func (t *Tracker) noteRank(rank string, env environ.List) {
	t.seen[rank] = true
	if layout := LayoutOf(env); layout.World >= t.layout.World {
		t.layout = layout
	}
}

// ownedSockets returns the inodes of the ranks' sockets, and notes on the way
// whether they hold an RDMA device or keep a UDP socket.
func (t *Tracker) ownedSockets(isTCP func(inode uint32) bool) map[uint32]bool {
	owned := map[uint32]bool{}
	for pid, p := range t.processes {
		if p.env != nil {
			t.readDescriptors(pid, p, isTCP, owned)
		}
	}
	return owned
}

func (t *Tracker) readDescriptors(pid int, p *process, isTCP func(uint32) bool, owned map[uint32]bool) {
	path := hostfs.Process(pid, "fd")
	dir, err := os.Open(path)
	if err != nil {
		// A process that is exiting refuses too, but has no command line left.
		if errors.Is(err, fs.ErrPermission) && hostfs.Attribute(hostfs.Process(pid, "cmdline")) != "" {
			t.noteGap(reason.HiddenDescriptors)
		}
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	protocols := map[uint32]string{}
	fd := int(dir.Fd())
	var buffer [64]byte
	for _, name := range names {
		n, err := unix.Readlinkat(fd, name, buffer[:])
		if err != nil {
			continue
		}
		target := string(buffer[:n])
		t.deviceOpen = t.deviceOpen || isRDMADevice(target)
		number, isSocket := strings.CutPrefix(target, "socket:[")
		wide, err := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 32)
		if !isSocket || err != nil {
			continue
		}
		inode := uint32(wide)
		owned[inode] = true
		if isTCP(inode) {
			continue
		}
		protocol, again := p.protocols[inode]
		if !again {
			protocol = socketProtocol(path + "/" + name)
		}
		// One that is seen only once is a name lookup or an ioctl.
		if protocols[inode] = protocol; again && strings.HasPrefix(protocol, "UDP") {
			t.noteGap(reason.UDP)
		}
	}
	p.protocols = protocols
}

func socketProtocol(path string) string {
	var name [32]byte
	n, err := unix.Getxattr(path, "system.sockprotoname", name[:])
	if err != nil {
		return ""
	}
	return string(name[:n])
}

func isRDMADevice(path string) bool {
	for _, start := range []string{"/dev/infiniband/uverbs", "/dev/hfi1", "/dev/ipath", "/dev/cxi"} {
		if strings.HasPrefix(path, start) {
			return true
		}
	}
	return false
}

// hasVerbsDevice reports whether there is a real device for a rank to open.
func hasVerbsDevice() bool {
	for _, name := range hostfs.List(hostfs.Dev("infiniband")) {
		info, err := os.Stat(hostfs.Dev("infiniband", name))
		if err == nil && info.Mode()&fs.ModeCharDevice != 0 && strings.HasPrefix(name, "uverbs") {
			return true
		}
	}
	return false
}
