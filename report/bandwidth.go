package report

import "ibwrap/report/verdict"

// interval is the time between two points of a timeline.
type interval struct {
	// from and to are in seconds from the job's start.
	from, to float64
	// rates are the mean bits per second between the job's nodes.
	rates verdict.PerTransport[float64]
}

// intervalsOf turns a timeline's totals into rates.
func intervalsOf(timeline []Point) []interval {
	intervals := make([]interval, len(timeline))
	var previous Point
	for i, point := range timeline {
		intervals[i] = interval{from: previous.Seconds, to: point.Seconds}
		seconds := point.Seconds - previous.Seconds
		for transport, bytes := range point.Bytes.All() {
			moved := float64(bytes) - float64(*previous.Bytes.Of(transport))
			if seconds > 0 && moved > 0 {
				*intervals[i].rates.Of(transport) = 8 * moved / seconds
			}
		}
		previous = point
	}
	return intervals
}

// highestRates returns each transport's highest rate in any interval.
func highestRates(intervals []interval) verdict.PerTransport[float64] {
	var highest verdict.PerTransport[float64]
	for _, span := range intervals {
		for transport, rate := range span.rates.All() {
			*highest.Of(transport) = max(*highest.Of(transport), rate)
		}
	}
	return highest
}
