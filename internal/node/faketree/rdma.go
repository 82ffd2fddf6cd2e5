package faketree

import (
	"fmt"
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
