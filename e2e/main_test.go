// Package e2e tests the built binary, as a user runs it. The tests that need a
// lab run only with IBWRAP_LABS=1, and then fail if the lab cannot start.
// docs/testing.md says how to add one.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

var (
	// scratch holds the binary and the labs, where a lab's user can read them.
	scratch string
	// ibwrap is the path of the binary under test.
	ibwrap string
)

// teardown holds the functions that stop the labs that tests share.
var teardown struct {
	sync.Mutex
	stops []func()
}

func TestMain(m *testing.M) {
	if helper := os.Getenv(helperVariable); helper != "" {
		runHelper(helper)
		return
	}
	// The labs' user must be able to read what root writes for it.
	syscall.Umask(0o022)
	// An interrupted run must not leave the labs' daemons behind.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		<-interrupts
		exit(1)
	}()
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		exit(1)
	}
	exit(m.Run())
}

func atExit(stop func()) {
	teardown.Lock()
	defer teardown.Unlock()
	teardown.stops = append(teardown.stops, stop)
}

func exit(status int) {
	teardown.Lock()
	for _, stop := range slices.Backward(teardown.stops) {
		stop()
	}
	_ = os.RemoveAll(scratch)
	os.Exit(status)
}

func setUp() error {
	// Parallel tests mostly wait, so their default number follows the clusters, not the processors.
	if err := flag.Set("test.parallel", fmt.Sprint(clusterCount)); err != nil {
		return err
	}
	// TMPDIR will not do: the labs give each node its own /var/tmp, and sockets need short paths.
	dir, err := os.MkdirTemp("/tmp", "ibwrap-e2e-")
	if err != nil {
		return err
	}
	scratch = dir
	ibwrap = filepath.Join(scratch, "ibwrap")
	if err := os.Chmod(scratch, 0o755); err != nil {
		return err
	}
	return execute([]string{"CGO_ENABLED=0"},
		"go", "build", "-trimpath", "-tags", "urfave_cli_no_docs", "-ldflags=-s -w", "-o", ibwrap, "..")
}

// execute runs a step of set-up, with env added to this process's variables.
func execute(env []string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, output)
	}
	return nil
}

func needLabs(t testing.TB) {
	t.Helper()
	switch {
	case os.Getenv("IBWRAP_LABS") == "":
		t.Skip("needs root and Debian's packages; `make test` runs it")
	case os.Geteuid() != 0:
		t.Fatal("the labs need root")
	}
}

// onlyInTestAll skips a test, or the rest of one, in `make test`. It is for
// further cases of a behaviour that `make test` already covers.
func onlyInTestAll(t testing.TB) {
	t.Helper()
	if os.Getenv("IBWRAP_TEST_ALL") == "" {
		t.Skip("`make test-all` runs it")
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// readNumber reads a file that holds one integer, such as a process id.
func readNumber(t testing.TB, path string) int {
	t.Helper()
	var number int
	_, err := fmt.Sscan(read(t, path), &number)
	must(t, err)
	return number
}

func write(t testing.TB, path, text string, mode os.FileMode) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child that another test forks now would hold the file open, and so keep it from being executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path, []byte(text), mode))
}

func absolute(t testing.TB, path string) string {
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}
