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
	uid, gid int
}

// readEnvironment takes the job from the variables that slurmd gives a hook.
func (h *Hook) readEnvironment() error {
	number := func(name string, otherwise int) int {
		if n, err := strconv.ParseUint(os.Getenv(name), 10, 32); err == nil {
			return int(n)
		}
		return otherwise
	}
	id, err := ParseJobID(cmp.Or(os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_JOBID")))
	if err != nil {
		return errors.New("SLURM_JOB_ID is not set to a job id")
	}
	hostname, _ := os.Hostname()
	h.summary = summary{
		Schema: entrySchema, Job: id, Component: id, Nodes: min(number("SLURM_JOB_NUM_NODES", 0), hostlist.MaxHosts),
		Host: cmp.Or(os.Getenv("SLURMD_NODENAME"), hostname),
		User: screen.Printable(cmp.Or(os.Getenv("SLURM_JOB_USER"), os.Getenv("SLURM_JOB_UID"))),
	}
	if leader, err := ParseJobID(os.Getenv("SLURM_HET_JOB_ID")); err == nil {
		h.Job = leader
	}
	h.uid, h.gid = number("SLURM_JOB_UID", -1), number("SLURM_JOB_GID", -1)
	if restart := number("SLURM_JOB_RESTART_COUNT", -1); restart >= 0 {
		h.Restart = &restart
	}
	if !hostlist.Safe(h.Host) {
		return fmt.Errorf("%.60q is not a node name", h.Host)
	}
	h.Log = h.Log.With("job", id, "node", h.Host)
	syscall.Umask(0o022)
	return nil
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
	return h.arrive(s)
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
	notice, err := h.complete(s, after)
	s.close()
	if notice != "" {
		err = errors.Join(err, h.appendAsUser(notice))
	}
	return err
}

// complete returns the notice for the job's owner, if it is this node's to give.
func (h *Hook) complete(s *spool, after *sampler.Snapshot) (notice string, err error) {
	h.Shared = h.depart(s)
	startName := path.Join(h.Job.dir(), h.fileName())
	h.Restart = nil
	if start, err := readEntry(filepath.Join(h.Spool, startName), os.Geteuid(), true); err == nil && start.Before != nil {
		h.Start, h.Restart, h.Before = start.Start, start.Restart, start.Before
		h.Usage = new(verdict.Measure(h.Before, after, nil, h.Profile))
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.Log.Warn("the prolog's entry was skipped", "error", err)
	}
	h.After, h.End = after, after.Time
	h.logUsage()

	// Expiry comes first, so that a full spool can free itself.
	expire(s, h.Host, h.Profile.Slurm.KeepDays, time.Now())
	if err := errors.Join(enqueue(s, h.Host, h.Job, h.suffix(), h.End), s.putEntry(&h.entry)); err != nil {
		// Left in place, the start would pass for a requeued run's.
		_ = s.Remove(startName)
		return "", err
	}
	_ = s.Remove(startName)
	if h.Profile.Slurm.Notice {
		notice = h.claimNotice(s)
	}
	return notice, nil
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
		if name := string(transport); traffic.Incomplete {
			line = line.With(name+"_sent", "unknown", name+"_received", "unknown")
		} else {
			line = line.With(name+"_sent", traffic.Sent, name+"_received", traffic.Received)
		}
	}
	line.Info("job ended")
}
