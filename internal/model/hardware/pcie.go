package hardware

// PCIePath is how an adapter is connected to its host.
type PCIePath struct {
	// Current is the slowest link between the two, and Max what the adapter can do.
	Current PCIeLink `json:"current"`
	Max     PCIeLink `json:"max"`
}

// PCIeLink is the width and speed of one link.
type PCIeLink struct {
	Lanes int `json:"lanes"`
	// GigaTransfers is each lane's speed in GT/s.
	GigaTransfers float64 `json:"gigatransfers"`
}

// BitsPerSecond returns about how much data the link can carry in each direction.
func (l PCIeLink) BitsPerSecond() float64 {
	// Packet headers take about a tenth, at the usual payload of 256 bytes.
	const payloadShare = 0.9
	encoding := 128.0 / 130
	if l.GigaTransfers < 8 {
		encoding = 8.0 / 10
	}
	return float64(l.Lanes) * l.GigaTransfers * 1e9 * encoding * payloadShare
}
