package agent

import (
	"syscall"
	"time"
)

const (
	// baseInterval lets two messages show a fallback within about ten seconds.
	baseInterval = 3 * time.Second
	// quickestPoll is short enough to see the ranks of a job that ends at once.
	quickestPoll = 20 * time.Millisecond
	// Polls rest this many times their own cost: little at first, while ranks
	// start, and after warmUp enough to stay under 1% of a core.
	firstRest, steadyRest = 8, 140
	warmUp                = 30 * time.Second
)

// pace decides when to poll: often while ranks are starting and opening their
// sockets, then less and less.
type pace struct {
	interval          time.Duration
	began, lastEvent  time.Time
	cpuUsed, lastCost time.Duration
}

func newPace(interval time.Duration) pace {
	now := time.Now()
	return pace{interval: interval, began: now, lastEvent: now, cpuUsed: cpuTime()}
}

func (p *pace) hurry() { p.lastEvent = time.Now() }

// wait returns the time until the next poll.
func (p *pace) wait() time.Duration {
	used := cpuTime()
	cost := used - p.cpuUsed
	// One dear poll, such as the one that reads the libraries, is no reason to slow down.
	usual := min(cost, 2*p.lastCost)
	p.cpuUsed, p.lastCost = used, cost
	return nextPoll(time.Since(p.began), time.Since(p.lastEvent), usual)
}

func nextPoll(age, sinceEvent, cost time.Duration) time.Duration {
	rest := max(firstRest, steadyRest*min(1, age.Seconds()/warmUp.Seconds()))
	return max(min(max(quickestPoll, sinceEvent/8), baseInterval), time.Duration(rest*float64(cost)))
}

// reportInterval is shorter at first, so that a short job has a timeline.
func (p *pace) reportInterval() time.Duration {
	// A little less than a poll's period, or every other poll would just miss it.
	return min(p.interval, max(p.interval/6, time.Since(p.began)/8)) * 9 / 10
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
