package diagnose

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"ibwrap/internal/hostlist"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// checkWindow says what part of the job was not seen.
func (d *diagnosis) checkWindow() {
	late := d.where(func(n *Node) bool { return n.Ranks != nil && n.Ranks.Late })
	for _, n := range late {
		d.add(n, "start-missed", Info, "the ranks started before their agent, so what they did first is not known", "")
	}
	if len(d.MissedHosts) > 0 {
		d.add(nil, "start-missed", Warning, "a launch on "+hostlist.Fold(d.MissedHosts)+" was over before it could be observed", "")
	}
	if last := len(d.findings) - 1; len(late) > 0 || len(d.MissedHosts) > 0 {
		d.findings[last].Fix = d.howToSeeTheStart()
	}
	if d.Attached && d.Result.Verdict == verdict.Idle {
		d.explainQuietWindow()
	}
}

func (d *diagnosis) howToSeeTheStart() string {
	if d.NoWait {
		return "for proof, leave out `--no-wait`"
	}
	hosts := slices.Clone(d.MissedHosts)
	for _, n := range d.where(func(n *Node) bool { return n.Basis != verdict.BasisUnused }) {
		hosts = append(hosts, hostlist.WithoutRepeatMark(n.Host))
	}
	slices.SortFunc(hosts, hostlist.Compare)
	return fmt.Sprintf("for proof, give ibwrap `--hosts '%s'`, so that the job waits for its agents", hostlist.Fold(slices.Compact(hosts)))
}

// explainQuietWindow says which connections the ranks have, since none of them was used.
func (d *diagnosis) explainQuietWindow() {
	var ranks int
	var interfaces, adapters []string
	var sent sampler.Bytes
	for _, n := range d.sampled() {
		if n.Ranks == nil {
			continue
		}
		ranks += n.Ranks.Seen
		for _, open := range n.Ranks.Open {
			interfaces = append(interfaces, open.Interface)
			sent += open.Sent
		}
		for _, use := range n.Ranks.Adapters {
			if use.JobHeld {
				adapters = append(adapters, use.Device)
			}
		}
	}
	names := func(list []string) string {
		slices.Sort(list)
		return english.WordSeries(slices.Compact(list), "and")
	}
	message := "the ranks have no TCP connection open between nodes"
	if len(interfaces) > 0 {
		message = fmt.Sprintf("the ranks have TCP connections open between nodes on %s, which carried %s earlier",
			names(interfaces), humanize.IBytes(uint64(sent)))
	}
	switch {
	case ranks == 0:
		message = "the job ran no rank in this window"
	case d.Result.OneNode:
		return
	case len(adapters) > 0:
		message += "; they hold " + names(adapters) + ", which proves nothing"
	}
	const longer = 6
	d.add(nil, "quiet-window", Info, message,
		fmt.Sprintf("watch for longer, with `--for %.0fs`", max(60, longer*d.longestSeconds())))
}

func (d *diagnosis) longestSeconds() (seconds float64) {
	for _, n := range d.sampled() {
		seconds = max(seconds, n.Usage.Seconds)
	}
	return seconds
}
