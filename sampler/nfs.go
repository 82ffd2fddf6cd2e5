package sampler

import (
	"net/netip"
	"strings"
)

// nfsStorage returns the NFS mounts, with each set of counters once.
func nfsStorage(mounts []mount) []Storage {
	var storage []Storage
	var table routes
	type superblock struct {
		server   string
		counters Counters
	}
	seenSources := map[string]bool{}
	seenSuperblocks := map[superblock]bool{}
	// Only the mount table has the server's address.
	servers := map[string]netip.Addr{}
	for _, m := range mounts {
		if m.server.IsValid() {
			servers[m.source] = m.server
		}
	}
	for _, m := range mounts {
		if m.fileSystem != "nfs" && m.fileSystem != "nfs4" {
			continue
		}
		// Mounts that share a superblock repeat its counters.
		server, _, _ := strings.Cut(m.source, ":/")
		block := superblock{server: server, counters: m.counters}
		hasTraffic := m.counters.Sent.Bytes.Value+m.counters.Received.Bytes.Value > 0
		repeated := seenSources[m.source] || (seenSuperblocks[block] && hasTraffic)
		seenSources[m.source] = true
		seenSuperblocks[block] = true
		if repeated {
			continue
		}
		if table == nil {
			table = readRoutes()
		}
		storage = append(storage, Storage{
			Kind:       "NFS",
			Name:       m.source,
			RDMA:       m.rdma,
			Interface:  table.lookup(servers[m.source]),
			AgeSeconds: m.ageSeconds,
			Counters:   m.counters,
		})
	}
	return storage
}
