package spool

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// Share lets every user read her own jobs in a spool, and no others. It gives all
// that is there the rights that a hook gives to what it writes, and only then opens the
// spool itself. It returns how many jobs there are, and how many of them have no known user.
func Share(dir string) (jobs, ownerless int, err error) {
	s, err := openSpool(dir, noUser)
	if err == nil {
		defer s.close()
		err = s.letOthers(0)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("%w; `slurm share` is for root or the spool's owner to run", err)
	}
	w := &sharing{spool: s, dir: spoolDir{path: dir, owner: os.Geteuid()}, uids: map[string]int{}}
	if err := cmp.Or(s.makeDir("jobs", noUser), w.restrictAll()); err != nil {
		return 0, 0, fmt.Errorf("%s is closed to users: %w", dir, err)
	}
	return w.jobs, w.ownerless, s.letOthers(othersPass)
}

// letOthers sets what everybody may do in the spool itself.
func (s *spool) letOthers(permissions fs.FileMode) error {
	info, err := s.Stat(".")
	if err != nil {
		return err
	}
	s.staff.others = permissions
	return s.Chmod(".", info.Mode()&^0o007|permissions)
}

// sharing is the working state of Share.
type sharing struct {
	*spool
	dir spoolDir
	// uids are by the users' names.
	uids            map[string]int
	jobs, ownerless int
}

func (w *sharing) restrictAll() error {
	return fs.WalkDir(w.FS(), ".", func(name string, found fs.DirEntry, err error) error {
		switch {
		case name == "lost+found":
			return fs.SkipDir
		case err == nil && name != "." && (found.IsDir() || found.Type().IsRegular()):
			err = cmp.Or(w.restrictPath(name, w.readerOf(name)), w.rightsErr)
		}
		// The hooks go on meanwhile, and remove files.
		if os.IsNotExist(err) {
			return nil
		}
		return err
	})
}

// readerOf returns the user of an entry, or of the latest run in a job's directory.
// Slurm uses numbers again, so one directory may hold the jobs of two users.
func (w *sharing) readerOf(name string) int {
	place := spoolDir{path: filepath.Join(w.dir.path, name), owner: w.dir.owner}
	if path.Dir(path.Dir(name)) != "jobs" {
		if e, err := readEntry(place.path, place.owner, summaryOnly); err == nil {
			return w.userOf(e)
		}
		return noUser
	}
	id, _ := ParseJobID(path.Base(name))
	last := lastRun(entries(id, []spoolDir{place}, summaryOnly, ignoreSkipped))
	if last == nil {
		return noUser
	}
	w.jobs++
	if w.userOf(last[0]) == noUser {
		w.ownerless++
	}
	return w.userOf(last[0])
}

// userOf asks id(1) about an older entry, which has only a name, because a static program cannot read LDAP.
func (w *sharing) userOf(e *entry) int {
	if e.UID != nil {
		return *e.UID
	}
	if _, asked := w.uids[e.User]; !asked {
		w.uids[e.User] = noUser
		if uid, err := strconv.ParseUint(strings.TrimSpace(commandOutput("id", "-u", "--", e.User)), 10, 32); err == nil {
			w.uids[e.User] = int(uid)
		}
	}
	return w.uids[e.User]
}
