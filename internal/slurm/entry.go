// Package slurm is the prolog and epilog hooks, and the spool that they share.
//
// The spool holds one file for each node and job, so that no two hooks ever
// write the same file and nothing needs a lock:
//
//	jobs/<id div 1000>/<id>/<node>.start         while the job runs
//	jobs/<id div 1000>/<id>/<node>.<time>.json   once it has ended
//	nodes/<node>/running/<id>                    shows jobs that overlap
//	nodes/<node>/ended/<day>/<id>.<suffix>       the node's queue for expiry
package slurm

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"time"

	"ibwrap/internal/hostlist"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

const (
	entrySchema  = 1
	maxEntrySize = 8 << 20
	jobsPerDir   = 1000
	startSuffix  = "start"
	noticeFile   = "notified"
)

// JobID is Slurm's number for a job. An array's task has its own.
type JobID uint32

// ParseJobID accepts only a plain positive number, since it becomes a path.
func ParseJobID(text string) (JobID, error) {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || id == 0 {
		return 0, fmt.Errorf("%.40q is not a job id; for an array task or a heterogeneous component, "+
			"use the number that `sacct -X -o JobIDRaw -j ID` shows", text)
	}
	return JobID(id), nil
}

func (id JobID) String() string { return strconv.FormatUint(uint64(id), 10) }

// dir returns the job's directory, from the top of the spool.
func (id JobID) dir() string { return path.Join("jobs", (id / jobsPerDir).String(), id.String()) }

// summary is an entry's first line, which is all that a listing reads.
type summary struct {
	Schema int `json:"schema"`
	// Job is a heterogeneous job's leader, and Component the part that ran here.
	Job       JobID `json:"job"`
	Component JobID `json:"component"`
	// Nodes is the size of the component, or 0 if Slurm did not say.
	Nodes int    `json:"nodes"`
	Host  string `json:"host"`
	User  string `json:"user"`
	// Restart is the prolog's restart count, which tells a requeued job's runs
	// apart. The epilog's own is one too high.
	Restart *int `json:"restart,omitempty"`
	// Start is zero if no prolog ran, and End until the epilog has.
	Start  time.Time      `json:"start,omitzero"`
	End    time.Time      `json:"end,omitzero"`
	Shared bool           `json:"shared,omitempty"`
	Usage  *verdict.Usage `json:"usage,omitempty"`
}

// snapshots is an entry's second line.
type snapshots struct {
	Before *sampler.Snapshot `json:"before,omitempty"`
	After  *sampler.Snapshot `json:"after,omitempty"`
}

// entry is one node's part in one run of a job.
type entry struct {
	summary
	snapshots
}

// suffix is what follows the node's name in the entry's file name.
func (e *entry) suffix() string {
	if e.End.IsZero() {
		return startSuffix
	}
	return strconv.FormatInt(e.End.UnixNano(), 10) + ".json"
}

func (e *entry) fileName() string { return e.Host + "." + e.suffix() }

// encode writes the entry as two lines of JSON.
func (e *entry) encode(w io.Writer) error {
	encoder := json.NewEncoder(w)
	if err := encoder.Encode(&e.summary); err != nil {
		return err
	}
	return encoder.Encode(&e.snapshots)
}

// entryPart says how much of an entry to read.
type entryPart int

const (
	summaryOnly entryPart = iota
	wholeEntry
)

var (
	errTorn     = errors.New("torn or not an ibwrap entry")
	errNotEntry = errors.New("not an ibwrap entry")
)

// decodeEntry reads and checks an entry, or only its summary.
func decodeEntry(r io.Reader, part entryPart) (*entry, error) {
	lines := bufio.NewReaderSize(io.LimitReader(r, maxEntrySize), 1024)
	firstLine, err := lines.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errTorn, err)
	}
	var e entry
	if err := json.Unmarshal(firstLine, &e.summary); err != nil {
		return nil, fmt.Errorf("%w: %w", errTorn, err)
	}
	if part == summaryOnly {
		return &e, e.validateSummary()
	}
	if err := json.NewDecoder(lines).Decode(&e.snapshots); err != nil {
		return nil, fmt.Errorf("%w: %w", errTorn, err)
	}
	if err := e.validateSummary(); err != nil {
		return nil, err
	}
	return &e, e.validateSnapshots()
}

func (e *entry) validateSummary() error {
	if e.Schema > entrySchema {
		return fmt.Errorf("schema %d needs a newer ibwrap", e.Schema)
	}
	plausibleSize := e.Nodes >= 0 && e.Nodes <= hostlist.MaxHosts
	if e.Schema < 1 || e.Job == 0 || !hostlist.Safe(e.Host) || !plausibleSize {
		return errNotEntry
	}
	return nil
}

func (e *entry) validateSnapshots() error {
	if e.Usage != nil && (e.Before == nil || e.After == nil) {
		return errNotEntry
	}
	for _, snapshot := range []*sampler.Snapshot{e.Before, e.After} {
		if snapshot == nil {
			continue
		}
		if err := snapshot.Validate(); err != nil {
			return err
		}
	}
	return nil
}
