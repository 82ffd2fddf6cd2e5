package launcher

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
)

func TestDescendantsComeFromTheRealProc(t *testing.T) {
	t.Setenv("HOST_PROC", t.TempDir())
	child := exec.Command("sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = child.Process.Kill()
		_ = child.Wait()
	})
	targets := readProcessTree().targetsBelow(int32(os.Getpid()), syscall.SIGTERM)
	if !slices.Contains(targets, int32(child.Process.Pid)) {
		t.Errorf("the targets %v lack the child %d", targets, child.Process.Pid)
	}
}
