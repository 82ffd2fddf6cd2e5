package reason

// Counter says why counters cannot be used. Only the faults that call for their
// own advice have a code.
type Counter string

// The faults of counters.
const (
	// OtherNamespace means that the counters are hidden from this network
	// namespace, as in a container with its own network.
	OtherNamespace Counter = "other-namespace"
	// PortReset means that someone cleared a port's counters.
	PortReset Counter = "port-reset"
	// RDMAOverTCP means that the driver has no counters, and sends its RDMA as TCP.
	RDMAOverTCP Counter = "rdma-over-tcp"
)
