package observer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"

	"ibwrap/internal/base/hostfs"
)

// ownCgroup is the one cgroup v2 that all hooks on a node share, so that none pile up.
const ownCgroup = "ibwrap"

var (
	// jobsPath matches /slurm/uid_1000/job_7/step_extern under cgroup v1, and whatever
	// is below slurmstepd's scope under v2, where the names change between releases.
	jobsPath = regexp.MustCompile(`/(job_\d+|step_[^/]+|[^/]*slurmstepd\.scope)(/|$)`)
	// slurmdsPath matches its unit, and the cgroup v1 of its specialised cores and memory.
	slurmdsPath = regexp.MustCompile(`/(slurmd(@[^/]*)?\.service|slurm(_[^/]+)?/system)(/|$)`)
)

func isSlurms(path string) bool { return jobsPath.MatchString(path) || slurmdsPath.MatchString(path) }

// LeaveSlurmsCgroups moves this process, and so all that it starts later, out of the cgroups
// in which Slurm starts a hook. An error means that the process is still in a job's.
//
// Under PrologFlags=RunInJob they are the job's. Slurm kills what is left in them
// before the epilog, or waits for it and then drains the node. Otherwise they are
// slurmd's, and at a restart systemd complains of what is left there, or kills it.
func LeaveSlurmsCgroups() error {
	defer keepProcessors()()
	var errs []error
	for _, m := range parseMemberships(hostfs.Attribute(hostfs.Proc("self/cgroup"))) {
		if !isSlurms(m.path) {
			continue
		}
		if err := m.leave(); err != nil && jobsPath.MatchString(m.path) {
			errs = append(errs, fmt.Errorf("cannot leave the job's cgroup %s: %w", m.path, err))
		}
	}
	return errors.Join(errs...)
}

func (m membership) leave() error {
	for _, mount := range parseMounts(hostfs.Attribute(hostfs.Proc("self/mountinfo"))) {
		if !mount.shows(m) || isSlurms(mount.root) {
			continue
		}
		if !mount.unified {
			return joinCgroup(mount.point)
		}
		// In a container the top of cgroup v2 is not the kernel's root, and takes no processes.
		own := filepath.Join(mount.point, ownCgroup)
		if err := os.Mkdir(own, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		return joinCgroup(own)
	}
	return errors.New("nothing outside it is mounted")
}

func joinCgroup(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, "cgroup.procs"), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strconv.Itoa(os.Getpid()))
	return errors.Join(err, file.Close())
}

// keepProcessors returns a function that puts this process back on its present processors.
// A move to another cpuset would let it onto those that Slurm keeps for other jobs.
func keepProcessors() (restore func()) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return func() {}
	}
	return func() {
		for _, name := range hostfs.List("/proc/self/task") {
			thread, _ := strconv.Atoi(name)
			_ = unix.SchedSetaffinity(thread, &allowed)
		}
	}
}
