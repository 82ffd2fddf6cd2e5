package launcher

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Terminate sends a signal to the job and, if it is a script or a prefix, to
// its descendants down to the launcher. Short of SIGKILL, a launcher is left to
// end its own ranks: it needs its ssh and srun children to do so.
func (j *Job) Terminate(signal syscall.Signal) {
	// Parents go first, or a script would run its next line.
	below := descendants(j.process.Pid, childrenByParent(), signal == syscall.SIGKILL)
	if j.process.Signal(signal) != nil {
		return
	}
	for _, pid := range below {
		_ = syscall.Kill(pid, signal)
	}
}

func descendants(pid int, children map[int][]int, all bool) []int {
	executable, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe")
	if _, launcher := namedFamily(filepath.Base(executable)); launcher && !all {
		return nil
	}
	var below []int
	for _, child := range children[pid] {
		below = append(append(below, child), descendants(child, children, all)...)
	}
	return below
}

// childrenByParent reads the real /proc, whatever HOST_PROC says: these ids get signals.
func childrenByParent() map[int][]int {
	children := map[int][]int{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		// The state and the parent follow the command's name, which can hold anything.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > 1 {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			parent, _ := strconv.Atoi(fields[1])
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}
