package verdict_test

import (
	"math"
	"net/netip"
	"time"

	"ibwrap/internal/ranks"
	"ibwrap/internal/rdma"
	"ibwrap/internal/reason"
	"ibwrap/profiles"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// blindness is evidence of the job's TCP that the agents did not get.
type blindness int

const (
	seesAll blindness = iota
	// ownerNotFound is sockets that closed between two polls.
	ownerNotFound
	// launchNotLinked is ranks that could not be tied to the launcher.
	launchNotLinked
	// socketsNotCounted is UDP, or notices that were lost.
	socketsNotCounted
	// ranksNotSeen is no process of the job seen on any node.
	ranksNotSeen
	// storageNotRead is no reading of any storage.
	storageNotRead
	blindnesses
)

const (
	tcpSegment      = 1448
	tcpHeaders      = 66
	rdmaHeaders     = 30
	pollSeconds     = 3
	sequenceNumbers = 1 << 24
)

func counters(f flow, packets flow) sampler.Counters {
	one := func(bytes, packets float64) sampler.Flow {
		return sampler.Flow{Bytes: sampler.Known(sampler.Bytes(bytes)), Packets: sampler.Known(sampler.Packets(packets))}
	}
	return sampler.Counters{Sent: one(f.sent, packets.sent), Received: one(f.received, packets.received)}
}

// onWire adds headers to a payload, and an acknowledgement for every few packets of the other direction.
func onWire(payload flow, packetSize, headers float64) (bytes, packets flow) {
	data := payload.times(1 / packetSize)
	packets = data.plus(flow{data.received, data.sent}.times(0.25))
	return payload.plus(packets.times(headers)), packets
}

func (t *truth) storageOnRDMA(n *nodeTruth) flow {
	if t.storage == nfsOverTCP {
		return flow{}
	}
	return n.storage
}

func (t *truth) othersTCP(n *nodeTruth) flow {
	if t.storage == nfsOverTCP {
		return n.neighbourTCP.plus(n.storage)
	}
	return n.neighbourTCP
}

func (t *truth) tcpInterface() string {
	if t.tcpOnIPoIB {
		return "ib0"
	}
	return "eth0"
}

// snapshot returns the node's counters after a share of the job: 0 or 1.
func (t *truth) snapshot(n *nodeTruth, share float64, blind blindness) *sampler.Snapshot {
	tcp, tcpPackets := onWire(n.tcp.plus(n.output).plus(t.othersTCP(n)).times(share), tcpSegment, tcpHeaders)
	verbs, _ := onWire(n.verbs.times(share), t.jobPacket, rdmaHeaders)
	storage, _ := onWire(t.storageOnRDMA(n).times(share), t.storagePacket, rdmaHeaders)
	neighbour, _ := onWire(n.neighbourVerbs.times(share), 4096, rdmaHeaders)
	port := verbs.plus(storage).plus(neighbour)
	ethernet, ethernetPackets := n.background.times(share), n.background.times(share/200)
	var ipoib, ipoibPackets flow
	if t.tcpOnIPoIB {
		ipoib, ipoibPackets = tcp, tcpPackets
		port = port.plus(tcp).plus(tcpPackets.times(34))
	} else {
		ethernet, ethernetPackets = ethernet.plus(tcp), ethernetPackets.plus(tcpPackets)
	}
	return &sampler.Snapshot{
		Time: time.Unix(0, int64(share*t.seconds*1e9)),
		Ports: []sampler.Port{{
			Device: "hca", Number: 1, Driver: t.driver, Overlap: sampler.OverlapIPoIB, Interfaces: []string{"ib0"},
			Rate: sampler.Known[sampler.BitRate](100e9), Counters: counters(port, flow{}),
		}},
		Interfaces: []sampler.Interface{
			{Name: "ib0", Kind: sampler.KindIPoIB, Mode: "datagram", Counters: counters(ipoib, ipoibPackets)},
			{Name: "eth0", Kind: sampler.KindEthernet, Rate: sampler.Known[sampler.BitRate](10e9), Counters: counters(ethernet, ethernetPackets)},
		},
		Storage: t.mounts(n.storage.times(share), blind),
	}
}

func (t *truth) mounts(io flow, blind blindness) []sampler.Storage {
	var mount sampler.Storage
	switch t.storage {
	case noStorage:
		return nil
	case nfsOverTCP:
		mount = sampler.Storage{Kind: "NFS", Name: "nas:/x", Interface: t.tcpInterface(), Counters: counters(io, flow{})}
	case nfsOverRDMA:
		mount = sampler.Storage{Kind: "NFS", Name: "nas:/x", RDMA: true, Counters: counters(io, flow{})}
	case lustre:
		mount = sampler.Storage{Kind: "Lustre", RDMA: true}
		if t.rpcStats {
			// Full RPCs are a power of two already, and small ones are rounded up.
			mount.AtMost = true
			mount.Counters = counters(io.times(math.Sqrt(4096/t.storagePacket)), flow{})
		}
	case gpfs:
		mount = sampler.Storage{Kind: "GPFS", RDMA: true}
	}
	if blind == storageNotRead {
		mount.Counters = sampler.Counters{}
	}
	return []sampler.Storage{mount}
}

// adapter is a node's RDMA netlink during the job's busiest interval.
type adapter struct {
	*truth
	node *nodeTruth
	// share is how much of the job's traffic has passed.
	share float64
}

const rankThread, neighbourThread, daemonThread = 1, 2, 3

func (*adapter) Devices() []string { return []string{"hca"} }

// users returns a protection domain for each user, with its packets so far as its sequence numbers.
func (a *adapter) users() (list []rdma.Resource) {
	add := func(thread int, module string, packets flow) {
		if a.driver == "irdma" {
			packets = flow{}
		}
		number := uint32(len(list))
		list = append(list, rdma.Resource{
			Thread: thread, Module: module, Domain: number, HasDomain: true, Number: number, Reliable: true, Ready: true,
			SendSequence:    uint32(math.Mod(sequenceNumbers-9+a.share*packets.sent, sequenceNumbers)),
			ReceiveSequence: uint32(math.Mod(12345+a.share*packets.received, sequenceNumbers)),
		})
	}
	switch {
	case a.hiddenQueuePairs && a.holdsAdapter:
		add(rankThread, "", flow{})
	case a.holdsAdapter:
		add(rankThread, "", a.node.verbs.times(1/a.jobPacket))
	}
	if a.node.neighbourVerbs.both() > 0 {
		add(neighbourThread, "", a.node.neighbourVerbs.times(1.0/4096))
	}
	switch storage := a.node.storage.times(1 / a.storagePacket); a.storage {
	case nfsOverRDMA:
		add(0, "rpcrdma", storage)
	case lustre:
		add(0, "ko2iblnd", storage)
	case gpfs:
		add(daemonThread, "", storage)
	default:
	}
	return list
}

func (a *adapter) Domains(string) ([]rdma.Resource, error) { return a.users(), nil }

func (a *adapter) QueuePairs(string) ([]rdma.Resource, error) { return a.users(), nil }

func (a *adapter) PortPackets(string) sampler.Reading[sampler.Packets] {
	n := a.node
	packets := n.verbs.both()/a.jobPacket + a.storageOnRDMA(n).both()/a.storagePacket + n.neighbourVerbs.both()/4096
	return sampler.Known(sampler.Packets(1.25 * a.share * packets))
}

// adapterUses runs the agent's own tracker over the busiest interval, and scales
// what it counted up to the whole job.
func (t *truth) adapterUses(n *nodeTruth, blind blindness) []rdma.Use {
	if t.silentNetlink {
		return nil
	}
	ownerOf := func(thread int) rdma.Owner {
		if thread == rankThread && blind != ranksNotSeen {
			return rdma.Owner{}
		}
		return rdma.Owner{Account: int(ranks.Others), Holder: sampler.Holder{Name: "other", Daemon: thread == daemonThread}}
	}
	source := &adapter{truth: t, node: n}
	tracker := rdma.NewTracker(source)
	for _, share := range []float64{0, min(1, t.burstiness*pollSeconds/t.seconds)} {
		source.share = share
		tracker.ListHolders(ownerOf)
		tracker.CountPacketsNow()
	}
	uses := tracker.Uses()
	scale := func(packets *sampler.Packets) { *packets = sampler.Packets(float64(*packets) / source.share) }
	scale(&uses[0].KernelPackets)
	for i := range uses[0].Holdings {
		scale(&uses[0].Holdings[i].Packets)
	}
	return uses
}

func (t *truth) sighting(i int, blind blindness) *ranks.Sighting {
	n := &t.nodes[i]
	// Any other node of the job will do as the peer.
	peer := addressOf((i + 1) % len(t.nodes))
	peers := func(f flow) []ranks.Peer {
		total := sampler.SocketTotal{Interface: t.tcpInterface(), Sent: sampler.Bytes(f.sent), Received: sampler.Bytes(f.received)}
		return []ranks.Peer{{Address: peer, SocketTotal: total}}
	}
	job := ranks.Account{ID: ranks.Job, Traits: ranks.Traits{
		Seen: 1, Layout: ranks.Layout{World: len(t.nodes), Local: 1}, DeviceOpen: t.holdsAdapter,
	}}
	s := &ranks.Sighting{HasDevice: true, Adapters: t.adapterUses(n, blind), Accounts: []ranks.Account{
		{ID: ranks.Launchers, Peers: peers(n.output)},
		{ID: ranks.Others, Peers: peers(t.othersTCP(n))},
	}}
	switch blind {
	case ownerNotFound, ranksNotSeen:
		s.Accounts = append(s.Accounts, ranks.Account{ID: ranks.Unowned, Peers: peers(n.tcp)})
	case launchNotLinked:
		s.Accounts = append(s.Accounts, ranks.Account{ID: ranks.Strays, Peers: peers(n.tcp)})
	case socketsNotCounted:
		job.Gap = reason.UDP
	default:
		job.Peers = peers(n.tcp)
	}
	if blind != ranksNotSeen {
		s.Accounts = append(s.Accounts, job)
	}
	return s
}

func addressOf(node int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(1 + node)}) }

// judge takes the evidence through the same steps as a wrapped job's.
func (t *truth) judge(profile *profiles.Profile, blind blindness) verdict.Result {
	witnesses := make([]ranks.Witness, len(t.nodes))
	for i := range witnesses {
		witnesses[i] = ranks.Witness{Addresses: []netip.Addr{addressOf(i)}, Sighting: t.sighting(i, blind)}
	}
	nodes := make([]verdict.Node, len(t.nodes))
	resolver := ranks.NewResolver(witnesses, ranks.Clues{})
	for i := range nodes {
		seen := resolver.Resolve(witnesses[i].Sighting)
		usage := verdict.Measure(t.snapshot(&t.nodes[i], 0, blind), t.snapshot(&t.nodes[i], 1, blind), seen, profile)
		nodes[i] = verdict.Node{Usage: &usage, Ranks: seen}
	}
	return verdict.Judge(nodes, verdict.Listed, profile)
}
