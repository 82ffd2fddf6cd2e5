package slurm

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// expireAtOnce bounds an epilog's work. Each adds one entry, so this catches up.
const expireAtOnce = 16

func queueDir(host string) string { return path.Join("nodes", host, "ended") }

// enqueue notes a file for expiry. With a queue of its own, a node never has to
// search the spool.
func enqueue(s *spool, host string, job JobID, suffix string, at time.Time) error {
	err := s.create(path.Join(queueDir(host), at.UTC().Format(time.DateOnly), job.String()+"."+suffix), nil)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// expire removes a few of the node's entries that are more than keepDays old.
func expire(s *spool, host string, keepDays int, now time.Time) {
	if keepDays == 0 {
		return
	}
	days := s.names(queueDir(host), 0)
	slices.Sort(days)
	cutoff, budget := now.UTC().AddDate(0, 0, -keepDays).Format(time.DateOnly), expireAtOnce
	for _, day := range days {
		if day >= cutoff || budget <= 0 {
			return
		}
		dir := path.Join(queueDir(host), day)
		for _, name := range s.names(dir, budget) {
			id, suffix, _ := strings.Cut(name, ".")
			if job, err := ParseJobID(id); err == nil {
				_ = s.Remove(path.Join(job.dir(), host+"."+suffix))
				_ = s.Remove(path.Join(job.dir(), noticeFile))
				// These two go with their last entry.
				_ = s.Remove(job.dir())
				_ = s.Remove(path.Dir(job.dir()))
			}
			_ = s.Remove(path.Join(dir, name))
			budget--
		}
		_ = s.Remove(dir)
	}
}
