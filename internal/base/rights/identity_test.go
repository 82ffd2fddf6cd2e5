package rights

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// member is a user whom no account of the machine has, and who is also in furtherGroup.
var member = User{UID: 61011, GID: 61012}

const furtherGroup = 61013

// startAsMember starts a process of that user, which ends with the test.
func startAsMember(t *testing.T) (pid int) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can take another user's rights")
	}
	cmd := exec.Command("sleep", "600")
	cmd.Dir = "/"
	credential := &syscall.Credential{Uid: uint32(member.UID), Gid: uint32(member.GID), Groups: []uint32{furtherGroup}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}

func TestOfProcess(t *testing.T) {
	if got, err := OfProcess(os.Getpid()); err != nil || got != (User{UID: os.Getuid(), GID: os.Getgid()}) {
		t.Errorf("this process is %+v: %v", got, err)
	}
	// The zero User would stand for root's own rights.
	if got, err := OfProcess(1 << 30); err == nil {
		t.Errorf("a process that does not exist is %+v", got)
	}
	if got, err := OfProcess(startAsMember(t)); err != nil || got != member {
		t.Errorf("the user's process is %+v: %v", got, err)
	}
}

func TestTheZeroUserKeepsThisProcesssRights(t *testing.T) {
	uid := os.Geteuid()
	called := false
	if err := (User{}).Read(func() { called = true }); err != nil || !called {
		t.Errorf("read was called: %v; %v", called, err)
	}
	if err := (User{}).Become(); err != nil || os.Geteuid() != uid {
		t.Errorf("the uid went from %d to %d: %v", uid, os.Geteuid(), err)
	}
}

func TestReadHasTheUsersRightsAndNoMore(t *testing.T) {
	startAsMember(t)
	dir := t.TempDir()
	for _, open := range []string{dir, filepath.Dir(dir)} {
		if err := os.Chmod(open, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		owner    User
		mode     os.FileMode
		readable bool
	}{
		"root's":              {User{}, 0o600, false},
		"root's group's":      {User{}, 0o640, false},
		"the user's":          {member, 0o600, true},
		"the user's group's":  {User{GID: member.GID}, 0o640, true},
		"the further group's": {User{GID: furtherGroup}, 0o640, true},
	} {
		path := filepath.Join(dir, name)
		if os.WriteFile(path, nil, 0) != nil || os.Chmod(path, c.mode) != nil || os.Chown(path, c.owner.UID, c.owner.GID) != nil {
			t.Fatalf("cannot make %s", path)
		}
		var readErr error
		if err := member.Read(func() { _, readErr = os.ReadFile(path) }); err != nil {
			t.Fatal(err)
		}
		if (readErr == nil) != c.readable {
			t.Errorf("%s file: %v, want readable: %v", name, readErr, c.readable)
		}
	}
	// Every thread that lives on must still be root's.
	results := make(chan error)
	const readers = 64
	for range readers {
		go func() {
			_, err := os.ReadFile(filepath.Join(dir, "root's"))
			results <- err
		}()
	}
	for range readers {
		if err := <-results; err != nil {
			t.Errorf("root has lost its rights: %v", err)
		}
	}
}

// Become cannot be undone, so this test runs itself again to call it.
func TestBecomeIsForGood(t *testing.T) {
	const inChild = "IBWRAP_TEST_BECOME"
	if os.Getenv(inChild) != "" {
		err := member.Become()
		groups, _ := os.Getgroups()
		fmt.Println(err, os.Getuid(), os.Geteuid(), os.Getgid(), os.Getegid(), groups, syscall.Setuid(0))
		fmt.Println(User{UID: member.UID + 100, GID: member.GID}.Read(func() { fmt.Print("was read ") }) != nil)
		os.Exit(0)
	}
	startAsMember(t)
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inChild+"=1")
	output, _ := cmd.Output()
	if want := "<nil> 61011 61011 61012 61012 [61013] operation not permitted\ntrue\n"; !strings.HasPrefix(string(output), want) {
		t.Errorf("got %q, want %q", output, want)
	}
}

func TestRightsThatCannotBeHadAreAnError(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can have any rights")
	}
	if member.Read(func() { t.Error("read was called") }) == nil || member.Become() == nil {
		t.Error("there was no error")
	}
}
