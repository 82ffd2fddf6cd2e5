package agent

import (
	"slices"
	"time"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/ranks"
	"ibwrap/internal/software"
	"ibwrap/sampler"
)

const (
	// startupTime is how long a new rank is examined at every poll.
	startupTime       = 30 * time.Second
	reexamineInterval = time.Minute
	// maxCandidates bounds the search for a rank with MPI among wrapper scripts.
	maxCandidates = 8
)

// examiner keeps the best description of the job's software so far.
type examiner struct {
	config   Config
	baseline *sampler.Snapshot

	eagerUntil, looked time.Time
	// pid is the rank that is being followed, once one has MPI in memory.
	pid         int
	layers      layerWatch
	description *sampler.Software
	hasMPI      bool
	unsent      bool
}

func (e *examiner) hurry() { e.eagerUntil = time.Now().Add(startupTime) }

func (e *examiner) look(tracker *ranks.Tracker) {
	settled := e.description == nil || slices.Equal(e.layers.last, e.description.Loaded)
	if settled && time.Now().After(e.eagerUntil) && time.Since(e.looked) < reexamineInterval {
		return
	}
	e.looked = time.Now()
	pid, subject := e.choose(tracker)
	if subject == nil {
		// Now, while the job starts, so that nobody waits for it at the end.
		e.standIn()
		return
	}
	if e.hasMPI && !subject.HasMPI() {
		return
	}
	memory := subject.Memory()
	inUse := e.layers.see(memory)
	first := e.description == nil || !e.description.OfRank || subject.HasMPI() && !e.hasMPI
	if !first && (!inUse || slices.Equal(memory.Layers, e.description.Loaded)) {
		return
	}
	// A container's files vanish with its last process, and would look missing.
	if description := subject.Describe(e.baseline); hostfs.LinkName(hostfs.Process(pid, "root")) != "" {
		e.description, e.hasMPI, e.unsent = description, subject.HasMPI(), true
	}
}

// choose returns a rank that has MPI in memory, or else any rank.
func (e *examiner) choose(tracker *ranks.Tracker) (chosenPID int, chosen *software.Subject) {
	if env := tracker.Environment(e.pid); env != nil {
		return e.pid, software.OfRank(e.pid, env)
	}
	tried := 0
	for pid, env := range tracker.Processes() {
		subject := software.OfRank(pid, env)
		if subject.HasMPI() {
			e.pid = pid
			return pid, subject
		}
		if subject.Alive() {
			chosenPID, chosen = pid, subject
		}
		if tried++; tried == maxCandidates {
			break
		}
	}
	return chosenPID, chosen
}

// news returns the description if it has changed since it was last returned.
func (e *examiner) news() *sampler.Software {
	if e.standIn(); !e.unsent {
		return nil
	}
	return e.result()
}

func (e *examiner) result() *sampler.Software {
	e.standIn()
	e.unsent = false
	return e.description
}

// standIn describes the program in the agent's own surroundings, until a rank is seen.
func (e *examiner) standIn() {
	if e.description == nil {
		e.description, e.unsent = software.OfProgram(e.config.Program, e.config.Settings).Describe(e.baseline), true
	}
}
