package launcher

import (
	"context"
	"syscall"

	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/process"
)

// Terminate sends a signal to the job and, if it is a script or a prefix, to
// its descendants down to the launcher. Short of SIGKILL, a launcher is left to
// end its own ranks: it needs its ssh and srun children to do so.
func (j *Job) Terminate(signal syscall.Signal) {
	targets := readProcessTree().targetsBelow(int32(j.process.Pid), signal)
	// Parents get the signal first, or a script would run its next line.
	if err := j.process.Signal(signal); err != nil {
		return
	}
	for _, pid := range targets {
		_ = syscall.Kill(int(pid), signal)
	}
}

// realProc makes gopsutil read /proc whatever HOST_PROC says, because the
// processes that it finds are sent signals.
func realProc() context.Context {
	return context.WithValue(context.Background(), common.EnvKey, common.EnvMap{common.HostProcEnvKey: "/proc"})
}

// processTree maps each process to its children.
type processTree map[int32][]int32

// readProcessTree asks every process for its parent. gopsutil's Children will not
// do, because it runs pgrep, which a node may lack.
func readProcessTree() processTree {
	// Without the cache, gopsutil reads /proc/stat again for every process.
	process.EnableBootTimeCache(true)
	ctx := realProc()
	tree := processTree{}
	pids, _ := process.PidsWithContext(ctx)
	for _, pid := range pids {
		child := process.Process{Pid: pid}
		if parent, err := child.PpidWithContext(ctx); err == nil {
			tree[parent] = append(tree[parent], pid)
		}
	}
	return tree
}

// targetsBelow returns the descendants of a process that should get the signal,
// each parent before its children.
func (tree processTree) targetsBelow(pid int32, signal syscall.Signal) []int32 {
	if signal != syscall.SIGKILL && isLauncherProcess(pid) {
		return nil
	}
	var targets []int32
	for _, child := range tree[pid] {
		targets = append(targets, child)
		targets = append(targets, tree.targetsBelow(child, signal)...)
	}
	return targets
}

func isLauncherProcess(pid int32) bool {
	candidate := process.Process{Pid: pid}
	executable, _ := candidate.ExeWithContext(realProc())
	return IsName(executable)
}
