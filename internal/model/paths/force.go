package paths

import "ibwrap/internal/model/stacks"

// ForceTCPOn returns the changes that make the job's MPI leave RDMA alone, and send by
// TCP on one interface. possible is false if the MPI is not known, or has no TCP.
func (n *Node) ForceTCPOn(name string) (changes []Change, possible bool) {
	if n.Software == nil || n.Software.Stack == "" {
		return nil, false
	}
	l := n.library(stacks.StackOf(n.Software), networksOf(n.Snapshot))
	wanted := l.tcpOn(name)
	return l.merge(nil, wanted), len(wanted) > 0
}

func (l *library) tcpOn(name string) []Change {
	switch {
	case l.stack == stacks.OpenMPI:
		// Open MPI refuses to have both lists of interfaces, so one that excludes is removed.
		return []Change{
			set(pmlSetting, pmlOB1), set(btlSetting, "tcp,self"),
			set(btlInterfaceInclude, name), set(btlInterfaceExclude, ""),
		}
	case l.stack == stacks.IntelMPI && l.obeysIntelFabrics():
		return []Change{set(intelFabrics, "shm:tcp"), set(intelInterface, name)}
	case l.stack == stacks.IntelMPI:
		return []Change{set(ofiProvider, "tcp"), set(intelProvider, ""), set(ofiInterface, name)}
	}
	switch l.netmod() {
	case stacks.UCX:
		return []Change{set(ucxTLS, "tcp,self"), set(ucxDevices, name)}
	case stacks.OFI:
		return []Change{set(ofiProvider, "tcp"), set(ofiInterface, name)}
	case "":
		return []Change{set(nemesisInterface, name)}
	default:
		// MVAPICH2's verbs and PSM channels have no TCP.
		return nil
	}
}
