package profiles

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Probe holds the thresholds of ibwrap probe. Shares run from 0 to 1.
type Probe struct {
	PairShare     float64 `json:"pair_share"`
	LatencyFactor float64 `json:"latency_factor"`
	// LatencyMargin is in seconds.
	LatencyMargin float64 `json:"latency_margin"`
	PortShare     float64 `json:"port_share"`
	// TCPRate is in Gb/s.
	TCPRate          float64 `json:"tcp_rate"`
	CounterTolerance float64 `json:"counter_tolerance"`
}

func parseFactor(text string) (float64, error) {
	const maxFactor = 1e6
	factor, err := strconv.ParseFloat(text, 64)
	// This test is written so that NaN fails it.
	plausible := factor >= 1 && factor <= maxFactor
	if err != nil || !plausible {
		return 0, fmt.Errorf("%q is not a factor of 1 or more, such as 2.5", text)
	}
	return factor, nil
}

func parseSeconds(text string) (float64, error) {
	span, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || span < 0 || span > time.Hour {
		return 0, fmt.Errorf("%q is not a time of up to an hour, such as 5us", text)
	}
	return span.Seconds(), nil
}

func formatSeconds(seconds float64) string {
	span := time.Duration(seconds*float64(time.Second) + 0.5)
	return strings.Replace(span.String(), "µ", "u", 1)
}
