package sampler

import "ibwrap/internal/reason"

// Ranks is what could be seen of one job's own processes on one node.
type Ranks struct {
	// Seen counts the ranks that were found.
	Seen int `json:"seen"`
	// World, Local and Nodes are what the launcher told them: ranks in all,
	// ranks here and nodes in all. Zero means that it did not say.
	World int `json:"world,omitempty"`
	Local int `json:"local,omitempty"`
	Nodes int `json:"nodes,omitempty"`
	// Gap says why Sockets may leave out some of the ranks' traffic.
	Gap string `json:"gap,omitempty"`
	// GapCode says the same to a program.
	GapCode reason.Gap `json:"gap_code,omitempty"`
	// Sockets is their TCP payload to and from the job's other nodes.
	Sockets []SocketTotal `json:"sockets,omitempty"`
	// Outside is their TCP payload to and from other hosts.
	Outside Bytes `json:"outside,omitempty"`
	// Unowned is TCP payload between the job's nodes on sockets that closed
	// before their owner could be found.
	Unowned Bytes `json:"unowned,omitempty"`
	// NoDeviceOpen means that the node has RDMA devices and no rank was seen
	// to hold one. An open device proves nothing, but none rules verbs out.
	NoDeviceOpen bool `json:"no_device_open,omitempty"`
}

// SocketTotal is TCP payload through one interface.
type SocketTotal struct {
	Interface string `json:"interface"`
	Sent      Bytes  `json:"sent"`
	Received  Bytes  `json:"received"`
}
