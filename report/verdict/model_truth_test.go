package verdict_test

import (
	"math"
	"math/rand/v2"
)

// This file draws imaginary jobs whose truth is known. model_evidence_test.go
// turns one into what its agents would report, and model_test.go judges that.
// The odds and ranges are guesses, chosen to be harder than most clusters.

const megabyte = 1e6

// flow is bytes sent and received.
type flow struct{ sent, received float64 }

func (f flow) plus(other flow) flow { return flow{f.sent + other.sent, f.received + other.received} }

func (f flow) times(factor float64) flow { return flow{f.sent * factor, f.received * factor} }

func (f flow) both() float64 { return f.sent + f.received }

type jobKind int

const (
	onVerbs jobKind = iota
	onTCP
	// partlyOnTCP has one node on TCP, and the rest on verbs among themselves.
	partlyOnTCP
	sharedMemoryOnly
)

type storageKind int

const (
	noStorage storageKind = iota
	nfsOverTCP
	nfsOverRDMA
	lustre
	// gpfs stands for any file system whose daemon holds the adapter.
	gpfs
)

// truth is a job and its surroundings.
type truth struct {
	kind    jobKind
	seconds float64
	nodes   []nodeTruth
	// tcpOnIPoIB means that all TCP takes ib0 rather than Ethernet.
	tcpOnIPoIB bool
	driver     string
	// hiddenQueuePairs is UCX on mlx5.
	hiddenQueuePairs bool
	silentNetlink    bool
	// holdsAdapter is true of many jobs on TCP too.
	holdsAdapter bool
	storage      storageKind
	// rpcStats means that Lustre is older than 2.17.
	rpcStats bool
	// The payloads of an average packet of the job and of storage.
	jobPacket, storagePacket float64
	// burstiness is how much busier than the mean the busiest poll's interval is.
	burstiness float64
}

// nodeTruth is who moved what on one node.
type nodeTruth struct {
	verbs, tcp                   flow
	output, storage              flow
	neighbourTCP, neighbourVerbs flow
	// background is broadcasts and datagrams, which belong to no socket.
	background flow
}

type dice struct{ *rand.Rand }

func (d dice) chance(probability float64) bool { return d.Float64() < probability }

// logUniform makes each order of magnitude equally likely.
func (d dice) logUniform(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

// weighted returns an index, with odds in proportion to the weights.
func (d dice) weighted(weights ...float64) int {
	var total float64
	for _, weight := range weights {
		total += weight
	}
	left := d.Float64() * total
	for i, weight := range weights {
		if left -= weight; left < 0 {
			return i
		}
	}
	return len(weights) - 1
}

// drawJob returns a job on nodes of its own.
func drawJob(d dice) *truth {
	t := &truth{
		kind:          jobKind(d.weighted(65, 20, 5, 10)),
		seconds:       d.logUniform(10, 7200),
		nodes:         make([]nodeTruth, 2+d.IntN(7)),
		tcpOnIPoIB:    d.chance(0.4),
		driver:        []string{"mlx5", "mlx4", "irdma", "hfi1"}[d.weighted(75, 10, 5, 10)],
		silentNetlink: d.chance(0.1),
		storage:       storageKind(d.weighted(15, 20, 5, 40, 20)),
		rpcStats:      d.chance(0.8),
		jobPacket:     d.logUniform(256, 4096),
		storagePacket: []float64{4000, 1200}[d.weighted(80, 20)],
		burstiness:    d.logUniform(1, 10),
	}
	t.hiddenQueuePairs = t.driver == "mlx5" && d.chance(0.8)
	t.holdsAdapter = t.kind == onVerbs || t.kind == partlyOnTCP || d.chance(0.5)
	t.drawMessages(d)
	t.drawStorage(d)
	output := d.logUniform(1e3, 100*megabyte)
	for i := range t.nodes {
		node := &t.nodes[i]
		node.background = flow{d.logUniform(100, 5e3), d.logUniform(5e3, 83e3)}.times(t.seconds)
		if i > 0 {
			node.output.sent += output
			t.nodes[0].output.received += output
		}
	}
	return t
}

func (t *truth) drawMessages(d dice) {
	verbsBytes := t.seconds * d.logUniform(5*megabyte, 10_000*megabyte)
	tcpBytes := t.seconds * d.logUniform(0.3*megabyte, 100*megabyte)
	setUpBytes := d.logUniform(100, 100e3)
	// Most jobs pass messages round a ring, and some gather them on the first node.
	gathers := d.chance(0.05)
	for from := range t.nodes {
		to := (from + 1) % len(t.nodes)
		if gathers && from == 0 {
			continue
		} else if gathers {
			to = 0
		}
		sender, receiver := &t.nodes[from], &t.nodes[to]
		last := len(t.nodes) - 1
		switch {
		case t.kind == sharedMemoryOnly:
		case t.kind == onTCP || t.kind == partlyOnTCP && (from == last || to == last):
			sender.tcp.sent += tcpBytes
			receiver.tcp.received += tcpBytes
		default:
			sender.verbs.sent += verbsBytes
			receiver.verbs.received += verbsBytes
			sender.tcp.sent += setUpBytes
			receiver.tcp.received += setUpBytes
		}
	}
}

func (t *truth) drawStorage(d dice) {
	if t.storage == noStorage {
		return
	}
	draw := func() float64 { return t.seconds * d.logUniform(1e3, 100*megabyte) }
	io := flow{draw(), draw()}
	onlyFirstNode := d.chance(0.3)
	for i := range t.nodes {
		if i == 0 || !onlyFirstNode {
			t.nodes[i].storage = io
		}
	}
}

// withNeighbour returns a copy with another job on some of its nodes. That job
// uses RDMA only where the kernel can tell of it, so its traffic is always a known other's.
func (t *truth) withNeighbour(d dice) *truth {
	shared := t.clone()
	bytes := t.seconds * d.logUniform(0.1*megabyte, 1000*megabyte)
	onRDMA := !t.silentNetlink && t.driver != "hfi1" && d.chance(0.6)
	for i := range 1 + d.IntN(len(t.nodes)) {
		if onRDMA {
			shared.nodes[i].neighbourVerbs = flow{bytes, bytes}
		} else {
			shared.nodes[i].neighbourTCP = flow{bytes, bytes}.times(0.1)
		}
	}
	return shared
}

func (t *truth) clone() *truth {
	copied := *t
	copied.nodes = append([]nodeTruth(nil), t.nodes...)
	return &copied
}
