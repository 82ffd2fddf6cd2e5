package slurm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/trust"
)

// Reader reads one or more spools as if they were one.
type Reader struct {
	spools []spoolDir
	// warn is told of each file that is skipped. It may be called concurrently.
	warn func(string)
}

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
		r.spools = append(r.spools, spoolDir{path: dir, owner: trust.OwnerOf(info).UID})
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
func (r *Reader) entries(id JobID, dirs []spoolDir, part entryPart) []*entry {
	var entries []*entry
	seen := map[string]bool{}
	for _, dir := range dirs {
		files, err := os.ReadDir(dir.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.warn("skipped " + err.Error())
		}
		for _, file := range files {
			name := file.Name()
			if name == noticeFile || strings.HasPrefix(name, ".") || seen[name] {
				continue
			}
			path := filepath.Join(dir.path, name)
			e, err := readEntry(path, dir.owner, part)
			if errors.Is(err, fs.ErrNotExist) {
				// An epilog or an expiry has just removed it.
				continue
			}
			if err == nil && (e.Job != id || e.fileName() != name) {
				err = errors.New("its name does not match its contents")
			}
			if err != nil {
				r.warn(fmt.Sprintf("skipped %s: %v", path, err))
				continue
			}
			entries = append(entries, e)
			seen[name] = true
		}
	}
	return entries
}

// readEntry accepts only a regular file that root or the spool's owner wrote.
func readEntry(path string, owner int, part entryPart) (*entry, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	uid := trust.OwnerOf(info).UID
	trusted := uid == 0 || uid == owner
	if !info.Mode().IsRegular() || !trusted {
		return nil, errors.New("not a file of the spool's owner")
	}
	// A listing reads only the first line, and must not count a file torn after it.
	var end [2]byte
	if _, err := file.ReadAt(end[:], max(0, info.Size()-2)); err != nil || string(end[:]) != "}\n" {
		return nil, errTorn
	}
	return decodeEntry(file, part)
}
