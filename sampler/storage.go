package sampler

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/hostfs"
)

// readStorage finds the storage whose traffic could pass for the job's.
func readStorage(hasPorts bool) []Storage {
	mounts := parseMountstats(hostfs.Attribute(hostfs.Proc("self/mountstats")))
	// Most nodes have only local mounts, and need not read them twice.
	if len(mounts) == 0 || slices.ContainsFunc(mounts, func(m mount) bool { return strings.HasPrefix(m.fileSystem, "nfs") }) {
		mounts = append(mounts, parseMounts(hostfs.Attribute(hostfs.Proc("mounts")))...)
	}
	storage := nfsStorage(mounts)
	mounted := func(kind, source string) bool {
		return slices.ContainsFunc(mounts, func(m mount) bool { return m.fileSystem == kind && strings.Contains(m.source, source) })
	}
	if mounted("lustre", "") {
		// The servers may be named by TCP addresses and reached through routers.
		rdma := mounted("lustre", "@o2ib") || mounted("lustre", "@kfi") ||
			hostfs.Exists(hostfs.Sys("module/ko2iblnd")) || hostfs.Exists(hostfs.Sys("module/kkfilnd"))
		stats := cmp.Or(hostfs.Attribute(hostfs.Sys("kernel/debug/lnet/stats")), hostfs.Attribute(hostfs.Proc("sys/lnet/stats")))
		storage = append(storage, Storage{Kind: "Lustre", RDMA: rdma && hasPorts, Counters: parseLNetStats(stats)})
	}
	if !hasPorts {
		return storage
	}
	// These tell an ordinary user neither their transport nor their bytes.
	if mounted("gpfs", "") {
		storage = append(storage, Storage{Kind: "GPFS", RDMA: true})
	}
	if mounted("beegfs", "") {
		storage = append(storage, Storage{Kind: "BeeGFS", RDMA: true})
	}
	class := hostfs.Sys("class/nvme")
	if slices.ContainsFunc(hostfs.List(class), func(name string) bool { return hostfs.Attribute(class, name, "transport") == "rdma" }) {
		storage = append(storage, Storage{Kind: "NVMe-oF", RDMA: true})
	}
	return storage
}

func nfsStorage(mounts []mount) []Storage {
	var storage []Storage
	var table routes
	type superblock struct {
		server   string
		counters Counters
	}
	sources, superblocks := map[string]bool{}, map[superblock]bool{}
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
		shared := superblock{server, m.counters}
		repeated := sources[m.source] || superblocks[shared] && m.counters.Sent.Bytes.Value+m.counters.Received.Bytes.Value > 0
		sources[m.source], superblocks[shared] = true, true
		if repeated {
			continue
		}
		if table == nil {
			table = readRoutes()
		}
		storage = append(storage, Storage{Kind: "NFS", Name: m.source, RDMA: m.rdma, Interface: table.lookup(servers[m.source]), Counters: m.counters})
	}
	return storage
}

// parseLNetStats takes send_length and recv_length, the eighth and ninth fields.
func parseLNetStats(text string) Counters {
	fields := strings.Fields(text)
	if len(fields) < 9 {
		return Counters{}
	}
	return parseByteTotals(fields[7], fields[8])
}

func parseByteTotals(sentText, receivedText string) Counters {
	sent, errSent := strconv.ParseUint(sentText, 10, 64)
	received, errReceived := strconv.ParseUint(receivedText, 10, 64)
	if errSent != nil || errReceived != nil {
		return Counters{}
	}
	return Counters{Sent: Flow{Bytes: Known(Bytes(sent))}, Received: Flow{Bytes: Known(Bytes(received))}}
}
