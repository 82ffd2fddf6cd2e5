package watch

import (
	"time"

	"ibwrap/profiles"
	"ibwrap/report"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

const (
	liveInterval = 500 * time.Millisecond
	// maxPoints bounds the timeline, however long the job runs.
	maxPoints = 240
	// Node-wide socket traffic is certain only past this much on one node, and
	// once it has looked like a fallback for certainAfter seconds.
	certainBytes = 32 << 20
	certainAfter = 2.0
)

// live is what is known of the job while it runs.
type live struct {
	revision int
	timeline []report.Point
	// spacing is the least time between points, which doubles when they fill up.
	spacing float64
	// likelySince is when a node-wide fallback was first seen, or 0.
	likelySince     float64
	certain, warned bool
}

func (l *live) observe(nodes []report.Node, result verdict.Result, profile *profiles.Profile) {
	seconds := meanSeconds(nodes)
	l.add(report.Point{Seconds: seconds, Bytes: result.AtLeast})
	likely := false
	for i := range nodes {
		proved, suggested := weigh(&nodes[i], len(nodes) == 1, profile)
		l.certain, likely = l.certain || proved, likely || suggested
	}
	switch {
	case !likely:
		l.likelySince = 0
	case l.likelySince == 0:
		l.likelySince = seconds
	case seconds-l.likelySince >= certainAfter:
		l.certain = true
	}
}

// weigh says whether a node's fallback is beyond undoing, or only likely.
func weigh(n *report.Node, alone bool, profile *profiles.Profile) (proved, likely bool) {
	if !n.Fallback {
		return false, false
	}
	// Until the ranks appear, the node's traffic may be staging or a neighbour's.
	awaitingRanks := !alone && n.Ranks != nil && n.Ranks.Seen == 0 && n.Ranks.Gap == ""
	for _, transport := range n.Transports {
		if transport == profiles.Verbs || transport == profile.Expect {
			continue
		}
		// No later verbs traffic excuses this much of the ranks' own TCP.
		own := n.Usage.Own.Of(transport)
		proved = proved || profile.AllowTCP == 0 && max(own.Sent, own.Received) > sampler.Bytes(profile.Thresholds.NoiseFloor)
		likely = likely || !awaitingRanks && *n.AtLeast.Of(transport) > certainBytes
	}
	return proved, likely
}

func meanSeconds(nodes []report.Node) float64 {
	var sum, count float64
	for i := range nodes {
		if usage := nodes[i].Usage; usage != nil {
			sum, count = sum+usage.Seconds, count+1
		}
	}
	return sum / max(1, count)
}

func (l *live) add(point report.Point) {
	var last float64
	if n := len(l.timeline); n > 0 {
		last = l.timeline[n-1].Seconds
	}
	if point.Seconds <= last+l.spacing {
		return
	}
	if l.timeline = append(l.timeline, point); len(l.timeline) < maxPoints {
		return
	}
	// The points are running totals, so dropping every other loses no bytes.
	for i := range maxPoints / 2 {
		l.timeline[i] = l.timeline[2*i+1]
	}
	l.timeline, l.spacing = l.timeline[:maxPoints/2], 2*point.Seconds/maxPoints
}

// endingIn returns the timeline with the record's totals as its last point.
func (l *live) endingIn(record *report.Record) []report.Point {
	end := report.Point{Seconds: meanSeconds(record.Nodes), Bytes: record.AtLeast}
	var points []report.Point
	for _, point := range l.timeline {
		// A sliver of an interval at the end would show as a spike.
		if point.Seconds < end.Seconds-0.1 {
			points = append(points, point)
		}
	}
	if record.Coverage.Sampled == 0 {
		return nil
	}
	points = append(points, end)
	// Until the ranks were seen, the totals were node-wide and held others' traffic.
	for i := len(points) - 1; i > 0; i-- {
		for transport, later := range points[i].Bytes.All() {
			earlier := points[i-1].Bytes.Of(transport)
			*earlier = min(*earlier, later)
		}
	}
	return points
}
