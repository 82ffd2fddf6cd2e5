package paths

import (
	"slices"
	"strings"

	"ibwrap/internal/model/stacks"
	"ibwrap/sampler"
)

// The rules in this file are from UCX's src/ucp/core/ucp_context.c, 1.9 to 1.21.
const (
	ucxTLS     = "UCX_TLS"
	ucxDevices = "UCX_NET_DEVICES"
	// ucxAll is the default of both.
	ucxAll = "all"
	ucxTCP = "tcp"
)

func ridesOnUCX(path stacks.Path) bool {
	return path.Layer() == stacks.UCX || path.Provider() == mlxProvider || path.Provider() == string(stacks.UCX)
}

// ucxNegates reports whether UCX_TLS takes a ^. An unknown UCX is taken to be 1.11 or later.
func (l *library) ucxNegates() bool {
	return len(l.software.UCXFeatures) == 0 || slices.Contains(l.software.UCXFeatures, stacks.UCXNegation)
}

// ucxTransportList reads UCX_TLS.
func (l *library) ucxTransportList() list {
	value := l.setting(ucxTLS).Value
	transports := list{words: splitCommas(value)}
	if l.ucxNegates() {
		transports = parseList(value)
	}
	if slices.Contains(transports.words, ucxAll) {
		return list{}
	}
	return transports
}

// ucxAllows reports whether UCX_TLS leaves a transport to carry data.
func (l *library) ucxAllows(transport string, aliases ...string) bool {
	// A backslash marks a name that is no alias.
	return l.ucxTransportList().allows(slices.Concat([]string{transport, `\` + transport}, aliases)...)
}

// ucxTransports returns the RDMA transports that UCX_TLS leaves for a network.
func (l *library) ucxTransports(network *network) []string {
	var names []string
	for _, transport := range stacks.Known().UCXTransports {
		fits := transport.Driver == "" || transport.Driver == network.driver
		if fits && l.ucxAllows(transport.Name, transport.Aliases...) {
			names = append(names, transport.Name)
		}
	}
	return names
}

// ucxOffered reports whether UCX_NET_DEVICES offers UCX a port such as mlx5_0:1,
// or an interface. Up to 1.20, UCX compares whole names. It never takes a pattern.
func (l *library) ucxOffered(name string) bool {
	value := l.setting(ucxDevices).Value
	if slices.Contains(splitCommas(value), ucxAll) {
		return true
	}
	if !slices.Contains(l.software.UCXFeatures, stacks.UCXDeviceLists) {
		return list{words: splitCommas(value)}.allows(name)
	}
	device, _, _ := strings.Cut(name, ":")
	return parseList(value).allows(name, device)
}

func (l *library) ucxOfferedPort(network *network) bool {
	return slices.ContainsFunc(network.ports, func(port sampler.Port) bool { return l.ucxOffered(port.Name()) })
}

// ucxReachesRDMA reports whether UCX's own settings leave it RDMA on some network.
func (l *library) ucxReachesRDMA() bool {
	return slices.ContainsFunc(l.networks, func(n *network) bool {
		return len(l.ucxTransports(n)) > 0 && l.ucxOfferedPort(n)
	})
}

// checkUCX adds the obstacles in UCX's own settings.
func (l *library) checkUCX(c *candidate) {
	if len(l.ucxTransports(c.network)) == 0 {
		transports := l.setting(ucxTLS)
		kind := NoRDMATransport
		if strings.HasPrefix(transports.Value, "^") && !l.ucxNegates() {
			kind = NoNegation
		}
		c.closeBy(blame(kind, transports, "", ucxAll))
	}
	if l.ucxOfferedPort(c.network) {
		return
	}
	devices := l.setting(ucxDevices)
	var meant []string
	for _, port := range c.network.ports {
		if slices.Contains(splitCommas(devices.Value), port.Device) {
			meant = append(meant, port.Name())
		}
	}
	if len(meant) > 0 {
		c.closeBy(blame(NoPortNumber, devices, "", strings.Join(meant, ",")))
	} else {
		c.closeBy(blame(NoPortOffered, devices, "UCX", ucxAll))
	}
}
