package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"ibwrap/sampler"
)

func activePorts(n *Node) []sampler.Port {
	return slices.DeleteFunc(slices.Clone(n.After.Ports), func(p sampler.Port) bool { return p.Down() })
}

func noDevice(d *diagnosis, n *Node) {
	if len(n.After.Ports) == 0 && n.After.PortsProblem == "" {
		d.add(n, "no-rdma-device", Error, "there is no RDMA device in /sys/class/infiniband",
			"ask the administrator to load the adapter's driver (such as mlx5_ib), or keep the job off these nodes; "+
				"where there is no RDMA at all, use `--profile ethernet`")
	}
}

func noActivePort(d *diagnosis, n *Node) {
	if len(n.After.Ports) == 0 || len(activePorts(n)) > 0 {
		return
	}
	// A port with a link is the one that was meant to work.
	port := &n.After.Ports[max(0, slices.IndexFunc(n.After.Ports, awaitsManager))]
	message, fix := describeDown(port)
	d.add(n, "port-down", Error, message, fix)
}

func awaitsManager(p sampler.Port) bool { return p.State == "INIT" || p.State == "ARMED" }

func describeDown(port *sampler.Port) (message, fix string) {
	state := strings.TrimSuffix(port.State+", "+port.PhysicalState, ", ")
	if awaitsManager(*port) {
		return fmt.Sprintf("%s has a link, but no subnet manager has brought it up (%s)", port.Name(), state),
			"ask the administrator to start the subnet manager (opensm, or the switch's own)"
	}
	return fmt.Sprintf("%s is down (%s)", port.Name(), state), "ask the administrator to check its cable and switch port"
}

func deviceNotAccessible(d *diagnosis, n *Node) {
	ports := activePorts(n)
	usable := slices.ContainsFunc(ports, func(p sampler.Port) bool { return p.Access == nil || p.Access.Problem == "" })
	severity := Error
	if usable {
		severity = Warning
	}
	for i := range ports {
		access := ports[i].Access
		switch {
		case access == nil || access.Problem == "":
		case access.Path == "":
			d.add(n, "device-not-accessible", severity, "the kernel offers no verbs device for "+ports[i].Device,
				"ask the administrator to run `modprobe ib_uverbs`")
		case access.Mode == "" || strings.HasSuffix(access.Mode, "6"):
			d.add(n, "device-not-accessible", severity, fmt.Sprintf("%s cannot be opened (%s)", access.Path, access.Problem),
				"give the container the device: `--device=/dev/infiniband` for Docker, "+
					"`--container-mounts /dev/infiniband:/dev/infiniband` under srun")
		default:
			d.add(n, "device-not-accessible", severity, fmt.Sprintf("%s cannot be opened by this user (mode %s)", access.Path, access.Mode),
				"ask the administrator to restore rdma-core's udev rule, or to run `chmod 666 "+access.Path+"`")
		}
	}
}
