package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"ibwrap/internal/model/paths"
	"ibwrap/internal/model/stacks"
	"ibwrap/sampler"
)

func activePorts(n *Node) []sampler.Port {
	return slices.DeleteFunc(slices.Clone(n.After.Ports), func(p sampler.Port) bool { return p.Down() })
}

func describeDown(port *sampler.Port) (message, fix string) {
	state := strings.TrimSuffix(port.State+", "+port.PhysicalState, ", ")
	if paths.AwaitsManager(*port) {
		return fmt.Sprintf("%s has a link, but no subnet manager has brought it up (%s)", port.Name(), state),
			"ask the administrator to start the subnet manager (opensm, or the switch's own)"
	}
	return fmt.Sprintf("%s is down (%s)", port.Name(), state), "ask the administrator to check its cable and switch port"
}

func describeInaccessible(port *sampler.Port, software *sampler.Software) (message, fix string) {
	access := port.Access
	// If the mode allows it, then a container's rules hide or forbid the device.
	modeAllows := access.Mode == "" || strings.HasSuffix(access.Mode, "6")
	switch {
	case access.Path == "":
		return "the kernel offers no verbs device for " + port.Device, "ask the administrator to run `modprobe ib_uverbs`"
	case modeAllows && software != nil && software.Container == stacks.Pod:
		return fmt.Sprintf("%s cannot be opened in this pod (%s)", access.Path, access.Problem),
			"add the resource of the cluster's RDMA device plugin to the container's `resources.limits`; " +
				"`kubectl describe node` lists it, with a name such as rdma/hca"
	case modeAllows:
		return fmt.Sprintf("%s cannot be opened (%s)", access.Path, access.Problem),
			"give the container the device: `--device=/dev/infiniband` for Docker, " +
				"`--container-mounts /dev/infiniband:/dev/infiniband` under srun"
	}
	return fmt.Sprintf("%s cannot be opened by this user (mode %s)", access.Path, access.Mode),
		"ask the administrator to restore rdma-core's udev rule, or to run `chmod 666 " + access.Path + "`"
}
