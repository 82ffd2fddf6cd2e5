package agent

import (
	"ibwrap/internal/node/ranks"
	"ibwrap/internal/node/software"
	"ibwrap/sampler"
)

// Delegate describes ranks in place of an agent that runs as root, and so must
// open no file that the job names. It must return at once.
type Delegate func(Rank)

// Rank is a rank that is to be described.
type Rank struct {
	Stint   int
	Subject *software.Subject
	// Launchers are the job's launchers that run on this node.
	Launchers []ranks.Command
}

// handOver passes a rank to the delegate, and returns what its memory alone shows.
func (e *examiner) handOver(tracker *ranks.Tracker, subject *software.Subject, memory software.Memory) *sampler.Software {
	e.delegate(Rank{Stint: e.stint, Subject: subject, Launchers: tracker.Commands()})
	return &sampler.Software{OfRank: true, Loaded: memory.Layers, Running: memory.Running}
}
