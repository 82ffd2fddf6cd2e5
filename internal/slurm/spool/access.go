package spool

import (
	"cmp"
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

var errNoACL = errors.New("the file system refuses ACLs, so only the spool's group can read jobs")

// restrict opens a file or directory to staff and to one user, and closes it to all others.
// What a hook makes is closed from the start, so a failure only sets rightsErr.
func (s *spool) restrict(file *os.File, mode fs.FileMode, uid int) {
	if s.staff.others&othersRead != 0 {
		mode |= mode >> 3 & 0o005
	}
	guests := s.staff.named
	if uid != noUser {
		guests = append(slices.Clip(guests), aclEntry{Kind: aclUser, ID: uint32(uid)})
	}
	s.rightsErr = cmp.Or(s.rightsErr, file.Chown(-1, s.staff.gid), file.Chmod(mode))
	if err := unix.Fsetxattr(int(file.Fd()), accessACL, encodeACL(mode, guests), 0); err != nil && s.rightsErr == nil {
		s.rightsErr = fmt.Errorf("%w: %w", errNoACL, err)
	}
}

// restrictPath gives a file or directory the rights of its place. uid is the user of the job that it is for.
func (s *spool) restrictPath(name string, uid int) error {
	file, err := s.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch top, _, _ := strings.Cut(name, "/"); {
	case err != nil:
	case !info.IsDir():
		s.restrict(file, fileMode, uid)
	case top != "jobs":
		s.restrict(file, dirMode, noUser)
	case strings.Count(name, "/") > 1:
		s.restrict(file, dirMode|fs.ModeSetgid, uid)
	default:
		// This closes what an older hook adds later, on a node that the upgrade has missed.
		_ = unix.Fsetxattr(int(file.Fd()), defaultACL, encodeACL(dirMode, s.staff.named), 0)
		s.restrict(file, indexMode, noUser)
	}
	return err
}

// closeOlderDirs keeps users out of what an older release has left open, in case the
// spool itself is opened to them before Share has run.
func (s *spool) closeOlderDirs() {
	for _, dir := range []string{"jobs", "nodes"} {
		info, err := s.Lstat(dir)
		if err != nil || info.Mode()&(fs.ModeSticky|othersPass) != othersPass || s.staff.others&othersRead != 0 {
			continue
		}
		if file, err := s.Open(dir); err == nil {
			s.restrict(file, dirMode, noUser)
			_ = file.Close()
		}
	}
}
