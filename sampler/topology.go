package sampler

import (
	"net/netip"
	"slices"
	"strings"
	"time"
)

// maxStacking bounds the walk from a VLAN on a bond on ... to the hardware.
const maxStacking = 8

// uplinkLag is how long mlx5 takes to refresh a switchdev uplink's statistics,
// which it starts to do only when they are read.
const uplinkLag = 100 * time.Millisecond

// markRepeats decides which interfaces count, so that each byte counts once.
func markRepeats(netdevs map[string]*netdev) {
	var hardware, hardwareEnslaved bool
	covered := map[string]bool{}
	switches := map[string]bool{}
	for _, dev := range netdevs {
		if dev.Kind != KindEthernet || dev.bus == "" {
			continue
		}
		hardware = hardware || !dev.Down
		hardwareEnslaved = hardwareEnslaved || dev.enslaved
		switches[dev.switchID] = switches[dev.switchID] || dev.representor()
		// Azure's synthetic adapter counts its own bytes and its paired function's.
		for _, lower := range dev.lower {
			covered[lower] = true
		}
	}
	gateway := readRoutes().lookup(netip.IPv4Unspecified())
	for _, dev := range netdevs {
		switch {
		case dev.Kind == KindLoopback || dev.Kind == KindTunnel:
			dev.Repeats = true
		case dev.Kind == KindIPoIB:
			// A partition's bytes are not in its parent's counters.
			dev.Repeats = dev.stacked && dev.parent == "" && !dev.childOfIPoIB(netdevs)
		case dev.bus != "":
			dev.Repeats = covered[dev.Name] || dev.representor()
			if switches[dev.switchID] && !dev.Repeats {
				dev.lag = max(dev.lag, uplinkLag)
			}
		case dev.stacked:
			dev.Repeats = true
		default:
			// A host's veths repeat its adapters. A container's own leads out of it.
			leadsOut := dev.paired && dev.Name == gateway && !dev.enslaved && !hardwareEnslaved
			dev.Repeats = dev.Kind == KindEthernet && hardware && !leadsOut
		}
	}
}

// childOfIPoIB tells a partition from a bond, which has no IPoIB mode.
func (dev *netdev) childOfIPoIB(netdevs map[string]*netdev) bool {
	if len(dev.lower) != 1 || dev.Mode == "" {
		return false
	}
	lower := netdevs[dev.lower[0]]
	return lower != nil && lower.Kind == KindIPoIB
}

// representor reports whether the interface mirrors a virtual function's traffic.
func (dev *netdev) representor() bool {
	return dev.switchID != "" && (strings.Contains(dev.switchPort, "vf") || strings.Contains(dev.switchPort, "sf"))
}

// connect names each port's interfaces, and settles the overlaps that depend on them.
func connect(ports []portReading, netdevs []netdev) {
	byName := make(map[string]*netdev, len(netdevs))
	for i := range netdevs {
		byName[netdevs[i].Name] = &netdevs[i]
	}
	for i := range netdevs {
		if dev := &netdevs[i]; dev.Kind == KindIPoIB && !dev.Repeats {
			if port := portOfIPoIB(dev, ports, byName); port != nil {
				port.Interfaces = append(port.Interfaces, dev.Name)
			}
		}
	}
	for i := range ports {
		if port := &ports[i]; port.Overlap != OverlapIPoIB {
			connectEthernet(port, netdevs, byName)
		}
	}
}

func portOfIPoIB(dev *netdev, ports []portReading, byName map[string]*netdev) *portReading {
	owner := dev
	if parent := byName[dev.parent]; parent != nil {
		owner = parent
	}
	i := slices.IndexFunc(ports, func(p portReading) bool { return p.guid != "" && p.guid == dev.guid })
	if i < 0 {
		i = slices.IndexFunc(ports, func(p portReading) bool { return p.Overlap == OverlapIPoIB && p.shares(owner) })
	}
	if i < 0 {
		return nil
	}
	return &ports[i]
}

func (p *portReading) shares(dev *netdev) bool {
	return p.bus != "" && p.bus == dev.bus && p.Number == dev.portNumber
}

func connectEthernet(port *portReading, netdevs []netdev, byName map[string]*netdev) {
	var members []*netdev
	for _, name := range port.netdevs {
		members = appendCounted(members, byName[name], byName, maxStacking)
	}
	for i := range netdevs {
		if len(port.netdevs) == 0 && !netdevs[i].Repeats && port.shares(&netdevs[i]) {
			members = append(members, &netdevs[i])
		}
	}
	for _, dev := range members {
		port.Interfaces = append(port.Interfaces, dev.Name)
		if !port.Rate.Known {
			port.Rate = dev.Rate
		}
		// These report the whole physical port. mlx5 shows a switch id in legacy
		// mode too, so the classifier checks against the kernel's IP totals.
		if port.Driver == "mlx5" && dev.switchID != "" || port.Driver == "mlx4" && dev.hasVirtualFunctions {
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
