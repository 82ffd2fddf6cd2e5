package watch

import (
	"cmp"

	"ibwrap/internal/job/fleet"
	"ibwrap/launcher"
	"ibwrap/report"
	"ibwrap/report/diagnose"
	"ibwrap/report/verdict"
)

// settlingSeconds is how long a likely fallback must last before it is passed
// on. The nodes' samples are not taken at one moment, so a single look can mislead.
const settlingSeconds = 2.0

// liveState is what is known of the job while it runs.
type liveState struct {
	// messages is how many the agents had sent at the last look.
	messages int
	timeline timeline
	// likelySince is the second of the job at which a fallback became likely, or 0.
	likelySince float64
	certainty   verdict.Certainty
}

// Update takes in the agents' latest samples, and returns the greatest
// certainty of a fallback so far.
func (o *Observation) Update(plan *launcher.Plan) verdict.Certainty {
	if _, messages := o.fleet.Heard(); messages != o.live.messages {
		o.live.messages = messages
		nodes, samples := o.resolve(plan, Ending{Interrupted: true})
		if o.launchers.isScript {
			o.fleet.Forget(o.job.Settle(nodes))
		}
		judged, result := o.job.Verdict(nodes)
		o.live.add(elapsed(samples, judged), result)
	}
	return o.live.certainty
}

func (l *liveState) add(seconds float64, result verdict.Result) {
	l.timeline.add(report.Point{Seconds: seconds, Bytes: result.AtLeast})
	switch {
	case result.Certainty == verdict.Tentative:
		l.likelySince = 0
	case result.Certainty == verdict.Certain:
		l.certainty = verdict.Certain
	case l.likelySince == 0:
		l.likelySince = seconds
	case seconds-l.likelySince >= settlingSeconds:
		l.certainty = max(l.certainty, verdict.Likely)
	}
}

// Rates describes the traffic between the job's nodes in the last few seconds.
func (o *Observation) Rates() string { return report.DescribeRates(o.live.timeline.points) }

// FallbackSoFar describes the fallback and its likely cause in one sentence. It
// is empty if the latest samples show none.
func (o *Observation) FallbackSoFar(plan *launcher.Plan) string {
	record := o.Record(plan, report.Job{Launcher: string(plan.Family)}, Ending{Interrupted: true})
	if !record.Fallback {
		return ""
	}
	text := record.Headline()
	if causes := record.LeadingCauses(); len(causes) > 0 && causes[0].Severity == diagnose.Error {
		text += "; likely cause: " + causes[0].Message
	}
	return text
}

// maxPoints bounds the timeline, however long the job runs.
const maxPoints = 240

// timeline is the job's running totals.
type timeline struct {
	points []report.Point
	// spacing is the least time between points. It doubles when they fill up.
	spacing float64
}

func (t *timeline) add(point report.Point) {
	var previous float64
	if n := len(t.points); n > 0 {
		previous = t.points[n-1].Seconds
	}
	if point.Seconds <= previous+t.spacing {
		return
	}
	t.points = append(t.points, point)
	if len(t.points) < maxPoints {
		return
	}
	// The points are running totals, so dropping every other loses no bytes.
	for i := range maxPoints / 2 {
		t.points[i] = t.points[2*i+1]
	}
	t.points = t.points[:maxPoints/2]
	t.spacing = 2 * point.Seconds / maxPoints
}

// endingIn returns the points, with the record's totals as the last.
func (t *timeline) endingIn(record *report.Record, seconds float64) []report.Point {
	if record.Coverage.Sampled == 0 {
		return nil
	}
	end := report.Point{Seconds: seconds, Bytes: record.AtLeast}
	var points []report.Point
	for _, point := range t.points {
		// A very short interval at the end would show as a spike.
		if point.Seconds < end.Seconds-0.1 {
			points = append(points, point)
		}
	}
	points = append(points, end)
	// Until the ranks were seen, the totals were node-wide and held others'
	// traffic. So no total may be larger than a later one.
	for i := len(points) - 1; i > 0; i-- {
		for transport, later := range points[i].Bytes.All() {
			earlier := points[i-1].Bytes.Of(transport)
			*earlier = min(*earlier, later)
		}
	}
	return points
}

// elapsed returns the moment that the nodes' latest samples stand for, in seconds from the
// first baseline. It is their mean, but for nodes that the job has left.
func elapsed(samples []fleet.Sample, nodes []report.Node) float64 {
	usages := make(map[string]*verdict.Usage, len(nodes))
	for i := range nodes {
		usages[nodes[i].Host] = cmp.Or(usages[nodes[i].Host], nodes[i].Usage)
	}
	var sum, count, latest float64
	for i := range samples {
		usage := usages[samples[i].Host]
		if usage == nil {
			continue
		}
		seconds := samples[i].Delay.Seconds() + usage.Seconds
		latest = max(latest, seconds)
		if !samples[i].Finished {
			sum += seconds
			count++
		}
	}
	if count == 0 {
		return latest
	}
	return sum / count
}
