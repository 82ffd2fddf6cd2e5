package software

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ibwrap/internal/base/hostfs"
	"ibwrap/internal/model/stacks"
)

// container returns the kind that has limits and devices of its own, or "". Apptainer and its like keep the host's.
func (s *Subject) container() string {
	switch {
	// A process that came in by ssh lacks the variable.
	case s.env.Get("KUBERNETES_SERVICE_HOST") != "" || hostfs.Exists(s.file("/run/secrets/kubernetes.io")):
		return stacks.Pod
	case hostfs.Exists(s.file("/.dockerenv")) || hostfs.Exists(s.file("/run/.containerenv")):
		return stacks.Docker
	}
	return ""
}

// mayLockAnything reads a process's status and uid_map. CAP_IPC_LOCK lifts the limit on
// locked memory, but only in the first user namespace (capable() in ib_umem_get).
func mayLockAnything(status, uidMap string) bool {
	_, rest, _ := strings.Cut(status, "\nCapEff:\t")
	mask, _, _ := strings.Cut(rest, "\n")
	capabilities, _ := strconv.ParseUint(mask, 16, 64)
	inFirstNamespace := uidMap == "" || slices.Equal(strings.Fields(uidMap), []string{"0", "0", "4294967295"})
	return capabilities&(1<<unix.CAP_IPC_LOCK) != 0 && inFirstNamespace
}
