package sampler

import (
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/hostfs"
)

// readIPTotals sums the kernel's IPv4 and IPv6 octets, which gopsutil does not offer.
func readIPTotals() Counters {
	return parseIPTotals(hostfs.Attribute(hostfs.Proc("net/netstat")), hostfs.Attribute(hostfs.Proc("net/snmp6")))
}

func parseIPTotals(netstat, snmp6 string) Counters {
	var rows [][]string
	for line := range strings.Lines(netstat) {
		if strings.HasPrefix(line, "IpExt:") {
			rows = append(rows, strings.Fields(line))
		}
	}
	if len(rows) != 2 || len(rows[0]) != len(rows[1]) {
		return Counters{}
	}
	total := func(name string) Flow {
		i := slices.Index(rows[0], name)
		if i < 0 {
			return Flow{}
		}
		v4, err := strconv.ParseUint(rows[1][i], 10, 63)
		if err != nil {
			return Flow{}
		}
		// The file is absent where IPv6 is off.
		_, rest, _ := strings.Cut(snmp6, "Ip6"+name)
		rest, _, _ = strings.Cut(rest, "\n")
		v6, _ := strconv.ParseUint(strings.TrimSpace(rest), 10, 63)
		return Flow{Bytes: Known(Bytes(v4 + v6))}
	}
	return Counters{Sent: total("OutOctets"), Received: total("InOctets")}
}
