package sampler

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"strconv"
	"strings"

	"ibwrap/internal/base/hostfs"
)

type route struct {
	prefix netip.Prefix
	device string
}

// routes is the main IPv4 table, from /proc/net/route.
type routes []route

func readRoutes() routes { return parseRoutes(hostfs.Attribute(hostfs.Proc("net/route"))) }

func parseRoutes(text string) routes {
	var table routes
	for line := range strings.Lines(text) {
		// Iface Destination Gateway Flags RefCnt Use Metric Mask
		fields := strings.Fields(line)
		if len(fields) < 8 {
			continue
		}
		destination, errDestination := strconv.ParseUint(fields[1], 16, 32)
		mask, errMask := strconv.ParseUint(fields[7], 16, 32)
		if errDestination != nil || errMask != nil {
			continue
		}
		var address [4]byte
		binary.NativeEndian.PutUint32(address[:], uint32(destination))
		prefix := netip.PrefixFrom(netip.AddrFrom4(address), bits.OnesCount64(mask))
		table = append(table, route{prefix: prefix, device: fields[0]})
	}
	return table
}

// lookup returns the interface of the longest matching route, or "".
func (table routes) lookup(address netip.Addr) string {
	device := ""
	longest := -1
	for _, r := range table {
		if r.prefix.Contains(address) && r.prefix.Bits() > longest {
			device = r.device
			longest = r.prefix.Bits()
		}
	}
	return device
}
