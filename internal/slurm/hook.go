package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/screen"
	"ibwrap/profiles"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// Hook is one run of the prolog or the epilog on this node.
type Hook struct {
	Spool   string
	Profile *profiles.Profile
	Log     *slog.Logger

	entry
	// uid and gid are those of the job's user, or -1 if Slurm did not say.
	uid, gid int
}

// readEnvironment takes the job from the variables that slurmd gives a hook.
func (h *Hook) readEnvironment() error {
	id, err := ParseJobID(cmp.Or(os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_JOBID")))
	if err != nil {
		return errors.New("SLURM_JOB_ID is not set to a job id")
	}
	hostname, _ := os.Hostname()
	h.summary = summary{
		Schema:    entrySchema,
		Job:       id,
		Component: id,
		Nodes:     min(numberVariable("SLURM_JOB_NUM_NODES", 0), hostlist.MaxHosts),
		Host:      cmp.Or(os.Getenv("SLURMD_NODENAME"), hostname),
		User:      screen.Printable(cmp.Or(os.Getenv("SLURM_JOB_USER"), os.Getenv("SLURM_JOB_UID"))),
	}
	if leader, err := ParseJobID(os.Getenv("SLURM_HET_JOB_ID")); err == nil {
		h.Job = leader
	}
	h.uid = numberVariable("SLURM_JOB_UID", -1)
	h.gid = numberVariable("SLURM_JOB_GID", -1)
	if restart := numberVariable("SLURM_JOB_RESTART_COUNT", -1); restart >= 0 {
		h.Restart = &restart
	}
	if !hostlist.Safe(h.Host) {
		return fmt.Errorf("%.60q is not a node name", h.Host)
	}
	h.Log = h.Log.With("job", id, "node", h.Host)
	syscall.Umask(0o022)
	return nil
}

// numberVariable returns the number in an environment variable, or fallback if it holds none.
func numberVariable(name string, fallback int) int {
	number, err := strconv.ParseUint(os.Getenv(name), 10, 32)
	if err != nil {
		return fallback
	}
	return int(number)
}

// Prolog records the node's counters at the start of a job.
func (h *Hook) Prolog() error {
	if err := h.readEnvironment(); err != nil {
		return err
	}
	h.Before = new(sampler.Node).Snapshot()
	h.Start = h.Before.Time
	s, err := openSpool(h.Spool, h.uid)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.putEntry(&h.entry); err != nil {
		return err
	}
	return h.markRunning(s)
}

// Epilog completes the node's entry, logs it, and expires old ones.
func (h *Hook) Epilog() error {
	if err := h.readEnvironment(); err != nil {
		return err
	}
	after := new(sampler.Node).Snapshot()
	s, err := openSpool(h.Spool, h.uid)
	if err != nil {
		return err
	}
	notice, err := h.finishEntry(s, after)
	s.close()
	if notice != "" {
		err = errors.Join(err, h.appendAsUser(notice))
	}
	return err
}

// finishEntry replaces the prolog's entry with a complete one. It returns a notice
// for the job's owner if this node is the one to write it.
func (h *Hook) finishEntry(s *spool, after *sampler.Snapshot) (notice string, err error) {
	h.Shared = h.markEnded(s)
	startName := path.Join(h.Job.dir(), h.fileName())
	h.loadStart(startName)
	if h.Before != nil {
		h.Usage = new(verdict.Measure(h.Before, after, nil, h.Profile))
	}
	h.After = after
	h.End = after.Time
	h.logUsage()

	// Expiry comes first, so that a full spool can free itself.
	expire(s, h.Host, h.Profile.Slurm.KeepDays, time.Now())
	queueErr := queueForExpiry(s, h.Host, h.Job, h.suffix(), h.End)
	writeErr := s.putEntry(&h.entry)
	// The prolog's entry goes even after a failure, or it would pass for a requeued run's.
	_ = s.Remove(startName)
	if err := errors.Join(queueErr, writeErr); err != nil {
		return "", err
	}
	if !h.Profile.Slurm.Notice {
		return "", nil
	}
	return h.claimNotice(s), nil
}

// loadStart takes over what the prolog recorded, if its entry can be read.
func (h *Hook) loadStart(name string) {
	// The epilog's own restart count is one too high for a job that is being requeued.
	h.Restart = nil
	start, err := readEntry(filepath.Join(h.Spool, name), os.Geteuid(), wholeEntry)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			h.Log.Warn("the prolog's entry was skipped", "error", err)
		}
		return
	}
	if start.Before != nil {
		h.Start = start.Start
		h.Restart = start.Restart
		h.Before = start.Before
	}
}

// logUsage writes the line that a site with node-local spools collects.
func (h *Hook) logUsage() {
	line := h.Log.With("user", h.User, "nodes", h.Nodes, "shared", h.Shared)
	if h.Usage == nil {
		line.Info("job ended", "verdict", verdict.Unknown, "reason", "no prolog ran")
		return
	}
	// The line is judged on this node alone. Of a heterogeneous job, Slurm
	// tells only the size of one component.
	census := verdict.Census{Reported: 1, Chosen: true}
	if os.Getenv("SLURM_HET_JOB_ID") == "" {
		census.Allocated = h.Nodes
	}
	result := verdict.Judge([]verdict.Node{{Usage: h.Usage, Shared: h.Shared}}, census.Extent(), h.Profile)
	line = line.With("verdict", result.Verdict, "fallback", result.Fallback, "seconds", int(h.Usage.Seconds))
	for transport, traffic := range h.Usage.NodeWide.All() {
		name := string(transport)
		if traffic.Incomplete {
			line = line.With(name+"_sent", "unknown", name+"_received", "unknown")
		} else {
			line = line.With(name+"_sent", traffic.Sent, name+"_received", traffic.Received)
		}
	}
	line.Info("job ended")
}
