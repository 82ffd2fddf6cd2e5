package verdict

import "ibwrap/internal/model/stacks"

// NCCL and PyTorch keep a job together by TCP while its data moves by RDMA: they set
// up each communicator that way, and every rank asks the first for news each second.
const (
	// setUpPerRank and heartbeatPerRank, in each second, are several times what their sources send.
	setUpPerRank     = 64 << 10
	heartbeatPerRank = 1 << 10
	// fewestRanks stands in for a job's size, if that is smaller or not known.
	fewestRanks = 16
	// maxControlShare is for what else such a job sends by TCP beside its verbs, such as
	// metrics. With an MPI, that may be a fallback of its messages, and no share is allowed.
	maxControlShare = 0.01
)

// libraries says what the job's ranks had in memory, on any node.
type libraries struct{ nccl, mpi bool }

func librariesOf(nodes []Node) (l libraries) {
	for _, n := range nodes {
		if n.Software != nil && n.Software.OfRank {
			l.nccl = l.nccl || stacks.NCCL.In(n.Software.Loaded)
			l.mpi = l.mpi || n.Software.Stack != ""
		}
	}
	return l
}

// excusesSockets reports whether that much socket traffic on a node is no fallback,
// beside that many verbs bytes: because the profile allows it, or as NCCL's control traffic.
func (j *judgement) excusesSockets(i int, sockets, verbs float64) bool {
	if verbs > 0 && sockets <= j.profile.AllowTCP*(verbs+sockets) {
		return true
	}
	if !j.libraries.nccl {
		return false
	}
	// The first node hears from all the ranks.
	ranks := float64(max(fewestRanks, j.ranks))
	heartbeat := ranks * (setUpPerRank + heartbeatPerRank*j.nodes[i].Usage.Seconds)
	return sockets <= heartbeat || !j.libraries.mpi && sockets <= maxControlShare*verbs
}

// mayExcuseSockets reports whether later verbs traffic could excuse the job's TCP so far.
func (j *judgement) mayExcuseSockets() bool { return j.profile.AllowTCP > 0 || j.libraries.nccl }
