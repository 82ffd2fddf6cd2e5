package squeue

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/shirou/gopsutil/v3/process"

	"ibwrap/internal/base/rights"
)

// daemonDirVariable takes slurmd's directory to the observer, which outlives its parents.
const daemonDirVariable = "IBWRAP_SLURMD_DIR"

// NoteDaemon finds the slurmd or slurmstepd that started this hook, for Locate.
func NoteDaemon() {
	const maxDepth = 16
	pid := int32(os.Getppid())
	for depth := 0; depth < maxDepth && pid > 0; depth++ {
		ancestor := &process.Process{Pid: pid}
		// After an upgrade, the name ends in " (deleted)".
		executable, _ := ancestor.Exe()
		dir, name := filepath.Split(strings.TrimSuffix(executable, " (deleted)"))
		if name == "slurmd" || name == "slurmstepd" {
			_ = os.Setenv(daemonDirVariable, dir)
			return
		}
		pid, _ = ancestor.Ppid()
	}
}

// Locate returns the path of one of Slurm's or the system's commands, or else its
// name. A hook has no PATH unless its script sets one. Any other place is a guess,
// and counts only if no user controls it.
func Locate(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	dirs := []string{"/usr/bin", "/usr/local/bin"}
	if daemonDir := os.Getenv(daemonDirVariable); daemonDir != "" {
		// A distribution's squeue may be too old for a Slurm that the site built.
		dirs = append([]string{filepath.Join(daemonDir, "../bin"), daemonDir}, dirs...)
	}
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && rights.TrustedFile(path) == nil {
			return path
		}
	}
	return name
}
