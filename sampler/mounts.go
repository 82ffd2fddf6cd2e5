package sampler

import (
	"net/netip"
	"strings"
)

type mount struct {
	source, fileSystem string
	server             netip.Addr
	rdma               bool
	counters           Counters
}

// parseMountstats reads /proc/self/mountstats; see fs/nfs/super.c.
func parseMountstats(text string) []mount {
	var mounts []mount
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) >= 8 && fields[0] == "device" {
			mounts = append(mounts, mount{source: fields[1], fileSystem: fields[7]})
		}
		if len(fields) < 2 || len(mounts) == 0 {
			continue
		}
		switch m := &mounts[len(mounts)-1]; {
		case fields[0] == "opts:":
			m.readOptions(fields[1])
		case fields[0] == "xprt:":
			m.rdma = m.rdma || fields[1] == "rdma"
		case fields[0] == "bytes:" && len(fields) > 6:
			// The fifth and sixth figures are what crossed the network.
			m.counters = parseByteTotals(fields[6], fields[5])
		}
	}
	return mounts
}

// parseMounts reads /proc/mounts.
func parseMounts(text string) []mount {
	var mounts []mount
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 4 {
			m := mount{source: fields[0], fileSystem: fields[2]}
			m.readOptions(fields[3])
			mounts = append(mounts, m)
		}
	}
	return mounts
}

func (m *mount) readOptions(options string) {
	host, _, _ := strings.Cut(m.source, ":/")
	m.server, _ = netip.ParseAddr(host)
	for option := range strings.SplitSeq(options, ",") {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "addr":
			m.server, _ = netip.ParseAddr(value)
		case "proto":
			m.rdma = strings.HasPrefix(value, "rdma")
		}
	}
}
