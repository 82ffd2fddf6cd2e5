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
	// cpuShare is the share of one core that polling may use in the long run,
	// and cpuBurst what it may use at once, when ranks start.
	cpuShare = 0.007
	cpuBurst = 150 * time.Millisecond
)

// pace decides when to poll: often while ranks are starting and opening their
// sockets, then less and less, and never beyond the CPU budget.
type pace struct {
	interval         time.Duration
	began, lastEvent time.Time

	budget, cpuUsed time.Duration
	lastWait        time.Time
}

func newPace(interval time.Duration) pace {
	now := time.Now()
	return pace{interval: interval, began: now, lastEvent: now, lastWait: now, budget: cpuBurst, cpuUsed: cpuTime()}
}

func (p *pace) hurry() { p.lastEvent = time.Now() }

// wait returns the time until the next poll.
func (p *pace) wait() time.Duration {
	now, used := time.Now(), cpuTime()
	earned := time.Duration(cpuShare * float64(now.Sub(p.lastWait)))
	p.budget = min(cpuBurst, p.budget+earned) - (used - p.cpuUsed)
	p.lastWait, p.cpuUsed = now, used

	wait := min(max(quickestPoll, now.Sub(p.lastEvent)/8), baseInterval)
	if p.budget < 0 {
		// Sleep off the debt.
		wait = max(wait, time.Duration(float64(-p.budget)/cpuShare))
	}
	return wait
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
