package agent

import "time"

const (
	// An agent warms up again for the first freeWarmUps launches, and then for one in each
	// warmUpInterval. A warm-up takes under a second of CPU time, even on a busy node.
	freeWarmUps    = 3
	warmUpInterval = 10 * time.Minute
)

// launchWatch is for an agent whose job may launch ranks long after its start, when
// polls have become too rare to find the owners of short-lived sockets.
type launchWatch struct {
	began   time.Time
	hadRank bool
	warmUps int
}

// see adjusts the pace after a poll.
func (w *launchWatch) see(hasRank bool, p *pace) {
	if w.began.IsZero() {
		w.began = p.began
	}
	allowed := freeWarmUps + int(time.Since(w.began)/warmUpInterval)
	isWarm := time.Since(p.began) < time.Second
	if hasRank && !w.hadRank && !isWarm && w.warmUps < allowed {
		w.warmUps++
		p.began = time.Now()
	}
	w.hadRank = hasRank
	p.awaitsFirstRank = p.awaitsFirstRank && !hasRank
}
