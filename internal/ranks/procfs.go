package ranks

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gopsutil "github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostfs"
)

// Facts about processes come from gopsutil, except those that are asked of every
// new process on the node. For these gopsutil reads and parses several files,
// which the agent's 0.1% of a core does not allow; see each function.

func listPIDs() []int {
	ids, _ := gopsutil.Pids()
	pids := make([]int, len(ids))
	for i, id := range ids {
		pids[i] = int(id)
	}
	return pids
}

// about returns gopsutil's handle on a process, without the checks that NewProcess makes.
func about(pid int) *gopsutil.Process { return &gopsutil.Process{Pid: int32(pid)} }

// status is the part of /proc/PID/stat that places a process among the others.
// Everyone can read it, even for an execute-only program.
type status struct {
	name          string
	parent, group int
	exited        bool
}

// readStatus takes one read. gopsutil would take three, and has no process group.
func readStatus(pid int) (s status, alive bool) {
	text, _ := os.ReadFile(hostfs.Process(pid, "stat"))
	s, valid := parseStatus(text)
	return s, valid && !s.exited
}

// parseStatus reads "PID (NAME) STATE PARENT GROUP ...". The name can hold anything.
func parseStatus(text []byte) (s status, valid bool) {
	open := bytes.IndexByte(text, '(')
	closing := bytes.LastIndexByte(text, ')')
	if open < 0 || closing < open {
		return s, false
	}
	fields := strings.SplitN(strings.TrimSpace(string(text[closing+1:])), " ", 4)
	if len(fields) < 3 {
		return s, false
	}
	parent, errParent := strconv.Atoi(fields[1])
	group, errGroup := strconv.Atoi(fields[2])
	s = status{name: string(text[open+1 : closing]), parent: parent, group: group, exited: fields[0] == "Z"}
	return s, errParent == nil && errGroup == nil
}

// readUID takes one system call, where gopsutil parses all of /proc/PID/status.
// The directory shows the effective user even when its files belong to root.
func readUID(pid int) (uid int, alive bool) {
	var info unix.Stat_t
	err := unix.Stat(hostfs.Process(pid), &info)
	return int(info.Uid), err == nil
}

// readEnvironment reports false for a process that hides it, such as an execute-only program.
func readEnvironment(pid int) (env environ.List, readable bool) {
	env, err := about(pid).Environ()
	return env, !errors.Is(err, fs.ErrPermission)
}

// Command is how a launcher was started.
type Command struct {
	PID  int          `json:"pid"`
	Argv []string     `json:"argv"`
	Env  environ.List `json:"env"`
	Dir  string       `json:"dir"`
}

// readCommand reports false for a process that has ended or cannot be looked into.
func readCommand(pid int, name string) (c Command, readable bool) {
	c.PID = pid
	c.Argv, _ = about(pid).CmdlineSlice()
	c.Env, _ = about(pid).Environ()
	c.Dir, _ = about(pid).Cwd()
	// A launcher that is a script, as Intel's mpirun is, comes after its interpreter.
	if i := slices.IndexFunc(c.Argv, func(word string) bool { return filepath.Base(word) == name }); i > 0 && i <= 2 {
		c.Argv = c.Argv[i:]
	}
	return c, len(c.Argv) > 0 && c.Dir != ""
}

// ProgramOf returns the name by which a process was started, without its directory.
func ProgramOf(pid int) string {
	argv, _ := about(pid).CmdlineSlice()
	if len(argv) == 0 {
		return ""
	}
	// A program may have put its whole command line into the first word.
	first, _, _ := strings.Cut(argv[0], " ")
	return filepath.Base(first)
}

// networkOf identifies a process's network namespace by the inode of its
// net/dev, which unlike the ns/net link can be looked at for any process.
func networkOf(pid string) uint64 {
	var info unix.Stat_t
	_ = unix.Stat(hostfs.Proc(pid, "net/dev"), &info)
	return info.Ino
}

// stepTitle is the command line of the slurmstepd of a numbered step. Those of
// the batch script and of ssh logins start no ranks.
var stepTitle = regexp.MustCompile(`^slurmstepd: \[((\d+)\.\d+)(\+\d+)?\]`)

// readStep returns the job and the "job.step" that a slurmstepd serves, or "".
func readStep(pid int) (job, step string) {
	title, _ := about(pid).Cmdline()
	if match := stepTitle.FindStringSubmatch(title); match != nil {
		return match[2], match[1]
	}
	return "", ""
}

// hasMessagingLibrary reports whether a process has MPI or NCCL in memory.
// gopsutil would read smaps, for which the kernel walks every page table.
func hasMessagingLibrary(pid int) bool {
	maps, _ := os.ReadFile(hostfs.Process(pid, "maps"))
	for _, name := range []string{"/libmpi.", "/libmpi_", "/libmpich.", "/libnccl.", "/librccl."} {
		if bytes.Contains(maps, []byte(name)) {
			return true
		}
	}
	return false
}

// descriptors is what a process has open.
type descriptors struct {
	// sockets holds the descriptor's name for each socket's inode.
	sockets    map[uint32]string
	rdmaDevice bool
}

// readDescriptors reports false for a process that hides them. gopsutil's
// OpenFiles resolves a whole path for each, which is slow for 10,000 sockets.
func readDescriptors(pid int) (open descriptors, readable bool) {
	dir, err := os.Open(hostfs.Process(pid, "fd"))
	if err != nil {
		// A process that is exiting refuses too, but has no command line left.
		hidden := errors.Is(err, fs.ErrPermission) && hostfs.Attribute(hostfs.Process(pid, "cmdline")) != ""
		return open, !hidden
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	open.sockets = map[uint32]string{}
	dirFD := int(dir.Fd())
	var buffer [256]byte
	for _, name := range names {
		n, err := unix.Readlinkat(dirFD, name, buffer[:])
		if err != nil {
			continue
		}
		target := string(buffer[:n])
		if number, isSocket := strings.CutPrefix(target, "socket:["); isSocket {
			inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 32)
			open.sockets[uint32(inode)] = name
		} else if isRDMADevice(target) {
			open.rdmaDevice = true
		}
	}
	return open, true
}

func isRDMADevice(path string) bool {
	for _, name := range []string{"/infiniband/uverbs", "/dev/hfi1", "/dev/ipath", "/dev/cxi"} {
		if strings.Contains(path, name) {
			return true
		}
	}
	return false
}

// isUDP asks the kernel for the protocol of a process's socket.
func isUDP(pid int, descriptor string) bool {
	var name [32]byte
	n, err := unix.Getxattr(hostfs.Process(pid, "fd", descriptor), "system.sockprotoname", name[:])
	return err == nil && bytes.HasPrefix(name[:n], []byte("UDP"))
}
