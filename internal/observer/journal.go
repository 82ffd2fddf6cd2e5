package observer

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"ibwrap/internal/screen"
	"ibwrap/internal/wire"
	"ibwrap/sampler"
)

const (
	maxProgramLength = 64
	// maxRunningStints bounds the launches that are kept apart while they run at once.
	maxRunningStints = 4 * maxStints
)

// journal keeps what matters of the agent's messages and the readers' answers, in
// bounded memory however long the job runs. It is safe for concurrent use.
type journal struct {
	mu          sync.Mutex
	baseline    *sampler.Snapshot
	observation Observation
	// latest is nil until the first message after the baseline.
	latest *Moment
	// answers and memories are by the number of the stint. A memory is what the agent
	// last saw loaded in a rank, which may be later than the reader's look.
	answers  map[int]*answer
	memories map[int]*sampler.Software
	// settled is the number of the latest stint that a message has listed.
	settled int
}

func newJournal() *journal {
	return &journal{answers: map[int]*answer{}, memories: map[int]*sampler.Software{}}
}

func (j *journal) addMessage(m *wire.Message) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if m.Hello != nil {
		j.baseline = m.Snapshot
		return
	}
	if m.Sighting == nil {
		return
	}
	sighting := *m.Sighting
	sighting.Stints = nil
	for i := range sighting.Accounts {
		sighting.Accounts[i].Key = digest(sighting.Accounts[i].Key)
	}
	now := &Moment{Snapshot: m.Snapshot, Sighting: &sighting}
	for _, listed := range m.Sighting.Stints {
		s := j.stint(listed.Number)
		if s == nil && listed.Number <= j.settled {
			// It was dropped while it ran.
			continue
		}
		if s == nil {
			s = j.addStint(listed.Number)
		}
		listed.Key = digest(listed.Key)
		listed.Account.Key = digest(listed.Account.Key)
		listed.Program = cmp.Or(s.Program, programName(listed.Program))
		s.Stint = listed
		s.After = now
		s.Overlapped = s.Overlapped || len(m.Sighting.Stints) > 1
	}
	for _, description := range m.Descriptions {
		if s := j.stint(description.Stint); s != nil {
			s.Program = cmp.Or(programName(description.Program), s.Program)
			j.memories[s.Number] = description.Software
		}
	}
	j.latest = now
	j.keepMostTelling(maxRunningStints, func(*Stint) bool { return true })
	j.keepMostTelling(maxStints, func(s *Stint) bool { return s.Ended })
}

func (j *journal) stint(number int) *Stint {
	for _, s := range j.observation.Stints {
		if s.Number == number {
			return s
		}
	}
	return nil
}

// addStint begins a stint at the last message. The agent sends one whenever a launch ends.
func (j *journal) addStint(number int) *Stint {
	s := &Stint{}
	if number > 1 {
		s.Before = j.latest
	}
	j.settled = number
	j.observation.Stints = append(j.observation.Stints, s)
	return s
}

// keepMostTelling drops stints of some kind until only that many are left. Those
// with the most TCP stay, since they show a fallback. Only the order of magnitude
// counts and the earlier stint wins a tie, so that the nodes choose alike.
func (j *journal) keepMostTelling(limit int, isOfKind func(*Stint) bool) {
	stints := slices.DeleteFunc(slices.Clone(j.observation.Stints), func(s *Stint) bool { return !isOfKind(s) })
	if len(stints) <= limit {
		return
	}
	magnitude := func(s *Stint) int { return bits.Len64(uint64(s.socketBytes())) / 4 }
	slices.SortStableFunc(stints, func(a, b *Stint) int { return magnitude(b) - magnitude(a) })
	dropped := stints[limit:]
	j.observation.MoreStints = true
	for _, s := range dropped {
		delete(j.answers, s.Number)
		delete(j.memories, s.Number)
	}
	j.observation.Stints = slices.DeleteFunc(j.observation.Stints, func(s *Stint) bool { return slices.Contains(dropped, s) })
}

// wants reports whether a stint is kept, or is yet to be listed.
func (j *journal) wants(number int) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.isWanted(number)
}

func (j *journal) isWanted(number int) bool { return number > j.settled || j.stint(number) != nil }

func (j *journal) addAnswer(number int, a *answer) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.observation.DeviceProblems = a.DeviceProblems
	if j.isWanted(number) {
		j.answers[number] = a
	}
}

// result is for after the agent's last message.
func (j *journal) result() *Result {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.keepMostTelling(maxStints, func(*Stint) bool { return true })
	o := j.observation
	o.Sighting = j.latest.Sighting
	for _, s := range o.Stints {
		if a := j.answers[s.Number]; a != nil {
			s.Software = a.Software
			s.Traced = a.Traced
			// Without MPI to tell which of a script's commands matters, the launcher's word is best.
			if !s.hasMPI() {
				s.Program = cmp.Or(programName(a.Program), s.Program)
			}
		}
		if memory := j.memories[s.Number]; memory != nil && s.Software != nil {
			s.Software.Loaded = memory.Loaded
			s.Software.Running = memory.Running
		}
		// Most jobs have one launch, whose bounds would only double the entry's size.
		if s.After == j.latest || j.settled == 1 {
			s.After = nil
		}
	}
	return &Result{Before: j.baseline, After: j.latest.Snapshot, Observation: &o}
}

// digest stands for a launch's key, which is made of the job's variables and arguments.
func digest(key string) string {
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:8])
}

func programName(name string) string {
	return screen.Printable(fmt.Sprintf("%.*s", maxProgramLength, name))
}
