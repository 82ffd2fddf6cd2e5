package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"ibwrap/report/verdict"
)

// The plot's edges in the SVG's own units; page.html has the same.
const plotLeft, plotRight, plotTop, plotBottom = 90.0, 880.0, 12.0, 212.0

// chart is bandwidth over time, as SVG coordinates.
type chart struct {
	Series         []series
	XTicks, YTicks []tick
}

type series struct{ Class, Name, Points string }

type tick struct {
	At    float64
	Label string
}

// newChart returns nil if there is nothing to draw.
func newChart(timeline []Point) *chart {
	var rates []verdict.PerTransport[float64]
	var peak verdict.PerTransport[float64]
	var previous Point
	for _, point := range timeline {
		var rate verdict.PerTransport[float64]
		for transport, bytes := range point.Bytes.All() {
			if seconds := point.Seconds - previous.Seconds; seconds > 0 {
				*rate.Of(transport) = max(0, 8*(float64(bytes)-float64(*previous.Bytes.Of(transport)))/seconds)
			}
			*peak.Of(transport) = max(*peak.Of(transport), *rate.Of(transport))
		}
		rates, previous = append(rates, rate), point
	}
	highest := max(peak.Verbs, peak.IPoIB, peak.Ethernet)
	if highest == 0 || math.IsInf(highest, 0) || previous.Seconds <= 0 {
		return nil
	}
	yStep, xStep := roundStep(highest), roundStep(previous.Seconds)
	top := yStep * math.Ceil(highest/yStep)
	x := func(seconds float64) float64 {
		return math.Round(plotLeft + (plotRight-plotLeft)*seconds/previous.Seconds)
	}
	y := func(rate float64) float64 { return math.Round(plotBottom - (plotBottom-plotTop)*rate/top) }

	c := &chart{}
	for i := 0.0; i*yStep <= top*1.001; i++ {
		c.YTicks = append(c.YTicks, tick{y(i * yStep), bitRate(i * yStep)})
	}
	for i := 0.0; i*xStep <= previous.Seconds; i++ {
		c.XTicks = append(c.XTicks, tick{x(i * xStep), humanize.Ftoa(i*xStep) + " s"})
	}
	for transport, most := range peak.All() {
		if most == 0 {
			continue
		}
		// Steps, because each value is the mean over an interval.
		var points strings.Builder
		from := 0.0
		for i, point := range timeline {
			height := y(*rates[i].Of(transport))
			fmt.Fprintf(&points, "%g,%g %g,%g ", x(from), height, x(point.Seconds), height)
			from = point.Seconds
		}
		c.Series = append(c.Series, series{string(transport), transportName(transport), points.String()})
	}
	return c
}

// roundStep returns 1, 2 or 5 times a power of ten that cuts span into about five.
func roundStep(span float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(span/5)))
	for _, factor := range []float64{1, 2, 5} {
		if span/(factor*power) <= 6 {
			return factor * power
		}
	}
	return 10 * power
}
