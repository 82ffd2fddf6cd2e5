package sampler

import (
	"os"
	"strconv"
	"strings"
	"time"

	"ibwrap/internal/hostfs"
)

// Node samples this node repeatedly, reading its topology once. The zero Node
// is ready to use. It is not safe for concurrent use.
type Node struct {
	host, bootID string
	opened       time.Time
	ports        []*portReader
	portsProblem string
	interfaces   interfaceReader
	storage      guard[[]Storage]
	// lag is the longest refresh period among the drivers last seen.
	lag time.Duration
}

// Snapshot reads the counters and each link's state and errors. Where a driver
// refreshes its statistics only now and then, it waits for one refresh.
func (n *Node) Snapshot() *Snapshot {
	if n.opened.IsZero() {
		n.opened = time.Now()
		n.host, _ = os.Hostname()
		n.bootID = hostfs.Attribute(hostfs.Proc("sys/kernel/random/boot_id"))
	}
	n.ports, n.portsProblem = discoverPorts(n.ports)
	snapshot := n.read(true)
	if n.lag > 0 {
		time.Sleep(n.lag + n.lag/10)
		snapshot = n.read(false)
	}
	return snapshot
}

// Sample reads only the traffic counters, without waiting, and repeats the
// rest from the last Snapshot.
func (n *Node) Sample() *Snapshot {
	if n.opened.IsZero() {
		return n.Snapshot()
	}
	return n.read(false)
}

func (n *Node) read(full bool) *Snapshot {
	awaitPorts := make([]func() (portReading, error), len(n.ports))
	for i, port := range n.ports {
		awaitPorts[i] = port.guard.start(func() (portReading, error) { return port.read(full), nil })
	}
	awaitInterfaces := n.interfaces.guard.start(func() ([]netdev, error) { return n.interfaces.read(full) })
	hasPorts := len(n.ports) > 0
	awaitStorage := n.storage.start(func() ([]Storage, error) { return readStorage(hasPorts), nil })

	s := &Snapshot{
		Schema: snapshotSchema, Host: n.host, BootID: n.bootID, PortsProblem: n.portsProblem,
		// Counted from the first sample, so that a stepped clock changes no duration.
		Time:          n.opened.Add(time.Since(n.opened)).UTC(),
		UptimeSeconds: readUptime(),
		IP:            readIPTotals(),
	}
	netdevs, err := awaitInterfaces()
	if err != nil {
		s.InterfacesProblem = err.Error()
	}
	ports := make([]portReading, len(n.ports))
	for i, await := range awaitPorts {
		if ports[i], err = await(); err != nil {
			ports[i].Port = Port{Device: n.ports[i].device, Number: n.ports[i].number, Problem: err.Error()}
		}
	}
	// Without mounts, less is subtracted and nothing is hidden.
	s.Storage, _ = awaitStorage()

	connect(ports, netdevs)
	n.lag = 0
	for i := range ports {
		s.Ports = append(s.Ports, ports[i].Port)
		if !ports[i].Down() {
			n.lag = max(n.lag, ports[i].lag)
		}
	}
	for i := range netdevs {
		s.Interfaces = append(s.Interfaces, netdevs[i].Interface)
		if !netdevs[i].Down {
			n.lag = max(n.lag, netdevs[i].lag)
		}
	}
	return s
}

func readUptime() float64 {
	text, _, _ := strings.Cut(hostfs.Attribute(hostfs.Proc("uptime")), " ")
	whole, _, _ := strings.Cut(text, ".")
	seconds, _ := strconv.ParseUint(whole, 10, 63)
	return float64(seconds)
}
