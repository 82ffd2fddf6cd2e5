package observer

import (
	"slices"
	"strings"
)

// membership is a line of /proc/PID/cgroup, such as "4:cpu,cpuacct:/slurm"; see cgroups(7).
type membership struct {
	// controller is the hierarchy's first, or its name. It is empty for cgroup v2.
	controller string
	path       string
}

func parseMemberships(text string) (memberships []membership) {
	for line := range strings.SplitSeq(text, "\n") {
		fields := strings.SplitN(line, ":", 3)
		if len(fields) == 3 {
			controller, _, _ := strings.Cut(fields[1], ",")
			memberships = append(memberships, membership{controller: controller, path: fields[2]})
		}
	}
	return memberships
}

// mount is a cgroup file system's line of /proc/PID/mountinfo; see proc_pid_mountinfo(5).
type mount struct {
	// root is the cgroup that is seen at point.
	root, point string
	// unified means cgroup v2. The options of v1 name its controllers.
	unified bool
	options []string
}

func parseMounts(text string) (mounts []mount) {
	for line := range strings.SplitSeq(text, "\n") {
		before, after, _ := strings.Cut(line, " - ")
		place := strings.Split(before, " ")
		system := strings.Split(after, " ")
		if len(place) < 5 || len(system) < 3 || system[0] != "cgroup" && system[0] != "cgroup2" {
			continue
		}
		mounts = append(mounts, mount{
			root:    place[3],
			point:   place[4],
			unified: system[0] == "cgroup2",
			options: strings.Split(system[2], ","),
		})
	}
	return mounts
}

// shows reports whether this is a mount of that hierarchy.
func (m mount) shows(hierarchy membership) bool {
	if m.unified {
		return hierarchy.controller == ""
	}
	return slices.Contains(m.options, hierarchy.controller)
}
