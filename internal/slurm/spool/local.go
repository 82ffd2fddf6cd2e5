package spool

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"ibwrap/internal/base/rights"
	"ibwrap/internal/slurm/observer"
)

// leftoverAge is when a local file that no hook has come for is removed.
const leftoverAge = 24 * time.Hour

// LocalDir returns the usual directory for a node's own files, which a reboot empties.
func LocalDir() string {
	if os.Geteuid() == 0 {
		return "/run/ibwrap"
	}
	return filepath.Join(os.TempDir(), fmt.Sprint("ibwrap-hooks-", os.Geteuid()))
}

// localFiles are those that work when the spool does not:
//
//	<node>.<spool>.<id>.result   an observer's lock, and then its result
//	<node>.<spool>.<id>.ended    the epilog came, and has not yet told the spool
//
// The zero localFiles has no directory, and keeps nothing.
type localFiles struct {
	dir string
	// prefix keeps apart the slurmds that share a machine.
	prefix string
}

func openLocalFiles(dir, spool, host string) (localFiles, error) {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return localFiles{}, err
	}
	if err := rights.TrustedFile(dir); err != nil {
		return localFiles{}, err
	}
	// Whoever could open an observer's file could lock it.
	if err := os.Chmod(dir, 0o700); err != nil {
		return localFiles{}, err
	}
	return localFiles{dir: dir, prefix: fmt.Sprintf("%s.%08x.", host, crc32.ChecksumIEEE([]byte(spool)))}, nil
}

// path is empty if there is no directory. No file can be opened by that name.
func (l localFiles) path(job JobID, kind string) string {
	if l.dir == "" {
		return ""
	}
	return filepath.Join(l.dir, l.prefix+job.String()+"."+kind)
}

func (l localFiles) resultPath(job JobID) string { return l.path(job, "result") }

// noteEnded is for the start of an epilog. The file stays locked until release, or the epilog's death.
func (l localFiles) noteEnded(job JobID) (release func()) {
	file, err := os.OpenFile(l.path(job, "ended"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return func() {}
	}
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	return func() { _ = file.Close() }
}

// epilogFailed reports whether a job's epilog has come and gone without telling the spool.
func (l localFiles) epilogFailed(job JobID) bool {
	file, err := os.Open(l.path(job, "ended"))
	if err != nil {
		return false
	}
	defer file.Close()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil
}

func (l localFiles) forgetEnded(job JobID) { _ = os.Remove(l.path(job, "ended")) }

// removeLeftovers removes the files of jobs whose epilog never came.
func (l localFiles) removeLeftovers(now time.Time) {
	files, _ := os.ReadDir(l.dir)
	for _, file := range files {
		path := filepath.Join(l.dir, file.Name())
		info, err := file.Info()
		if err == nil && now.Sub(info.ModTime()) > leftoverAge && !observer.IsRunning(path) {
			_ = os.Remove(path)
		}
	}
}
