package spool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"ibwrap/internal/base/hostfs"
	"ibwrap/internal/base/rights"
)

// Reader reads one or more spools as if they were one.
type Reader struct {
	spools []spoolDir
	// warn may be called concurrently.
	warn func(string)
	// closed counts what was skipped because this user may not read it.
	closed atomic.Int64
}

// skipped is told of each file or directory that cannot be read.
func (r *Reader) skipped(path string, err error) {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// An epilog or an expiry has just removed it.
	case errors.Is(err, fs.ErrPermission):
		r.closed.Add(1)
	default:
		r.warn(fmt.Sprintf("skipped %s: %v", path, err))
	}
}

func ignoreSkipped(string, error) {}

// skipFunc is the type of those two.
type skipFunc func(path string, err error)

// spoolDir is a spool, or a directory in one.
type spoolDir struct {
	path string
	// owner is the uid of the spool's owner.
	owner int
}

// Open takes spools, or directories of spools that were collected from nodes.
func Open(dirs []string, warn func(string)) (*Reader, error) {
	r := &Reader{warn: warn}
	for _, dir := range dirs {
		children, err := os.ReadDir(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no spool at %s, where Slurm's hooks would record jobs; name another with --spool, "+
				"or ask an administrator to add ibwrap's prolog and epilog to slurm.conf", dir)
		}
		if errors.Is(err, fs.ErrPermission) {
			// A user may pass through a spool that she cannot list.
			if _, err = os.ReadDir(filepath.Join(dir, "jobs")); errors.Is(err, fs.ErrPermission) {
				return nil, fmt.Errorf("the spool %s is closed to you (permission denied); ask %s to look for you, "+
					"or an administrator to run `ibwrap slurm share`", dir, staffOf(dir))
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot read the spool %s: %w", dir, err)
		}
		r.addIfSpool(dir)
		for _, child := range children {
			r.addIfSpool(filepath.Join(dir, child.Name()))
		}
	}
	return r, nil
}

// staffOf names those who can read all of a spool.
func staffOf(dir string) string {
	info, err := os.Stat(dir)
	if err != nil || rights.OwnerOf(info).GID == 0 {
		return "your cluster's support"
	}
	gid := strconv.Itoa(rights.OwnerOf(info).GID)
	name, _, _ := strings.Cut(commandOutput("getent", "group", gid), ":")
	return "your cluster's support (the group " + cmp.Or(name, gid) + ")"
}

func (r *Reader) addIfSpool(dir string) {
	if info, err := os.Stat(dir); err == nil && hostfs.Exists(dir, "jobs") {
		r.spools = append(r.spools, spoolDir{path: dir, owner: rights.OwnerOf(info).UID})
	}
}

// inEachSpool returns the directory of that name in every spool.
func (r *Reader) inEachSpool(name string) []spoolDir {
	dirs := make([]spoolDir, len(r.spools))
	for i, spool := range r.spools {
		dirs[i] = spoolDir{path: filepath.Join(spool.path, name), owner: spool.owner}
	}
	return dirs
}

// entries returns what the directories hold of one job.
func entries(id JobID, dirs []spoolDir, part entryPart, skip skipFunc) (found []*entry) {
	visitEntries(id, dirs, part, skip, func(e *entry) { found = append(found, e) })
	return found
}

func visitEntries(id JobID, dirs []spoolDir, part entryPart, skip skipFunc, visit func(*entry)) {
	// Two spools may be copies of each other.
	seen := map[string]bool{}
	for _, dir := range dirs {
		err := readJobDir(dir, func(name string, read func(entryPart) (*entry, error)) {
			if name == noticeFile || strings.HasPrefix(name, ".") || seen[name] {
				return
			}
			e, err := read(part)
			if err == nil && (e.Job != id || e.fileName() != name) {
				err = errors.New("its name does not match its contents")
			}
			if err != nil {
				skip(filepath.Join(dir.path, name), err)
				return
			}
			visit(e)
			seen[name] = true
		})
		if err != nil {
			skip(dir.path, err)
		}
	}
}
