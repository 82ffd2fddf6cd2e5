package sampler

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/hostfs"
)

// readStorage finds the storage whose traffic could pass for the job's. hasPorts
// says whether the node has RDMA ports that storage could use.
func readStorage(hasPorts bool) []Storage {
	mounts := readMounts()
	storage := nfsStorage(mounts)
	if isMounted(mounts, "lustre") {
		rdma := hasPorts && lustreMayUseRDMA(mounts)
		storage = append(storage, Storage{Kind: "Lustre", RDMA: rdma, Counters: readLNetStats()})
	}
	if !hasPorts {
		return storage
	}
	// These tell an ordinary user neither their transport nor their bytes.
	if isMounted(mounts, "gpfs") {
		storage = append(storage, Storage{Kind: "GPFS", RDMA: true})
	}
	if isMounted(mounts, "beegfs") {
		storage = append(storage, Storage{Kind: "BeeGFS", RDMA: true})
	}
	if hasNVMeOverRDMA() {
		storage = append(storage, Storage{Kind: "NVMe-oF", RDMA: true})
	}
	return storage
}

// readMounts returns the mounts of mountstats and, where it adds something, those of
// /proc/mounts after them. Most nodes have no NFS, and need only the first file.
func readMounts() []mount {
	mounts := parseMountstats(hostfs.Attribute(hostfs.Proc("self/mountstats")))
	hasNFS := slices.ContainsFunc(mounts, func(m mount) bool { return strings.HasPrefix(m.fileSystem, "nfs") })
	if len(mounts) == 0 || hasNFS {
		mounts = append(mounts, parseMounts(hostfs.Attribute(hostfs.Proc("mounts")))...)
	}
	return mounts
}

func isMounted(mounts []mount, fileSystem string) bool {
	return slices.ContainsFunc(mounts, func(m mount) bool { return m.fileSystem == fileSystem })
}

func lustreMayUseRDMA(mounts []mount) bool {
	for _, m := range mounts {
		if m.fileSystem == "lustre" && (strings.Contains(m.source, "@o2ib") || strings.Contains(m.source, "@kfi")) {
			return true
		}
	}
	// The servers may be named by TCP addresses, and reached by RDMA through routers.
	return hostfs.Exists(hostfs.Sys("module/ko2iblnd")) || hostfs.Exists(hostfs.Sys("module/kkfilnd"))
}

func readLNetStats() Counters {
	inDebugfs := hostfs.Attribute(hostfs.Sys("kernel/debug/lnet/stats"))
	inProc := hostfs.Attribute(hostfs.Proc("sys/lnet/stats"))
	return parseLNetStats(cmp.Or(inDebugfs, inProc))
}

func hasNVMeOverRDMA() bool {
	class := hostfs.Sys("class/nvme")
	return slices.ContainsFunc(hostfs.List(class), func(name string) bool {
		return hostfs.Attribute(class, name, "transport") == "rdma"
	})
}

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
			Kind:      "NFS",
			Name:      m.source,
			RDMA:      m.rdma,
			Interface: table.lookup(servers[m.source]),
			Counters:  m.counters,
		})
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
