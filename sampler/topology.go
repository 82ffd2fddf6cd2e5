package sampler

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"ibwrap/internal/model/hardware"
)

// uplinkLag is how long mlx5 takes to refresh a switchdev uplink's statistics,
// which it starts to do only when they are read.
const uplinkLag = 100 * time.Millisecond

// markRepeats decides which interfaces count, so that each byte counts once.
func markRepeats(netdevs map[string]*netdev) {
	var hasLiveHardware, hasEnslavedHardware bool
	countedByUpper := map[string]bool{}
	switchesWithRepresentors := map[string]bool{}
	for _, dev := range netdevs {
		if dev.Kind != KindEthernet || dev.bus == "" {
			continue
		}
		hasLiveHardware = hasLiveHardware || !dev.Down
		hasEnslavedHardware = hasEnslavedHardware || dev.enslaved
		switchesWithRepresentors[dev.switchID] = switchesWithRepresentors[dev.switchID] || dev.isRepresentor()
		// Azure's synthetic adapter counts its own bytes and its paired function's.
		for _, lower := range dev.lower {
			countedByUpper[lower] = true
		}
	}
	defaultRouteDevice := readRoutes().lookup(netip.IPv4Unspecified())
	for _, dev := range netdevs {
		switch {
		case dev.Kind == KindLoopback || dev.Kind == KindTunnel:
			dev.Repeats = true
		case dev.Kind == KindIPoIB:
			// A partition's bytes are not in its parent's counters.
			dev.Repeats = dev.stacked && dev.parent == "" && !dev.isPartition(netdevs)
		case dev.bus != "":
			dev.Repeats = countedByUpper[dev.Name] || dev.isRepresentor()
			if switchesWithRepresentors[dev.switchID] && !dev.Repeats {
				dev.lag = max(dev.lag, uplinkLag)
			}
		case dev.stacked:
			dev.Repeats = true
		default:
			// On a host, veths repeat what its adapters count. In a container, the veth
			// with the default route is the way out, and nothing else counts it.
			leadsOut := dev.paired && dev.Name == defaultRouteDevice && !dev.enslaved && !hasEnslavedHardware
			dev.Repeats = dev.Kind == KindEthernet && hasLiveHardware && !leadsOut
		}
	}
}

// isPartition tells a partition from a bond, which has no IPoIB mode.
func (dev *netdev) isPartition(netdevs map[string]*netdev) bool {
	if len(dev.lower) != 1 || dev.Mode == "" {
		return false
	}
	lower := netdevs[dev.lower[0]]
	return lower != nil && lower.Kind == KindIPoIB
}

// isRepresentor reports whether the interface mirrors a virtual function's traffic.
func (dev *netdev) isRepresentor() bool {
	return dev.switchID != "" && (strings.Contains(dev.switchPort, "vf") || strings.Contains(dev.switchPort, "sf"))
}

// maxStacking bounds the walk from a VLAN on a bond on ... to the hardware.
const maxStacking = 8

// attachInterfaces names each port's interfaces, and settles the overlaps that depend on them.
func attachInterfaces(ports []portReading, netdevs []netdev) {
	byName := make(map[string]*netdev, len(netdevs))
	for i := range netdevs {
		byName[netdevs[i].Name] = &netdevs[i]
	}
	for i := range netdevs {
		dev := &netdevs[i]
		if dev.Kind != KindIPoIB || dev.Repeats {
			continue
		}
		if port := portOfIPoIB(dev, ports, byName); port != nil {
			port.Interfaces = append(port.Interfaces, dev.Name)
		}
	}
	for i := range ports {
		if ports[i].Overlap != OverlapIPoIB {
			attachEthernet(&ports[i], netdevs, byName)
		}
	}
}

// portOfIPoIB finds an IPoIB interface's port by its GUID, or else by its hardware.
func portOfIPoIB(dev *netdev, ports []portReading, byName map[string]*netdev) *portReading {
	owner := dev
	if parent := byName[dev.parent]; parent != nil {
		owner = parent
	}
	i := slices.IndexFunc(ports, func(p portReading) bool { return p.guid != "" && p.guid == dev.guid })
	if i < 0 {
		i = slices.IndexFunc(ports, func(p portReading) bool {
			return p.Overlap == OverlapIPoIB && p.sharesHardwareWith(owner)
		})
	}
	if i < 0 {
		return nil
	}
	return &ports[i]
}

func (p *portReading) sharesHardwareWith(dev *netdev) bool {
	return p.bus != "" && p.bus == dev.bus && p.Number == dev.portNumber
}

// attachEthernet finds the interfaces of a port that is not InfiniBand: those that its
// driver names, or else those on the same hardware.
func attachEthernet(port *portReading, netdevs []netdev, byName map[string]*netdev) {
	var members []*netdev
	for _, name := range port.netdevs {
		members = appendCounted(members, byName[name], byName, maxStacking)
	}
	for i := range netdevs {
		if len(port.netdevs) == 0 && !netdevs[i].Repeats && port.sharesHardwareWith(&netdevs[i]) {
			members = append(members, &netdevs[i])
		}
	}
	for _, dev := range members {
		port.Interfaces = append(port.Interfaces, dev.Name)
		if !port.Rate.Known {
			port.Rate = dev.Rate
		}
		// These interfaces count the whole physical port, RDMA included. mlx5 shows a
		// switch id in legacy mode too, so the verdict checks against the kernel's IP totals.
		if d := hardware.DriverNamed(port.Driver); d.UplinkCountsRDMA && dev.switchID != "" || d.HostCountsRDMA && dev.hasVirtualFunctions {
			port.Overlap = OverlapInterfaceLikely
		}
	}
}

// appendCounted adds the interfaces that count dev's bytes.
func appendCounted(members []*netdev, dev *netdev, byName map[string]*netdev, depth int) []*netdev {
	if dev == nil || depth == 0 || slices.Contains(members, dev) {
		return members
	}
	if !dev.Repeats {
		return append(members, dev)
	}
	for _, lower := range dev.lower {
		members = appendCounted(members, byName[lower], byName, depth-1)
	}
	return members
}
