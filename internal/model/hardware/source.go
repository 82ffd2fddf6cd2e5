package hardware

import "strings"

// Source is a pair of counters, as paths from the port's directory. Files
// after the first in a direction are added where they exist.
type Source struct {
	Name           string
	Sent, Received []string
	Unit           Unit
}

// Unit is the number of bytes that one count stands for.
type Unit uint64

// The units. A counter in Packets counts no bytes.
const (
	Packets Unit = 0
	Octets  Unit = 1
	Words   Unit = 4
	Flits   Unit = 8
)

// pmaSource is the name of the counters that perfquery asks for too.
const pmaSource = "counters"

// pmaCounters are the standard InfiniBand data counters.
func pmaCounters(u Unit) Source {
	return sourceInDir(pmaSource, u, "port_xmit_data", "port_rcv_data")
}

// sourceInDir names counters in one directory. "a+b" is the sum of the files a and b.
func sourceInDir(dir string, u Unit, sent, received string) Source {
	paths := func(names string) (joined []string) {
		for name := range strings.SplitSeq(names, "+") {
			joined = append(joined, dir+"/"+name)
		}
		return joined
	}
	return Source{Name: strings.TrimLeft(dir, "./"), Sent: paths(sent), Received: paths(received), Unit: u}
}

// hwCounters are a driver's own counters of a port.
func hwCounters(u Unit, sent, received string) Source {
	return sourceInDir("hw_counters", u, sent, received)
}

// deviceHWCounters is for drivers whose older versions count per device, not per port.
func deviceHWCounters(sent, received string) Source {
	return sourceInDir("../../hw_counters", Octets, sent, received)
}

// IsPMA reports whether a source is the port's performance management agent.
func (s Source) IsPMA() bool { return s.Name == pmaSource }
