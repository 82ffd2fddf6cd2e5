package verdict

import (
	"ibwrap/profiles"
	"ibwrap/sampler"
)

const (
	// headersPerPacket covers Ethernet, IPv6 and TCP with its options.
	headersPerPacket = 90
	// retransmittedShare allows for retransmissions and a tunnel's headers.
	retransmittedShare = 0.03
)

// socketBooks divides what one transport's interfaces counted on a node:
//
//	the interfaces = the job's own + known others' + unexplained
//
// The fields are those of [sampler.OtherSockets]; the job's own is Usage.Own.
type socketBooks struct {
	launcher, others, services exchange
	outside                    exchange
	strays, unowned, elsewhere exchange
	// beyond is what is left after all TCP sockets and their headers: UDP, or
	// the sockets of another network namespace.
	beyond exchange
}

// closeBooks sorts the node's sockets by transport, and checks their sum
// against the interfaces. It runs before storage is subtracted, because a
// storage client's sockets are among the others'.
func (m *measurement) closeBooks(ranks *sampler.Ranks) {
	own := m.byTransport(ranks.Sockets)
	for transport, bytes := range own.All() {
		*m.usage.Own.Of(transport) = Traffic{Sent: toBytes(bytes[sent]), Received: toBytes(bytes[received])}
	}
	rest := ranks.Rest
	if rest == nil {
		return
	}
	m.usage.books = &PerTransport[socketBooks]{}
	for _, transport := range socketTransports {
		sum := func(sockets []sampler.SocketTotal) exchange {
			sums := m.byTransport(sockets)
			return *sums.Of(transport)
		}
		b := socketBooks{
			launcher:  sum(rest.Launcher),
			others:    sum(rest.Others),
			services:  sum(rest.Services),
			outside:   sum(rest.Outside),
			strays:    sum(rest.Strays),
			unowned:   sum(rest.Unowned),
			elsewhere: sum(rest.Elsewhere),
		}
		all := total(*own.Of(transport), b.launcher, b.others, b.services, b.outside, b.strays, b.unowned, b.elsewhere)
		b.beyond = beyondSockets(*m.totals.Of(transport), all)
		*m.usage.books.Of(transport) = b
	}
}

func (m *measurement) byTransport(sockets []sampler.SocketTotal) (sums PerTransport[exchange]) {
	for _, socket := range sockets {
		// An address on a tunnel or an unlisted interface is still no verbs.
		transport := profiles.Ethernet
		if d := m.byName[socket.Interface]; d != nil && d.ignored {
			continue
		} else if d != nil && d.transport == profiles.IPoIB {
			transport = profiles.IPoIB
		}
		sums.Of(transport).add(exchange{float64(socket.Sent), float64(socket.Received)})
	}
	return sums
}

// beyondSockets returns the interfaces' bytes that this much TCP payload cannot explain.
func beyondSockets(counted duplex, payload exchange) (beyond exchange) {
	for way := range beyond {
		headers := headersPerPacket * counted[way].packets
		if counted[way].packets == 0 {
			headers = tcpStorageHeaders*payload[way] + tcpStorageReplies*payload[1-way]
		}
		beyond[way] = max(0, counted[way].bytes-(1+retransmittedShare)*payload[way]-headers)
	}
	return beyond
}
