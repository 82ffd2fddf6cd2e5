package sampler

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"ibwrap/internal/base/hostfs"
)

// checkAccess opens an adapter's verbs device. Only an open shows what a
// container's device rules allow; it creates no context on the adapter.
func checkAccess(device string) *DeviceAccess {
	class := hostfs.Sys("class/infiniband_verbs")
	for _, name := range hostfs.List(class) {
		if hostfs.Attribute(class, name, "ibdev") != device {
			continue
		}
		access := &DeviceAccess{Path: "/dev/infiniband/" + name}
		path := hostfs.Dev("infiniband", name)
		if info, err := os.Stat(path); err == nil {
			access.Mode = fmt.Sprintf("%04o", info.Mode().Perm())
		}
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			access.Problem = err.Error()
			return access
		}
		_ = unix.Close(fd)
		return access
	}
	return &DeviceAccess{Problem: "the kernel offers no verbs device"}
}
