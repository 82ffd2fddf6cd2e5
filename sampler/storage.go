package sampler

import (
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/base/hostfs"
)

// readStorage finds the storage whose traffic could pass for the job's. hasPorts
// says whether the node has RDMA ports that storage could use.
func readStorage(hasPorts bool, depth readDepth) []Storage {
	mounts := readMounts()
	storage := nfsStorage(mounts)
	if slices.ContainsFunc(mounts, func(m mount) bool { return m.fileSystem == "lustre" }) {
		storage = append(storage, lustreStorage(mounts, hasPorts, depth))
	}
	if !hasPorts {
		return storage
	}
	for _, kind := range otherNetworkFileSystems(mounts) {
		storage = append(storage, Storage{Kind: kind, RDMA: true})
	}
	if counters, found := readNVMeOverRDMA(); found {
		storage = append(storage, Storage{Kind: "NVMe-oF", RDMA: true, Counters: counters})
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

func parseByteTotals(sentText, receivedText string) Counters {
	sent, errSent := strconv.ParseUint(sentText, 10, 64)
	received, errReceived := strconv.ParseUint(receivedText, 10, 64)
	if errSent != nil || errReceived != nil {
		return Counters{}
	}
	return byteTotals(Bytes(sent), Bytes(received))
}

func byteTotals(sent, received Bytes) Counters {
	return Counters{Sent: Flow{Bytes: Known(sent)}, Received: Flow{Bytes: Known(received)}}
}
