package faketree

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Traffic is an interface's totals.
type Traffic struct{ Sent, Received, SentPackets, ReceivedPackets uint64 }

// Both returns that many bytes each way, in packets of that size.
func Both(bytes, packetSize uint64) Traffic {
	packets := bytes / packetSize
	return Traffic{Sent: bytes, Received: bytes, SentPackets: packets, ReceivedPackets: packets}
}

// Netdev adds a virtual interface of an ARPHRD type, with "name=text" attributes.
func (tree *Tree) Netdev(name, linkType string, attributes ...string) {
	tree.lastIndex++
	index := strconv.Itoa(tree.lastIndex)
	defaults := []string{"type=" + linkType, "operstate=up", "ifindex=" + index, "iflink=" + index}
	tree.Write("sys/class/net/"+name, append(defaults, attributes...)...)
	tree.netdevs[name] = Traffic{}
	tree.writeNetDev()
}

// Ethernet adds a gigabit adapter.
func (tree *Tree) Ethernet(name string, attributes ...string) {
	tree.Netdev(name, "1", append([]string{"speed=1000", "mtu=1500"}, attributes...)...)
	tree.Attach("sys/class/net/"+name, "pci-"+name, "igb")
}

// Stack adds a virtual interface on top of others.
func (tree *Tree) Stack(name, linkType string, lower ...string) {
	tree.Netdev(name, linkType)
	for _, member := range lower {
		tree.Link("sys/class/net/"+name+"/lower_"+member, "sys/class/net/"+member)
	}
}

// Unplug removes an interface.
func (tree *Tree) Unplug(name string) {
	tree.Remove("sys/class/net/" + name)
	delete(tree.netdevs, name)
	tree.writeNetDev()
}

// Move adds traffic to an interface.
func (tree *Tree) Move(name string, more Traffic) {
	total := tree.netdevs[name]
	total.Sent += more.Sent
	total.Received += more.Received
	total.SentPackets += more.SentPackets
	total.ReceivedPackets += more.ReceivedPackets
	tree.netdevs[name] = total
	tree.writeNetDev()
}

// writeNetDev writes /proc/net/dev from the interfaces' totals.
func (tree *Tree) writeNetDev() {
	lines := []string{"Inter-|   Receive |  Transmit", " face |bytes packets|bytes packets"}
	for _, name := range slices.Sorted(maps.Keys(tree.netdevs)) {
		total := tree.netdevs[name]
		lines = append(lines, fmt.Sprintf("%6s: %d %d 0 0 0 0 0 0 %d %d 0 0 0 0 0 0",
			name, total.Received, total.ReceivedPackets, total.Sent, total.SentPackets))
	}
	tree.Write("proc/net", "dev="+strings.Join(lines, "\n"))
}

// IP sets the kernel's IP totals.
func (tree *Tree) IP(sent, received uint64) {
	tree.Write("proc/net", fmt.Sprintf("netstat=IpExt: InOctets OutOctets\nIpExt: %d %d", received, sent))
}
