package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// site is the configuration, spool and syslog of the Slurm hooks.
type site struct {
	t          testing.TB
	dir, spool string
	syslog     transcript
}

// newSite takes the lines of the profile's slurm section.
func newSite(t testing.TB, profile string) *site {
	dir, err := os.MkdirTemp(scratch, "site-")
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	s := &site{t: t, dir: dir, spool: dir + "/spool"}
	must(t, os.Mkdir(s.spool, 0o750))
	write(t, dir+"/etc/ibwrap/profiles/default.yaml", "slurm:\n  spool: "+s.spool+"\n  "+profile+"\n", 0o644)
	log, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: dir + "/log"})
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	go func() { _, _ = io.Copy(&s.syslog, log) }()
	return s
}

func (s *site) env() []string { return []string{"HOST_ETC=" + s.dir + "/etc", "HOST_DEV=" + s.dir} }

func (s *site) run(script string, env ...string) *result {
	return localIn(s.t, s.dir, script, append(s.env(), env...)...)
}

func (s *site) report(arguments string) *result {
	return s.run("ibwrap slurm report --json " + recordFile + " " + arguments)
}

// hook runs a hook by hand, with no PATH, for job 7 of the lab's user on n2.
func (s *site) hook(arguments string, env ...string) *result {
	s.t.Helper()
	job := []string{
		"SLURM_JOB_ID=7", "SLURM_JOB_NUM_NODES=1", "SLURMD_NODENAME=n2",
		"SLURM_JOB_USER=lab", "SLURM_JOB_UID=4242", "SLURM_JOB_GID=4242",
	}
	return s.run("unset PATH; exec "+ibwrap+" slurm "+arguments, append(job, env...)...).exits(0)
}

func (s *site) logged(text string) {
	s.t.Helper()
	eventually(s.t, "syslog to say "+text, func() bool { return strings.Contains(s.syslog.String(), text) })
}

// hang makes n2's prolog block in the kernel, as on a dead file server, by
// holding a lease on a file that it reads. Closing the file ends the lease.
func (s *site) hang() *os.File {
	path := s.spool + "/nodes/n2/running/999999"
	write(s.t, path, "", 0o644)
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(s.t, err)
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	must(s.t, err)
	return file
}

// crashWaiter aborts the hook that comes to wait for a lease. It gives up when stop is closed.
func crashWaiter(leasedPath string, stop <-chan struct{}) {
	for {
		pid := leaseWaiter(leasedPath)
		if pid > 0 && syscall.Kill(pid, syscall.SIGABRT) == nil {
			return
		}
		select {
		case <-stop:
			return
		case <-time.After(pollInterval):
		}
	}
}

// leaseWaiter returns the id of the process that waits for a file's lease, or 0.
// In /proc/locks its line follows the lease's own, as "1: -> LEASE BREAKER READ 1234 ...".
func leaseWaiter(leasedPath string) int {
	var status unix.Stat_t
	_ = unix.Stat(leasedPath, &status)
	locks, _ := os.ReadFile("/proc/locks")
	_, after, _ := strings.Cut(string(locks), fmt.Sprintf(":%d 0 EOF\n", status.Ino))
	fields := strings.Fields(after)
	if len(fields) <= 5 || fields[1] != "->" {
		return 0
	}
	pid, _ := strconv.Atoi(fields[5])
	return pid
}

type hookFault struct {
	name, profile, flags string
	// mount is the options of a tmpfs on the spool, which takes root.
	mount string
	// hang blocks the hook on its spool, and crash then makes it panic.
	hang, crash bool
	// logged is the text that syslog must get.
	logged string
}

// arm sets up a hang or a crash, if the fault has one.
func (f *hookFault) arm(s *site) (disarm func()) {
	if !f.hang {
		return func() {}
	}
	leased := s.hang()
	stop := make(chan struct{})
	if f.crash {
		go crashWaiter(leased.Name(), stop)
	}
	return func() {
		close(stop)
		must(s.t, leased.Close())
	}
}

var hookFaults = []hookFault{
	{name: "bad flag", flags: "--nonsense", logged: "nonsense"},
	{name: "bad profile", profile: "nonsense: 1", flags: "--spool /proc/none", logged: "default.yaml:3: unknown key"},
	{name: "full spool", mount: "nr_inodes=2", logged: "no space left"},
	{name: "read-only spool", mount: "ro", logged: "read-only file system"},
	{name: "hung spool", hang: true, logged: "file system hung?"},
	{name: "panic", hang: true, crash: true, logged: "SIGABRT"},
}

func TestHooksAlwaysExitZero(t *testing.T) {
	t.Parallel()
	for _, fault := range hookFaults {
		if fault.mount != "" {
			continue
		}
		t.Run(fault.name, func(t *testing.T) {
			s := newSite(t, fault.profile)
			disarm := fault.arm(s)
			defer disarm()
			s.hook("prolog " + fault.flags)
			s.logged(fault.logged)
		})
	}
}

func TestHooksValidateWhatBecomesAPath(t *testing.T) {
	for _, variable := range []string{
		"SLURM_JOB_ID=../../etc", "SLURM_JOB_ID=", "SLURM_JOB_ID=-1", "SLURMD_NODENAME=../n2",
	} {
		s := newSite(t, "")
		s.hook("prolog", variable).says("level=ERROR")
		s.run("ls spool").prints("")
	}
}

func TestHooksTrustNothingThatAUserControls(t *testing.T) {
	needLabs(t)
	for setup, message := range map[string]string{
		"chmod 777 spool":                  "writable by others",
		"chown 4242 spool":                 "belongs to the job's own user",
		"chown 4242 etc/ibwrap/profiles/*": "belongs to uid 4242",
		"chmod 666 etc/ibwrap/profiles/*":  "writable by others",
		"ln -s $PWD/elsewhere spool/jobs":  "escapes",
		"chmod 1777 .; rmdir spool; ln -s elsewhere spool; chown -h 4242 spool": "belongs to uid 4242",
	} {
		s := newSite(t, "")
		s.run("mkdir elsewhere; " + setup).exits(0)
		s.hook("prolog --spool " + s.spool).says(message)
		s.run("ls elsewhere").prints("")
	}
}

func TestASpoolOfAServiceAccount(t *testing.T) {
	needLabs(t)
	s := newSite(t, "")
	must(t, os.Chown(s.spool, 4300, 4300))
	s.hook("prolog")
	s.hook("epilog")
	s.run("find spool ! -uid 4300").prints("")
	s.report("7").exits(0).record().is("idle", 1, 1)
	s.run("chown 4242 spool/jobs/0/7/*; ibwrap slurm report 7").exits(125).says("not a file of the spool's owner")
}

func TestTheNoticeIsWrittenWithTheUsersRights(t *testing.T) {
	t.Parallel()
	l, s := hookedLab(t, "notice: true", "")
	write(t, s.dir+"/precious", "root's\n", 0o644)
	l.submit("-N2", "mpirun"+overEth0+"ring 100; ln -sf "+s.dir+"/precious $SLURM_JOB_ID.out")
	l.settle()
	s.logged("permission denied")
	s.run("cat precious").prints("root's\n")
}
