package ranks

import (
	"cmp"
	"net/netip"
	"slices"

	"ibwrap/internal/model/reason"
	"ibwrap/internal/node/rdma"
	"ibwrap/sampler"
)

// Witness is one of the job's nodes, and what its agent saw.
type Witness struct {
	Addresses []netip.Addr
	// Sighting is nil if the agent has not looked.
	Sighting *Sighting
}

// Resolver sorts the accounts of all nodes by what they are to the job.
type Resolver struct {
	jobAddresses map[netip.Addr]bool
	linked       map[*Account]bool
	// ranksFound means that one of the job's ranks was seen on some node. Without
	// that, any of the user's new processes may be the job.
	ranksFound bool
	// onlyLaunchers is that of the Clues.
	onlyLaunchers bool
}

// NewResolver works out which launches are the job's.
func NewResolver(nodes []Witness, clues Clues) *Resolver {
	r := &Resolver{jobAddresses: map[netip.Addr]bool{}, linked: linkLaunches(nodes, clues)}
	r.onlyLaunchers = clues.OnlyLaunchers
	for _, node := range nodes {
		for _, address := range node.Addresses {
			r.jobAddresses[address] = true
		}
		if node.Sighting != nil && slices.ContainsFunc(node.Sighting.Accounts, hasMarkedRank) {
			r.ranksFound = true
		}
	}
	r.ranksFound = r.ranksFound || len(r.linked) > 0
	return r
}

func hasMarkedRank(a Account) bool { return a.ID == Job && a.Seen > 0 }

// standing returns the fixed account that an account counts as.
func (r *Resolver) standing(a *Account) AccountID {
	switch {
	case r.linked[a]:
		return Job
	case a.Foreign:
		return Others
	case a.ID < Bystanders || a.ID == Unowned:
		return a.ID
	case !r.ranksFound:
		return Unowned
	case a.ID == Bystanders || r.onlyLaunchers && a.Key != "":
		return Others
	}
	return Strays
}

// Resolve returns what a node saw of the job, or nil if it has not looked.
func (r *Resolver) Resolve(s *Sighting) *sampler.Ranks {
	if s == nil {
		return nil
	}
	ranks := &sampler.Ranks{Rest: &sampler.OtherSockets{}, GapCode: s.Gap}
	var layout Layout
	// mayBeJob are the accounts whose use of a device counts as the job's.
	mayBeJob := map[AccountID]bool{Job: true, Bystanders: !r.ranksFound, Strays: !r.ranksFound}
	deviceOpen := false
	for i := range s.Accounts {
		a := &s.Accounts[i]
		standing := r.standing(a)
		r.addPeers(ranks, standing, a.Peers)
		if standing == Job {
			ranks.Seen += a.Seen
			ranks.GapCode = cmp.Or(ranks.GapCode, a.Gap)
			layout = widest(layout, a.Layout)
			ranks.Late = ranks.Late || a.Late
			r.addOpen(ranks, a.Open)
		}
		if standing == Job || standing == Unowned {
			mayBeJob[a.ID] = true
			// Of a hidden process it cannot be told.
			deviceOpen = deviceOpen || a.DeviceOpen || a.Hidden
		}
	}
	ranks.World = layout.World
	ranks.Local = layout.Local
	ranks.Nodes = layout.Nodes
	ranks.Gap = ranks.GapCode.Message()
	ranks.Outside = totalOf(ranks.Rest.Outside) + totalOf(ranks.Rest.Services)
	ranks.Unowned = totalOf(ranks.Rest.Unowned)
	for _, use := range s.Adapters {
		adapter := resolveAdapter(use, mayBeJob)
		deviceOpen = deviceOpen || adapter.JobHeld
		ranks.Adapters = append(ranks.Adapters, adapter)
	}
	ranks.NoDeviceOpen = s.HasDevice && !deviceOpen
	if s.Gap == reason.NoSocketList || s.Gap == reason.NoByteCounts {
		ranks.Rest = nil
	}
	return ranks
}

// addPeers files an account's traffic by its standing, and by whether the other
// end is one of the job's nodes.
func (r *Resolver) addPeers(ranks *sampler.Ranks, standing AccountID, peers []Peer) {
	rest := ranks.Rest
	var inside, outside *[]sampler.SocketTotal
	switch standing {
	case Job:
		inside, outside = &ranks.Sockets, &rest.Outside
	case Launchers:
		inside, outside = &rest.Launcher, &rest.Launcher
	case Services:
		inside, outside = &rest.Services, &rest.Services
	case Strays:
		inside, outside = &rest.Strays, &rest.Elsewhere
	case Unowned:
		inside, outside = &rest.Unowned, &rest.Elsewhere
	default:
		inside, outside = &rest.Others, &rest.Others
	}
	strangers := 0
	for _, peer := range peers {
		list := inside
		switch {
		case peer.Address.IsValid() && !r.jobAddresses[peer.Address]:
			strangers++
			list = outside
		case !peer.Address.IsValid() && standing == Job && strangers > maxPeers/2:
			// The lesser peers come last. They are taken for the job's nodes only
			// if most of the greater ones are.
			list = &rest.Unowned
		}
		*list = addByInterface(*list, peer.SocketTotal)
	}
}

func (r *Resolver) addOpen(ranks *sampler.Ranks, peers []Peer) {
	for _, peer := range peers {
		if !peer.Address.IsValid() || r.jobAddresses[peer.Address] {
			ranks.Open = addByInterface(ranks.Open, peer.SocketTotal)
		}
	}
}

func totalOf(sockets []sampler.SocketTotal) (total sampler.Bytes) {
	for _, s := range sockets {
		total += s.Sent + s.Received
	}
	return total
}

func resolveAdapter(use rdma.Use, isJob map[AccountID]bool) sampler.AdapterUse {
	adapter := sampler.AdapterUse{
		Device:        use.Device,
		Modules:       use.Modules,
		KernelPackets: use.KernelPackets,
		Uncounted:     use.Uncounted,
	}
	for _, holding := range use.Holdings {
		if isJob[AccountID(holding.Account)] {
			adapter.JobHeld = true
			adapter.JobPackets += holding.Packets
		} else {
			adapter.Others = append(adapter.Others, holding.Holder)
		}
	}
	return adapter
}
