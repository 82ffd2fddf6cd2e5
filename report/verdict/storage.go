package verdict

import (
	"slices"

	"ibwrap/profiles"
	"ibwrap/sampler"
)

const (
	// A Lustre read of 50.0 GB on Stampede moved 51.3 GB through the port, and
	// smaller writes up to 5% more than their payload.
	rdmaStorageHeaders, rdmaStorageReplies = 0.05, 0.01
	// TCP costs at most this much without offload, and less where the
	// interface's packet count says so.
	tcpStorageHeaders, tcpStorageReplies = 0.06, 0.03
	tcpHeaderBytes                       = 66
)

func (m *measurement) subtractStorage() {
	type identity struct{ kind, name string }
	earlier := make(map[identity]sampler.Counters, len(m.before.Storage))
	for _, storage := range m.before.Storage {
		earlier[identity{storage.Kind, storage.Name}] = storage.Counters
	}
	var payloads PerTransport[duplex]
	for _, storage := range m.after.Storage {
		id := identity{storage.Kind, storage.Name}
		before, mounted := earlier[id]
		delete(earlier, id)
		payload, rose := difference(before, storage.Counters)
		// LNet's totals outlive a mount, so only NFS starts from zero.
		if rose && hasBytes(storage.Counters) && (hasBytes(before) || !mounted && storage.Name != "") {
			payloads.Of(m.carrier(storage, payload)).add(payload)
		} else {
			m.noteOpaque(storage)
		}
	}
	for _, storage := range m.before.Storage {
		if _, unmounted := earlier[identity{storage.Kind, storage.Name}]; unmounted {
			m.noteOpaque(storage)
		}
	}
	m.usage.RDMAStorage = toBytes(payloads.Verbs[sent].bytes + payloads.Verbs[received].bytes)
	for transport, payload := range payloads.All() {
		total := m.totals.Of(transport)
		for way := range total {
			along, against := payload[way].bytes, payload[1-way].bytes
			overhead := rdmaStorageHeaders*along + rdmaStorageReplies*against
			if transport != profiles.Verbs {
				overhead = min(tcpStorageHeaders*along+tcpStorageReplies*against, tcpHeaderBytes*total[way].packets+0.002*along)
			}
			total.remove(way, along+overhead)
		}
	}
}

func (m *measurement) noteOpaque(storage sampler.Storage) {
	if storage.RDMA && !slices.Contains(m.usage.OpaqueStorage, storage.Kind) {
		m.usage.OpaqueStorage = append(m.usage.OpaqueStorage, storage.Kind)
	}
}

// carrier returns the transport that the storage's traffic is counted under.
func (m *measurement) carrier(storage sampler.Storage, payload duplex) profiles.Transport {
	if storage.RDMA {
		return profiles.Verbs
	}
	if d := m.byName[storage.Interface]; d != nil && d.transport != "" {
		return d.transport
	}
	// With no route known, take the smaller of those that could have held it.
	ipoib, ethernet := &m.totals.IPoIB, &m.totals.Ethernet
	holds := func(d *duplex) bool {
		return d[sent].bytes >= payload[sent].bytes && d[received].bytes >= payload[received].bytes
	}
	if holds(ipoib) && (!holds(ethernet) || ipoib.busier() < ethernet.busier()) {
		return profiles.IPoIB
	}
	return profiles.Ethernet
}
