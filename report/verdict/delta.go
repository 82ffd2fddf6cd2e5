package verdict

import "ibwrap/sampler"

// The two directions, as indices of a duplex.
const (
	sent = iota
	received
)

// volume is traffic in one direction. It is held as floats because nearly every
// use scales it, and they are exact up to 9 PB.
type volume struct{ bytes, packets float64 }

type duplex [2]volume

func (d *duplex) add(other duplex) {
	for way := range d {
		d[way].bytes += other[way].bytes
		d[way].packets += other[way].packets
	}
}

func (d *duplex) busier() float64 { return max(d[sent].bytes, d[received].bytes) }

func (d *duplex) remove(way int, bytes float64) { d[way].bytes = max(0, d[way].bytes-bytes) }

func hasBytes(c sampler.Counters) bool { return c.Sent.Bytes.Known && c.Received.Bytes.Known }

func hasPackets(c sampler.Counters) bool { return c.Sent.Packets.Known && c.Received.Packets.Known }

// difference fails if a counter fell: at 64 bits that is a reset, not a wrap.
func difference(before, after sampler.Counters) (d duplex, ok bool) {
	for way, flows := range [2][2]sampler.Flow{{before.Sent, after.Sent}, {before.Received, after.Received}} {
		from, to := flows[0], flows[1]
		if to.Bytes.Value < from.Bytes.Value || to.Packets.Value < from.Packets.Value {
			return duplex{}, false
		}
		d[way] = volume{float64(to.Bytes.Value - from.Bytes.Value), float64(to.Packets.Value - from.Packets.Value)}
	}
	return d, true
}

// wireBound is the most port bytes that sockets' traffic in one direction can
// explain. It allows a GRH on every packet, segmentation at the smallest usual
// MSS and, where packets are acknowledged in hardware, one reply per fragment.
func wireBound(d duplex, way int, acknowledged bool) float64 {
	bound := 1.15*d[way].bytes + 84*d[way].packets
	if acknowledged {
		bound += 0.07*d[1-way].bytes + 72*d[1-way].packets
	}
	return bound
}

// toBytes saturates, since stored snapshots can hold any number.
func toBytes(value float64) sampler.Bytes { return sampler.Bytes(min(max(value, 0), 1<<62)) }
