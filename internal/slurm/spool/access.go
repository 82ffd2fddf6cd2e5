package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"ibwrap/internal/base/rights"
)

// Staff are whoever may list the spool itself, and they may read all of it. Anybody
// else who may pass through it, as with mode 0751, sees the jobs' numbers, and reads
// only her own jobs: each has an ACL that names its user.
const (
	spoolMode = 0o750
	dirMode   = 0o750
	fileMode  = 0o640
	// indexMode is for the directories that hold only jobs' numbers. Its sticky bit tells
	// them from those of older releases, which left everything below them open too.
	indexMode = 0o755 | fs.ModeSetgid | fs.ModeSticky

	othersRead, othersPass = 0o004, 0o001
)

// noUser is the uid of a job whose user is not known, and of what belongs to no job.
const noUser = -1

// staff is who may list the spool.
type staff struct {
	gid int
	// named are further users and groups, from the spool's own ACL.
	named []aclEntry
	// others is what the spool's mode lets everybody do.
	others fs.FileMode
}

func (s *spool) readStaff() error {
	top, err := s.Open(".")
	if err != nil {
		return err
	}
	defer top.Close()
	info, err := top.Stat()
	if err != nil {
		return err
	}
	const largestACL = 64 << 10
	acl := make([]byte, largestACL)
	size, _ := unix.Fgetxattr(int(top.Fd()), accessACL, acl)
	s.staff = staff{gid: rights.OwnerOf(info).GID, named: namedIn(acl[:max(0, size)]), others: info.Mode() & 0o005}
	return nil
}

// errNoACL leaves a file closed to all but its owner and the spool's group.
var errNoACL = errors.New("the file system refuses ACLs, so only the spool's group can read jobs")

// restrict opens a file or directory to staff and to one user, and closes it to all others.
func (s *spool) restrict(file *os.File, mode fs.FileMode, uid int) error {
	if s.staff.others&othersRead != 0 {
		mode |= mode >> 3 & 0o005
	}
	// Only root may give a file to a group that it is not in.
	if err := file.Chown(-1, s.staff.gid); err != nil && os.Geteuid() == 0 {
		return err
	}
	if err := file.Chmod(mode); err != nil {
		return err
	}
	guests := s.staff.named
	if uid != noUser {
		guests = append(slices.Clip(guests), aclEntry{Kind: aclUser, ID: uint32(uid)})
	}
	if err := unix.Fsetxattr(int(file.Fd()), accessACL, encodeACL(mode, guests), 0); err != nil {
		s.aclErr = fmt.Errorf("%w: %w", errNoACL, err)
	}
	return nil
}

// restrictDir gives a directory its rights, which depend on its place. uid is the user of the job that it is for.
func (s *spool) restrictDir(dir string, uid int) error {
	file, err := s.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	top, _, _ := strings.Cut(dir, "/")
	switch {
	case top != "jobs":
		return s.restrict(file, dirMode, noUser)
	case strings.Count(dir, "/") > 1:
		return s.restrict(file, dirMode|fs.ModeSetgid, uid)
	}
	// This closes what an older hook adds later, on a node that the upgrade has missed.
	_ = unix.Fsetxattr(int(file.Fd()), defaultACL, encodeACL(dirMode, s.staff.named), 0)
	return s.restrict(file, indexMode, noUser)
}

// closeOlderDirs keeps users out of what an older release has left open, in case the
// spool itself is opened to them before Share has run.
func (s *spool) closeOlderDirs() error {
	var errs []error
	for _, dir := range []string{"jobs", "nodes"} {
		info, err := s.Lstat(dir)
		if err != nil || info.Mode()&(fs.ModeSticky|othersPass) != othersPass || s.staff.others&othersRead != 0 {
			continue
		}
		file, err := s.Open(dir)
		if err == nil {
			err = errors.Join(s.restrict(file, dirMode, noUser), file.Close())
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
