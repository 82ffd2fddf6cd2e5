package slurm

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"
)

const sharedSuffix = ".shared"

func (h *Hook) runningDir() string { return path.Join("nodes", h.Host, "running") }

// markRunning notes that the job is on the node, and marks it and any other job
// there as shared. Each notes itself before it looks, so of two that markRunning
// together, at least one sees the other.
func (h *Hook) markRunning(s *spool) error {
	dir := h.runningDir()
	self := h.Job.String()
	_ = s.Remove(path.Join(dir, self+sharedSuffix))
	if err := s.put(path.Join(dir, self), []byte(h.Before.BootID)); err != nil {
		return err
	}
	var errs []error
	for _, name := range s.names(dir) {
		other, err := ParseJobID(name)
		if err != nil || name == self {
			continue
		}
		if h.retireIfStale(s, other) {
			continue
		}
		for _, job := range []string{name, self} {
			if err := s.create(path.Join(dir, job+sharedSuffix), nil); !errors.Is(err, fs.ErrExist) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

// retireIfStale clears away a job whose epilog never ran, which would otherwise
// make every later job look shared. It reports whether the job is gone.
func (h *Hook) retireIfStale(s *spool, job JobID) bool {
	const longestJob = 60 * 24 * time.Hour
	name := path.Join(h.runningDir(), job.String())
	info, err := s.Lstat(name)
	if err != nil {
		return true
	}
	if info.Mode().IsRegular() && time.Since(info.ModTime()) < longestJob {
		bootID, _ := s.ReadFile(name)
		if strings.TrimSpace(string(bootID)) == h.Before.BootID {
			return false
		}
	}
	_ = s.Remove(name)
	_ = s.Remove(name + sharedSuffix)
	_ = queueForExpiry(s, h.Host, job, startSuffix, time.Now())
	return true
}

// markEnded notes that the job has left, and reports whether it ever shared the node.
func (h *Hook) markEnded(s *spool) (shared bool) {
	name := path.Join(h.runningDir(), h.Job.String())
	_ = s.Remove(name)
	_, err := s.Lstat(name + sharedSuffix)
	_ = s.Remove(name + sharedSuffix)
	return err == nil
}
