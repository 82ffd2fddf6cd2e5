package ranks

import (
	"maps"
	"net/netip"

	"ibwrap/internal/model/reason"
	"ibwrap/internal/model/traffic"
)

// Traits is what was learnt of an account's processes.
type Traits struct {
	// Seen counts its ranks.
	Seen int `json:"seen,omitempty"`
	Layout
	// DeviceOpen means that a process had an RDMA device open.
	DeviceOpen bool `json:"device_open,omitempty"`
	// Gap says why the account may lack some of its processes' traffic.
	Gap reason.Gap `json:"gap,omitempty"`
	// Hidden means that some process's descriptors could not be read.
	Hidden bool `json:"hidden,omitempty"`
	// Late means that some of its ranks were there before the agent, which was meant to see their start.
	Late bool `json:"late,omitempty"`

	// The rest say whose a launch without the marker is.
	// Marked means that its daemon has since started a rank with the marker.
	Marked bool `json:"marked,omitempty"`
	// Key is that of its [Stint].
	Key string `json:"key,omitempty"`
	// Foreign means that its ranks carry another ibwrap's marker, or are another Slurm job's than the selected one.
	Foreign bool `json:"foreign,omitempty"`
	// SlurmJob is set for a step whose ranks show no variables at all.
	SlurmJob string `json:"slurm_job,omitempty"`
	// Dials are where its daemon is connected to, and Listens the ports that it listens on.
	Dials   []netip.AddrPort `json:"dials,omitempty"`
	Listens []uint16         `json:"listens,omitempty"`
}

// account is a group of processes, and the sums of their sockets that have closed.
type account struct {
	owner traffic.Owner
	Traits
	// isWholeJob is false for a stint's part of the job's account.
	isWholeJob bool
	ranks      map[int]bool
	closed     map[link]totals
	wait       groupWait
}

func newAccount(owner traffic.Owner) *account {
	return &account{owner: owner, ranks: map[int]bool{}, closed: map[link]totals{}}
}

// summarise adds some open sockets to the account's closed ones.
func (a *account) summarise(open []*entry, timed bool) Account {
	sums, wait := maps.Clone(a.closed), a.wait
	for _, e := range open {
		addTraffic(sums, a, e)
		wait.add(e.wait)
	}
	summary := Account{Owner: a.owner, Traits: a.Traits, Peers: peersOf(sums)}
	if timed && a.Seen > 0 {
		summary.Waited = new(wait.seconds())
	}
	return summary
}

// maxLinks returns how many peers the account keeps apart.
func (a *account) maxLinks() int {
	if a.isWholeJob {
		return maxJobsLinks
	}
	return maxLinks
}

// keepsPeers reports whether it matters which hosts the account's sockets lead to.
func (a *account) keepsPeers() bool {
	return a.owner != traffic.Launcher && a.owner != traffic.Others && a.owner != traffic.Services
}

// noteRank counts a rank. Its number is -1 if its variables do not tell.
func (a *account) noteRank(number int, layout Layout) {
	if number >= 0 && len(a.ranks) < maxRanks {
		a.ranks[number] = true
	}
	a.Seen = max(1, len(a.ranks))
	a.Layout = widest(a.Layout, layout)
}

// accounts holds a node's accounts, indexed by id.
type accounts []*account

func newAccounts() accounts {
	list := make(accounts, traffic.Unmarked)
	for id := range list {
		list[id] = newAccount(traffic.Owner(id))
	}
	list[traffic.Job].isWholeJob = true
	return list
}

// addLaunch returns a new account or, past the limit, that of the Strays.
func (list *accounts) addLaunch() *account {
	id := traffic.Owner(len(*list))
	if id >= traffic.Unmarked+maxUnmarked {
		return (*list)[traffic.Strays]
	}
	*list = append(*list, newAccount(id))
	return (*list)[id]
}
