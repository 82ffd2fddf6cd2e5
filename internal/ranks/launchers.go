package ranks

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ibwrap/internal/hostfs"
)

// LauncherWatch finds the launchers among a process and its descendants, and the
// ports that they listen on. On any node, a daemon that is connected to one of
// those ports is the job's, whatever its ranks' variables say.
type LauncherWatch struct {
	root int
	// family holds root and its descendants, and outsiders all other processes.
	family    map[int]*relative
	outsiders map[int]bool
	// newestPID is the id that the kernel had last given out at the last listing.
	newestPID string
	ports     map[uint16]bool
}

// relative is one of the job's processes on the launcher's node.
type relative struct {
	firstSeen time.Time
	// nextLook is when to read its name and ports again.
	nextLook time.Time
	// listening means that it is a launcher whose ports have been found.
	listening bool
}

// WatchLaunchers begins to follow a process. Call Poll often: a step may last a moment.
func WatchLaunchers(pid int) *LauncherWatch {
	return &LauncherWatch{root: pid, family: map[int]*relative{pid: {firstSeen: time.Now()}}, ports: map[uint16]bool{}}
}

// Poll looks for new launchers and ports.
func (w *LauncherWatch) Poll() {
	now := time.Now()
	// A launcher's own descendants are its daemons and ranks.
	if root := w.family[w.root]; root != nil && !root.listening {
		w.findDescendants(now)
	}
	for pid, r := range w.family {
		if now.Before(r.nextLook) {
			continue
		}
		// A script may still exec a launcher, and an srun may wait long for its nodes.
		r.nextLook = now.Add(now.Sub(r.firstSeen) / 8)
		if status, alive := readStatus(pid); alive && isLauncherName(status.name) {
			w.readPorts(pid, r)
		}
	}
}

// Hurry makes the next polls look closely again, as when srun has got its nodes.
func (w *LauncherWatch) Hurry() {
	for _, r := range w.family {
		*r = relative{firstSeen: time.Now(), listening: r.listening}
	}
}

func (w *LauncherWatch) findDescendants(now time.Time) {
	load := hostfs.Attribute(hostfs.Proc("loadavg"))
	newestPID := load[strings.LastIndexByte(load, ' ')+1:]
	if newestPID != "" && newestPID == w.newestPID {
		return
	}
	w.newestPID = newestPID

	family := map[int]*relative{}
	outsiders := map[int]bool{}
	parents := map[int]int{}
	for _, pid := range listPIDs() {
		switch {
		case w.family[pid] != nil:
			family[pid] = w.family[pid]
		case w.outsiders[pid]:
			outsiders[pid] = true
		default:
			status, _ := readStatus(pid)
			parents[pid] = status.parent
		}
	}
	// A child can have a lower id than its parent, once ids have wrapped around.
	for found := true; found; {
		found = false
		for pid, parent := range parents {
			if family[parent] != nil {
				family[pid] = &relative{firstSeen: now}
				delete(parents, pid)
				found = true
			}
		}
	}
	for pid := range parents {
		outsiders[pid] = true
	}
	w.family = family
	w.outsiders = outsiders
}

func (w *LauncherWatch) readPorts(pid int, r *relative) {
	for _, port := range endpointsOf(pid, listListeners).listens {
		w.ports[port] = true
		r.listening = true
	}
}

func listListeners(visit func(*socket)) {
	d, err := openDiag(0)
	if err != nil {
		return
	}
	defer d.close()
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		_ = d.dump(family, listeningStates, visit)
	}
}

// Endpoints returns the launchers' ports so far, on each of this node's addresses.
func (w *LauncherWatch) Endpoints() []netip.AddrPort {
	if len(w.ports) == 0 {
		return nil
	}
	addresses := slices.Concat(slices.Collect(maps.Values(Addresses()))...)
	return onEachAddress(addresses, slices.Collect(maps.Keys(w.ports)))
}

func onEachAddress(addresses []netip.Addr, ports []uint16) (list []netip.AddrPort) {
	for _, address := range addresses {
		for _, port := range ports {
			list = append(list, netip.AddrPortFrom(address, port))
		}
	}
	return list
}
