package spool

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// maxExpiredPerEpilog bounds an epilog's work. Each epilog adds only one entry,
// so a backlog still shrinks.
const maxExpiredPerEpilog = 16

func queueDir(host string) string { return path.Join("nodes", host, "ended") }

// queueForExpiry notes a file for expiry. With a queue of its own, a node never has to
// search the spool.
func queueForExpiry(s *spool, host string, job JobID, suffix string, at time.Time) error {
	day := at.UTC().Format(time.DateOnly)
	err := s.mark(path.Join(queueDir(host), day, job.String()+"."+suffix))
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
	days := s.names(queueDir(host))
	slices.Sort(days)
	cutoff := now.UTC().AddDate(0, 0, -keepDays).Format(time.DateOnly)
	budget := maxExpiredPerEpilog
	for _, day := range days {
		if day >= cutoff || budget <= 0 {
			return
		}
		dir := path.Join(queueDir(host), day)
		for _, name := range s.firstNames(dir, budget) {
			removeQueued(s, host, name)
			_ = s.Remove(path.Join(dir, name))
			budget--
		}
		_ = s.Remove(dir)
	}
}

// removeQueued removes the entry that a name in the node's queue stands for.
func removeQueued(s *spool, host, queuedName string) {
	id, suffix, _ := strings.Cut(queuedName, ".")
	job, err := ParseJobID(id)
	if err != nil {
		return
	}
	for _, name := range []string{host + "." + suffix, noticeFile, warnedMark, checkedMark} {
		_ = s.Remove(path.Join(job.dir(), name))
	}
	// Removing a directory fails until its last entry is gone.
	_ = s.Remove(job.dir())
	_ = s.Remove(path.Dir(job.dir()))
}
