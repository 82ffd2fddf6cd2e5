package ranks

import (
	"net"
	"net/netip"
)

// network is an address of this node.
type network struct {
	name   string
	prefix netip.Prefix
}

// ownNetworks lists this node's addresses, but for loopback.
func ownNetworks() []network {
	var networks []network
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback != 0 || i.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, _ := i.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				networks = append(networks, network{i.Name, prefix})
			}
		}
	}
	return networks
}

// Addresses returns this node's addresses by interface, but for loopback.
func Addresses() map[string][]netip.Addr {
	addresses := map[string][]netip.Addr{}
	for _, n := range ownNetworks() {
		addresses[n.name] = append(addresses[n.name], n.prefix.Addr())
	}
	return addresses
}

// networkCache asks the kernel again only when a socket has a new local address.
type networkCache struct {
	networks []network
	asked    map[netip.Addr]bool
}

func (c *networkCache) knowing(local netip.Addr) []network {
	if !c.asked[local] {
		if c.asked == nil {
			c.asked = map[netip.Addr]bool{}
		}
		c.asked[local], c.networks = true, ownNetworks()
	}
	return c.networks
}
