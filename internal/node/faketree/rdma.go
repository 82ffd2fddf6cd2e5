package faketree

import (
	"fmt"
	"net/netip"
	"strings"
)

// PortDir returns the directory of a device's first port.
func PortDir(device string) string { return "sys/class/infiniband/" + device + "/ports/1" }

// Port adds an active port with no counters, and a verbs device for it.
func (tree *Tree) Port(device, module, linkLayer string, attributes ...string) {
	tree.Write(PortDir(device), append([]string{
		"state=4: ACTIVE", "phys_state=5: LinkUp", "rate=100 Gb/sec (4X EDR)", "link_layer=" + linkLayer,
	}, attributes...)...)
	if module != "" {
		tree.Attach("sys/class/infiniband/"+device, "pci-"+device, module)
	}
	tree.Write("sys/class/infiniband_verbs/uverbs-"+device, "ibdev="+device)
	tree.Write("dev/infiniband", "uverbs-"+device+"=")
}

// InfiniBand adds a port with 64-bit counters at zero, and its IPoIB interface.
func (tree *Tree) InfiniBand(device, netdev, mode string) {
	guid := fmt.Sprintf("0002:c903:0000:%04x", tree.lastIndex)
	driver, _, _ := strings.Cut(device, "_")
	tree.Port(device, driver+"_core", "InfiniBand", "gids/0=fe80:0000:0000:0000:"+guid, "counters/unicast_xmit_packets=0")
	tree.PortBytes(device, 0, 0)
	tree.Netdev(netdev, "32", "mode="+mode, "mtu=2044", "address=80:00:00:48:fe:80:00:00:00:00:00:00:"+guid)
	tree.Link("sys/class/net/"+netdev+"/device", "sys/devices/pci-"+device)
}

// PortBytes sets a port's standard counters, which are in 4-byte words.
func (tree *Tree) PortBytes(device string, sent, received uint64) {
	tree.Write(PortDir(device)+"/counters",
		fmt.Sprint("port_xmit_data=", sent/4), fmt.Sprint("port_rcv_data=", received/4))
}

// RoCE adds a port and its interface, with the GIDs that mlx5 has: a link-local
// one and then each address, first for RoCE v1 and then for v2.
func (tree *Tree) RoCE(device, netdev string, gigabits int, addresses ...string) {
	tree.Port(device, "mlx5_core", "Ethernet", fmt.Sprintf("rate=%d Gb/sec (4X EDR)", gigabits), "counters/unicast_xmit_packets=0")
	tree.PortBytes(device, 0, 0)
	tree.Netdev(netdev, "1", "mtu=4200")
	for i, address := range append([]string{"fe80::1"}, addresses...) {
		gid := netip.AddrFrom16(netip.MustParseAddr(address).As16()).StringExpanded()
		for j, version := range []string{"IB/RoCE v1", "RoCE v2"} {
			entry := fmt.Sprint(2*i+j, "=")
			tree.Write(PortDir(device), "gids/"+entry+gid, "gid_attrs/types/"+entry+version, "gid_attrs/ndevs/"+entry+netdev)
		}
	}
}
