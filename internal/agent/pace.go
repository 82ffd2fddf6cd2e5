package agent

import (
	"syscall"
	"time"
)

const (
	// BaseInterval is the usual time between messages. It lets two of them show
	// a fallback within about ten seconds.
	BaseInterval = 3 * time.Second
	// quickestPoll is short enough to see the ranks of a job that ends at once.
	quickestPoll = 20 * time.Millisecond
	// After a poll, the agent rests this many times the poll's CPU time: little
	// at first, while ranks start, and after warmUp enough to stay under 1% of a core.
	firstRest  = 8
	steadyRest = 140
	warmUp     = 30 * time.Second
)

// pace decides when to poll: often while ranks are starting and opening their
// sockets, then less and less.
type pace struct {
	interval  time.Duration
	began     time.Time
	lastEvent time.Time
	// cpuUsed is the process's CPU time at the last poll, and lastCost that poll's share of it.
	cpuUsed  time.Duration
	lastCost time.Duration
}

func newPace(interval time.Duration) pace {
	now := time.Now()
	return pace{interval: interval, began: now, lastEvent: now, cpuUsed: cpuTime()}
}

// hurry notes that something has happened, so that polls become frequent again.
func (p *pace) hurry() { p.lastEvent = time.Now() }

// wait returns the time until the next poll.
func (p *pace) wait() time.Duration {
	used := cpuTime()
	cost := used - p.cpuUsed
	// A single costly poll, such as the one that reads the libraries, is no reason to slow down.
	usualCost := min(cost, 2*p.lastCost)
	p.cpuUsed = used
	p.lastCost = cost
	return nextPoll(time.Since(p.began), time.Since(p.lastEvent), usualCost)
}

// nextPoll returns the time to wait, for an agent of that age whose polls cost that much.
func nextPoll(age, sinceEvent, cost time.Duration) time.Duration {
	wanted := min(max(quickestPoll, sinceEvent/8), BaseInterval)
	rest := max(firstRest, steadyRest*min(1, age.Seconds()/warmUp.Seconds()))
	affordable := time.Duration(rest * float64(cost))
	return max(wanted, affordable)
}

// reportInterval is shorter at first, so that a short job has a timeline.
func (p *pace) reportInterval() time.Duration {
	interval := min(p.interval, max(p.interval/6, time.Since(p.began)/8))
	// A little less than a poll's period, or every other poll would just miss it.
	return interval * 9 / 10
}

// cpuTime does not use gopsutil, whose figures come in ticks of 10 ms. A poll
// takes a tenth of one.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
