package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"ibwrap/profiles"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

func transportName(t profiles.Transport) string {
	names := verdict.PerTransport[string]{Verbs: "verbs", IPoIB: "IPoIB", Ethernet: "Ethernet"}
	return *names.Of(t)
}

func transportNames(transports []profiles.Transport) string {
	names := make([]string, len(transports))
	for i, t := range transports {
		names[i] = transportName(t)
	}
	return english.WordSeries(names, "and")
}

func nodeCount(n int) string { return fmt.Sprint(n, " ", english.PluralWord(n, "node", "")) }

func size(bytes sampler.Bytes) string { return humanize.IBytes(uint64(bytes)) }

func bitRate(bitsPerSecond float64) string {
	value, prefix := humanize.ComputeSI(bitsPerSecond)
	return humanize.FtoaWithDigits(value, 1) + " " + prefix + "b/s"
}

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(10 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}
