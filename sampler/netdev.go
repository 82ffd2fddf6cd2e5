package sampler

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/net"

	"ibwrap/internal/hostfs"
)

// Link types, from linux/if_arp.h.
const (
	arpEthernet   = "1"
	arpInfiniBand = "32"
	arpLoopback   = "772"
)

// maxGone bounds the vanished interfaces that a resident sampler remembers.
const maxGone = 256

// netdev is an interface with its place in the topology.
type netdev struct {
	Interface
	// bus is the hardware behind it, and empty for a virtual interface.
	bus, guid, parent string
	portNumber        int
	lower             []string
	// stacked marks a bond, bridge or VLAN; enslaved one of their members.
	stacked, enslaved bool
	// paired marks one end of a veth, or a macvlan whose parent is out of sight.
	paired bool
	// switchID and switchPort place it on an adapter's embedded switch.
	switchID, switchPort string
	hasVirtualFunctions  bool
	lag                  time.Duration
}

// interfaceReader joins /proc/net/dev, through gopsutil, to /sys/class/net.
type interfaceReader struct {
	guard guard[[]netdev]
	known map[string]*netdev
}

func (r *interfaceReader) read(full bool) ([]netdev, error) {
	stats, err := net.IOCounters(true)
	if err == nil && len(stats) == 0 {
		err = errors.New("it lists no interface")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", hostfs.Proc("net/dev"), err)
	}
	current := make(map[string]*netdev, len(stats))
	changed := full
	for _, stat := range stats {
		dev := r.known[stat.Name]
		if dev == nil || dev.Gone || full && dev.Index != readIndex(stat.Name) {
			dev, changed = describeNetdev(stat.Name), true
		}
		dev.Sent = Flow{Bytes: Known(Bytes(stat.BytesSent)), Packets: Known(Packets(stat.PacketsSent))}
		dev.Received = Flow{Bytes: Known(Bytes(stat.BytesRecv)), Packets: Known(Packets(stat.PacketsRecv))}
		current[stat.Name] = dev
	}
	if changed {
		addUnseenIPoIB(current)
		for _, dev := range current {
			dev.readLink()
		}
		markRepeats(current)
	}
	r.keepVanished(current)
	r.known = current

	netdevs := make([]netdev, 0, len(current))
	for _, name := range slices.Sorted(maps.Keys(current)) {
		netdevs = append(netdevs, *current[name])
	}
	return netdevs, nil
}

// addUnseenIPoIB adds, without counters, IPoIB interfaces that only sysfs
// shows. Their traffic is in the port's counters all the same.
func addUnseenIPoIB(current map[string]*netdev) {
	for _, name := range hostfs.List(hostfs.Sys("class/net")) {
		if current[name] == nil && hostfs.Attribute(hostfs.Sys("class/net", name, "type")) == arpInfiniBand {
			current[name] = describeNetdev(name)
		}
	}
}

// keepVanished carries over the last counters of interfaces that are gone.
func (r *interfaceReader) keepVanished(current map[string]*netdev) {
	renamed := make(map[int]bool, len(current))
	for _, dev := range current {
		renamed[dev.Index] = dev.Index != 0
	}
	kept := 0
	for name, dev := range r.known {
		if current[name] == nil && !dev.Repeats && !renamed[dev.Index] && kept < maxGone {
			dev.Gone = dev.Sent.Bytes.Known
			current[name] = dev
			kept++
		}
	}
}

func readIndex(name string) int {
	index, _ := strconv.Atoi(hostfs.Attribute(hostfs.Sys("class/net", name, "ifindex")))
	return index
}

func describeNetdev(name string) *netdev {
	dir := hostfs.Sys("class/net", name)
	dev := &netdev{Interface: Interface{Name: name, Index: readIndex(name)}}
	switch linkType := hostfs.Attribute(dir, "type"); {
	case linkType == arpLoopback || linkType == "" && name == "lo":
		dev.Kind = KindLoopback
		return dev
	case linkType == arpEthernet:
		dev.Kind = KindEthernet
	case linkType == arpInfiniBand:
		dev.Kind = KindIPoIB
		dev.guid = lastEightBytes(hostfs.Attribute(dir, "address"))
		dev.parent = hostfs.Attribute(dir, "parent")
	case linkType == "":
		dev.Kind = KindUnknown
	default:
		dev.Kind = KindTunnel
		return dev
	}
	for _, entry := range hostfs.List(dir) {
		if lower, ok := strings.CutPrefix(entry, "lower_"); ok {
			dev.lower = append(dev.lower, lower)
		}
		// Kernels before 3.13 have no lower_ links.
		dev.stacked = dev.stacked || entry == "bonding" || entry == "bridge"
		dev.enslaved = dev.enslaved || entry == "master"
	}
	dev.stacked = dev.stacked || len(dev.lower) > 0
	if hostfs.Exists(dir, "device") {
		dev.describeHardware(dir)
	} else {
		dev.paired = hostfs.Attribute(dir, "iflink") != strconv.Itoa(dev.Index) &&
			!strings.Contains(hostfs.Attribute(dir, "uevent"), "DEVTYPE=")
	}
	return dev
}

func (dev *netdev) describeHardware(dir string) {
	device := filepath.Join(dir, "device")
	if dev.bus, _ = filepath.EvalSymlinks(device); dev.bus == "" {
		dev.bus = device
	}
	port := hostfs.Attribute(dir, "dev_port")
	if port == "" {
		// Newer kernels log a warning when dev_id is read.
		port = hostfs.Attribute(dir, "dev_id")
	}
	number, _ := strconv.ParseInt(port, 0, 16)
	dev.portNumber = int(number) + 1
	dev.switchID = hostfs.Attribute(dir, "phys_switch_id")
	dev.switchPort = hostfs.Attribute(dir, "phys_port_name")
	functions, _ := strconv.Atoi(hostfs.Attribute(device, "sriov_numvfs"))
	dev.hasVirtualFunctions = functions > 0 || hostfs.Exists(device, "virtfn0")
	dev.lag = interfaceLag(hostfs.LinkName(device, "driver"), dev.hasVirtualFunctions)
}

func (dev *netdev) readLink() {
	if dev.Kind != KindEthernet && dev.Kind != KindIPoIB {
		return
	}
	dir := hostfs.Sys("class/net", dev.Name)
	dev.Down = hostfs.Attribute(dir, "operstate") == "down"
	dev.MTU, _ = strconv.Atoi(hostfs.Attribute(dir, "mtu"))
	if dev.Kind == KindIPoIB {
		dev.Mode = hostfs.Attribute(dir, "mode")
	}
	// An unknown speed reads as -1, 65535 or 4294967295, by driver.
	if megabits, err := strconv.ParseUint(hostfs.Attribute(dir, "speed"), 10, 31); err == nil && megabits != 0 && megabits != 65535 {
		dev.Rate = Known(BitRate(megabits * 1e6))
	}
}
