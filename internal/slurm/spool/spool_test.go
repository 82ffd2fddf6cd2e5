package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"ibwrap/report/verdict"
)

// Accounts that the machine does not have.
const serviceUID, serviceGID, userUID, userGID = 61021, 61022, 61023, 61024

// asRoot skips the test for any other user, and lets other accounts reach the site's tree.
func (s *testSite) asRoot() *testSite {
	s.t.Helper()
	if os.Geteuid() != 0 {
		s.t.Skip("only root can act for another account")
	}
	s.must(os.Chmod(filepath.Dir(s.tree.Root), 0o755))
	return s
}

func (s *testSite) giveSpoolToService() {
	s.must(os.Mkdir(s.spool, spoolMode))
	s.must(os.Chown(s.spool, serviceUID, serviceGID))
}

func (s *testSite) statusOf(path string) *syscall.Stat_t {
	s.t.Helper()
	var status syscall.Stat_t
	s.must(syscall.Lstat(path, &status))
	return &status
}

// refused wraps a hook that must fail, with an error that has these words.
func refused(t *testing.T, work func(*Hook) error, words string) func(*Hook) error {
	return func(h *Hook) error {
		if err := work(h); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
		return nil
	}
}

func TestNeitherHookUsesASpoolOfTheJobsOwnUser(t *testing.T) {
	s := newTestSite(t).asRoot()
	s.giveSpoolToService()
	t.Setenv("SLURM_JOB_UID", fmt.Sprint(serviceUID))
	t.Setenv("SLURM_JOB_GID", fmt.Sprint(userGID))
	s.hook(refused(t, (*Hook).Prolog, "the job's own user"), 1, 1, "a")
	s.hook(refused(t, (*Hook).Epilog, "the job's own user"), 1, 1, "a")
	if written, _ := os.ReadDir(s.spool); len(written) > 0 {
		t.Errorf("the spool holds %v", written)
	}
}

func TestRootActsAsTheSpoolsOwnerUntilItClosesIt(t *testing.T) {
	s := newTestSite(t).asRoot()
	s.giveSpoolToService()
	s.must(syscall.Setgroups([]int{0}))
	opened, err := openSpool(s.spool, userUID)
	s.must(err)
	groups, _ := os.Getgroups()
	got := fmt.Sprint(os.Geteuid(), os.Getegid(), groups)
	opened.withHooksRights(func() { got += fmt.Sprint(", lent ", os.Geteuid()) })
	got += fmt.Sprint(", then ", os.Geteuid())
	err = opened.put("jobs/x", nil, noUser)
	opened.close()
	s.must(err)
	got += fmt.Sprint(", closed ", os.Geteuid(), os.Getegid())
	if want := "61021 61022 [], lent 0, then 61021, closed 0 0"; got != want {
		t.Errorf("the ids were %q, want %q", got, want)
	}
	if owner := s.statusOf(s.spool + "/jobs/x").Uid; owner != serviceUID {
		t.Errorf("the file belongs to %d", owner)
	}
}

func TestASpoolThatCannotBeOpenedLeavesRootItsRights(t *testing.T) {
	s := newTestSite(t).asRoot()
	s.giveSpoolToService()
	s.must(os.Chmod(s.spool, 0))
	if opened, err := openSpool(s.spool, userUID); err == nil {
		opened.close()
		t.Error("the spool was opened with more than its owner's rights")
	}
	if os.Geteuid() != 0 {
		t.Errorf("the process is left as %d", os.Geteuid())
	}
}

func TestAMissingSpoolIsMadeOnlyWhereNoUserCouldReplaceIt(t *testing.T) {
	s := newTestSite(t)
	opened, err := openSpool(s.spool, userUID)
	s.must(err)
	opened.close()
	if mode := s.statusOf(s.spool).Mode; mode&0o027 != 0 {
		t.Errorf("the new spool has the mode %o", mode)
	}
	inOpenDir := s.tree.Path("open/spool")
	s.must(os.Chmod(filepath.Dir(inOpenDir), 0o777))
	if _, err := openSpool(inOpenDir, userUID); err == nil {
		t.Error("a spool in a directory that is open to all was accepted")
	}

	s.asRoot()
	inUsersDir := s.tree.Path("home/spool")
	s.must(os.Chown(filepath.Dir(inUsersDir), userUID, userGID))
	_, err = openSpool(inUsersDir, -1)
	if _, made := os.Lstat(inUsersDir); err == nil || made == nil {
		t.Errorf("in a user's directory: %v; made: %v", err, made == nil)
	}
}

func TestNoLinkLeadsAWriteOutOfTheSpool(t *testing.T) {
	s := newTestSite(t)
	s.tree.Link("spool/jobs", "outside")
	s.hook(refused(t, (*Hook).Prolog, "escapes"), 1, 1, "a")
	if written, _ := os.ReadDir(s.tree.Path("outside")); len(written) > 0 {
		t.Errorf("%v was written outside the spool", written)
	}
}

func TestCreateReplacesNothingAndPutLeavesNothing(t *testing.T) {
	s := newTestSite(t)
	opened, err := openSpool(s.spool, -1)
	s.must(err)
	defer opened.close()
	s.must(opened.create("d/taken/x", []byte("first"), noUser))
	if err := opened.create("d/taken/x", nil, noUser); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating it again gives %v", err)
	}
	if err := opened.put("d/taken", nil, noUser); err == nil || len(opened.names("d")) != 1 {
		t.Errorf("a put onto a directory gives %v, and leaves %v", err, opened.names("d"))
	}
}

func TestEntriesAreClosedToOthersWhateverTheUmask(t *testing.T) {
	s := newTestSite(t)
	defer syscall.Umask(syscall.Umask(0o077))
	s.fallBack(1, 1, "a")
	files, _ := filepath.Glob(s.spool + "/jobs/0/1/a.*")
	file, dir := s.statusOf(files[0]).Mode&0o777, s.statusOf(filepath.Dir(files[0])).Mode&0o777
	if file != 0o640 || dir != 0o750 {
		t.Errorf("the entry has the mode %o, and its directory %o", file, dir)
	}
}

func TestAHookRefusesNamesThatAreNoPartOfAPath(t *testing.T) {
	s := newTestSite(t)
	s.hook(refused(t, (*Hook).Prolog, "not a node name"), 1, 1, "../a")
	s.hook(refused(t, (*Hook).Prolog, "SLURM_JOB_ID"), -1, 1, "a")
}

func TestTheNodesOwnDirectoryIsPrivateOrUnused(t *testing.T) {
	s := newTestSite(t)
	dir := filepath.Dir(s.tree.Path("run/x"))
	if _, err := openLocalFiles(dir, s.spool, "a"); err != nil || s.statusOf(dir).Mode&0o077 != 0 {
		t.Errorf("the mode is %o: %v", s.statusOf(dir).Mode, err)
	}
	s.must(os.Chmod(dir, 0o777))
	if local, err := openLocalFiles(dir, s.spool, "a"); err == nil || local.resultPath(1) != "" {
		t.Error("a directory that was open to all is used")
	}
}

func TestAnEntryThatTheSpoolsOwnerDidNotWriteIsSkipped(t *testing.T) {
	for name, c := range map[string]struct {
		spoil   func(s *testSite, path string) error
		warning string
	}{
		"a user's": {func(s *testSite, path string) error {
			s.asRoot()
			return os.Chown(path, userUID, userGID)
		}, "not a file of the spool's owner"},
		"a pipe": {func(_ *testSite, path string) error {
			return errors.Join(os.Remove(path), syscall.Mkfifo(path, 0o644))
		}, "not a file of the spool's owner"},
		"a link": {func(s *testSite, path string) error {
			return errors.Join(os.Rename(path, s.tree.Path("moved")), os.Symlink(s.tree.Path("moved"), path))
		}, "symbolic links"},
		"too large": {func(_ *testSite, path string) error { return os.Truncate(path, maxEntrySize+1) }, "larger than the limit"},
		"cut short": {func(s *testSite, path string) error { return os.Truncate(path, s.statusOf(path).Size-2) }, "torn"},
		"another job's": {func(_ *testSite, path string) error {
			text, _ := os.ReadFile(path)
			return os.WriteFile(path, []byte(strings.Replace(string(text), `"job":1,`, `"job":2,`, 1)), 0o644)
		}, "does not match"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestSite(t)
			s.fallBack(1, 3, "a", "b", "c")
			files, _ := filepath.Glob(s.spool + "/jobs/0/1/a.*")
			s.must(c.spoil(s, files[0]))
			s.check(1, verdict.Ethernet, covers(2, 3))
			if !strings.Contains(strings.Join(s.warnings, "\n"), c.warning) {
				t.Errorf("no %q in %q", c.warning, s.warnings)
			}
		})
	}
}

func TestAServicesSpoolMayHoldItsOwnEntriesAndRoots(t *testing.T) {
	s := newTestSite(t).asRoot()
	s.giveSpoolToService()
	s.fallBack(1, 2, "a", "b")
	files, _ := filepath.Glob(s.spool + "/jobs/0/1/a.*")
	s.must(os.Chown(files[0], 0, 0))
	s.check(1, verdict.Ethernet, covers(2, 2))
}

func TestACopyOfASpoolCountsOnce(t *testing.T) {
	s := newTestSite(t)
	s.fallBack(1, 2, "a", "b")
	twice, err := Open([]string{s.spool, s.spool}, func(warning string) { t.Error(warning) })
	s.must(err)
	if found := twice.find(1); len(found) != 2 {
		t.Errorf("there are %d entries, want 2", len(found))
	}
}

func TestExpiryIsBoundedAndRemovesOnlyTheNodesOldEntries(t *testing.T) {
	s := newTestSite(t)
	opened, err := openSpool(s.spool, -1)
	s.must(err)
	defer opened.close()
	now := time.Date(2030, 6, 30, 12, 0, 0, 0, time.UTC)
	const keepDays, oldJobs, lastKept = 10, maxExpiredPerEpilog + 3, 500
	add := func(host string, job JobID, daysAgo int) {
		s.must(opened.create(job.dir()+"/"+host+".1.json", nil, noUser))
		s.must(queueForExpiry(opened, host, job, "1.json", now.AddDate(0, 0, -daysAgo)))
	}
	for job := range JobID(oldJobs) {
		add("a", 1+job, keepDays+1+int(job%2))
	}
	add("a", lastKept, keepDays)
	add("b", lastKept+1, 100)
	for _, want := range []int{5, 2, 2} {
		expire(opened, "a", keepDays, now)
		if left := opened.names("jobs/0"); len(left) != want {
			t.Errorf("the jobs %v are left, want %d", left, want)
		}
	}
}
