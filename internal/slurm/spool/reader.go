package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ibwrap/internal/base/hostfs"
	"ibwrap/internal/base/rights"
)

// Reader reads one or more spools as if they were one.
type Reader struct {
	spools []spoolDir
	// warn is told of each file that is skipped. It may be called concurrently.
	warn func(string)
}

func ignoreWarning(string) {}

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
			return nil, fmt.Errorf("there is no spool at %s; name one with --spool, "+
				"or add ibwrap's prolog and epilog to slurm.conf", dir)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the spool: %w", err)
		}
		r.addIfSpool(dir)
		for _, child := range children {
			r.addIfSpool(filepath.Join(dir, child.Name()))
		}
	}
	return r, nil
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

// entries returns what the directories hold of one job. warn is told of each file that is skipped.
func entries(id JobID, dirs []spoolDir, part entryPart, warn func(string)) []*entry {
	var found []*entry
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
			switch {
			case errors.Is(err, fs.ErrNotExist):
				// An epilog or an expiry has just removed it.
			case err != nil:
				warn(fmt.Sprintf("skipped %s: %v", filepath.Join(dir.path, name), err))
			default:
				found = append(found, e)
				seen[name] = true
			}
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			warn(fmt.Sprintf("skipped %s: %v", dir.path, err))
		}
	}
	return found
}
