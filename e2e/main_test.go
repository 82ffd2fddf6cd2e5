// Package e2e tests the built binary, as a user runs it. The tests that need a
// lab run only with IBWRAP_LABS=1, and then fail if the lab cannot start.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var (
	// scratch holds the binary and the labs, where a lab's user can read them.
	scratch, ibwrap string
	// teardown stops the labs that tests share.
	teardown []func()
)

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
	err := build()
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	exit(status)
}

func exit(status int) {
	for _, stop := range slices.Backward(teardown) {
		stop()
	}
	_ = os.RemoveAll(scratch)
	os.Exit(status)
}

func build() (err error) {
	// Not TMPDIR: the labs give each node its own /var/tmp, and sockets need short paths.
	if scratch, err = os.MkdirTemp("/tmp", "ibwrap-e2e-"); err != nil {
		return err
	}
	ibwrap = filepath.Join(scratch, "ibwrap")
	return errors.Join(os.Chmod(scratch, 0o755),
		execute([]string{"CGO_ENABLED=0"}, "go", "build", "-trimpath", "-tags", "urfave_cli_no_docs", "-ldflags=-s -w", "-o", ibwrap, ".."))
}

// execute runs a step of set-up with more variables.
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

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func write(t testing.TB, path, text string, mode os.FileMode) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), mode))
}

func absolute(t testing.TB, path string) string {
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}
