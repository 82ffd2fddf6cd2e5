package observer

import (
	"net/netip"
	"slices"

	"ibwrap/internal/model/reason"
	"ibwrap/internal/model/traffic"
	"ibwrap/internal/node/ranks"
	"ibwrap/internal/node/rdma"
	"ibwrap/sampler"
)

// These types are part of the spool's format, version 1. They repeat those of ranks
// on purpose: the agents' protocol may change with every release, and these may only
// gain keys. Each field means what the one of that name means there.

// storedOwner is an account's number in a spool.
type storedOwner int

// storedOwners gives each number its meaning, for ever.
var storedOwners = [firstStoredUnmarked]traffic.Owner{
	0: traffic.Job,        // the job's ranks
	1: traffic.Launcher,   // launchers and their daemons
	2: traffic.Others,     // other users and jobs, and the kernel
	3: traffic.Services,   // the ranks' sockets to ports below 1024
	4: traffic.Bystanders, // the user's processes that are no ranks
	5: traffic.Strays,     // the user's ranks of no known launch, and sockets that no poll saw
	6: traffic.Unowned,    // sockets whose owner was not found
}

// firstStoredUnmarked and all above it are launches that were not known to be the job's.
const firstStoredUnmarked storedOwner = 7

func storeOwner(id traffic.Owner) storedOwner {
	if id >= traffic.Unmarked {
		return firstStoredUnmarked + storedOwner(id-traffic.Unmarked)
	}
	return storedOwner(slices.Index(storedOwners[:], id))
}

func (o storedOwner) load() traffic.Owner {
	switch {
	case o < 0:
		return traffic.Unowned
	case o < firstStoredUnmarked:
		return storedOwners[o]
	}
	return traffic.Unmarked + traffic.Owner(o-firstStoredUnmarked)
}

type storedActivity struct {
	Accounts  []storedAccount `json:"accounts,omitempty"`
	Adapters  []storedAdapter `json:"adapters,omitempty"`
	Gap       reason.Gap      `json:"gap,omitempty"`
	HasDevice bool            `json:"has_device,omitempty"`
}

func storeActivity(s *ranks.Activity) *storedActivity {
	return &storedActivity{convert(s.Accounts, storeAccount), convert(s.Adapters, storeAdapter), s.Gap, s.HasDevice}
}

func (s *storedActivity) load() *ranks.Activity {
	return &ranks.Activity{
		Accounts:  convert(s.Accounts, storedAccount.load),
		Adapters:  convert(s.Adapters, storedAdapter.load),
		Gap:       s.Gap,
		HasDevice: s.HasDevice,
	}
}

type storedAccount struct {
	Owner storedOwner `json:"id"`
	storedLayout
	Seen       int              `json:"seen,omitempty"`
	DeviceOpen bool             `json:"device_open,omitempty"`
	Gap        reason.Gap       `json:"gap,omitempty"`
	Hidden     bool             `json:"hidden,omitempty"`
	Marked     bool             `json:"marked,omitempty"`
	Key        string           `json:"key,omitempty"`
	Foreign    bool             `json:"foreign,omitempty"`
	SlurmJob   string           `json:"slurm_job,omitempty"`
	Dials      []netip.AddrPort `json:"dials,omitempty"`
	Listens    []uint16         `json:"listens,omitempty"`
	Peers      []storedPeer     `json:"peers,omitempty"`
	Waited     *float64         `json:"waited,omitempty"`
}

type storedLayout struct {
	World int `json:"world,omitempty"`
	Local int `json:"local,omitempty"`
	Nodes int `json:"nodes,omitempty"`
}

type storedPeer struct {
	Address netip.Addr `json:"address,omitzero"`
	sampler.SocketTotal
}

func storeAccount(a ranks.Account) storedAccount {
	return storedAccount{
		storeOwner(a.Owner), storedLayout(a.Layout), a.Seen, a.DeviceOpen, a.Gap, a.Hidden, a.Marked, a.Key, a.Foreign,
		a.SlurmJob, a.Dials, a.Listens, convert(a.Peers, func(p ranks.Peer) storedPeer { return storedPeer(p) }), a.Waited,
	}
}

func (a storedAccount) load() ranks.Account {
	traits := ranks.Traits{
		Layout: ranks.Layout(a.storedLayout), Seen: a.Seen, DeviceOpen: a.DeviceOpen, Gap: a.Gap, Hidden: a.Hidden,
		Marked: a.Marked, Key: a.Key, Foreign: a.Foreign, SlurmJob: a.SlurmJob, Dials: a.Dials, Listens: a.Listens,
	}
	peers := convert(a.Peers, func(p storedPeer) ranks.Peer { return ranks.Peer(p) })
	return ranks.Account{Owner: a.Owner.load(), Traits: traits, Peers: peers, Waited: a.Waited}
}

type storedAdapter struct {
	Device        string          `json:"device"`
	Holdings      []storedHolding `json:"holdings,omitempty"`
	Modules       []string        `json:"modules,omitempty"`
	KernelPackets sampler.Packets `json:"kernel_packets,omitempty"`
	Uncounted     bool            `json:"uncounted,omitempty"`
	HiddenIPoIB   bool            `json:"hidden_ipoib,omitempty"`
}

type storedHolding struct {
	Owner storedOwner `json:"account"`
	sampler.Holder
	Packets sampler.Packets `json:"packets,omitempty"`
}

func storeAdapter(u rdma.Use) storedAdapter {
	holdings := convert(u.Holdings, func(h rdma.Holding) storedHolding {
		return storedHolding{storeOwner(h.Owner), h.Holder, h.Packets}
	})
	return storedAdapter{u.Device, holdings, u.Modules, u.KernelPackets, u.Uncounted, u.HiddenIPoIB}
}

func (a storedAdapter) load() rdma.Use {
	holdings := convert(a.Holdings, func(h storedHolding) rdma.Holding {
		return rdma.Holding{Owner: h.Owner.load(), Holder: h.Holder, Packets: h.Packets}
	})
	return rdma.Use{
		Device: a.Device, Holdings: holdings, Modules: a.Modules, KernelPackets: a.KernelPackets,
		Uncounted: a.Uncounted, HiddenIPoIB: a.HiddenIPoIB,
	}
}

func convert[From, To any](list []From, one func(From) To) (converted []To) {
	for _, item := range list {
		converted = append(converted, one(item))
	}
	return converted
}
