package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"ibwrap/internal/model/reason"
	"ibwrap/internal/model/stacks"
	"ibwrap/launcher"
	"ibwrap/sampler"
)

func (d *diagnosis) describeMemlock(software *sampler.Software) (message, fix string) {
	who := "a launched process"
	if software.OfRank {
		who = "a rank"
	}
	limit := humanize.IBytes(uint64(software.Memlock.Value))
	message = fmt.Sprintf("%s may lock only %s of memory, too little to register RDMA buffers", who, limit)
	switch hard := software.MemlockHard; {
	case !hard.Known || hard.Value >= sampler.Bytes(d.Profile.Thresholds.MinMemlock):
		return message, "run `ulimit -l unlimited` before each rank starts, as in the shell's startup file"
	case software.Container == stacks.Pod:
		return message, "a pod has its container runtime's limit: ask the administrator for `LimitMEMLOCK=infinity` on containerd " +
			"or CRI-O; or, for ranks that run as root outside a user namespace, add IPC_LOCK to `securityContext.capabilities.add`"
	case software.Container == stacks.Docker && d.family() != launcher.Srun:
		return message, "the container's hard limit is too low as well: start it with `--ulimit memlock=-1`"
	}
	return message, "the hard limit is too low as well: ask the administrator for `LimitMEMLOCK=infinity` on slurmd " +
		"or sshd and `PropagateResourceLimitsExcept=MEMLOCK` in slurm.conf; in Docker use `--ulimit memlock=-1`"
}

func singletons(d *diagnosis, n *Node) {
	if n.Software == nil || !n.Software.Unwired || n.Ranks == nil {
		return
	}
	stack := stacks.Known().Stack(stacks.StackOf(n.Software))
	message := fmt.Sprintf("the launcher gave %s no way to find the other ranks, so it ran %d separate one-rank jobs",
		stack.Name, n.Ranks.World)
	d.add(n, reason.FindingSingletons, Error, message, "start "+stack.Name+" with "+stack.Launch)
}

// checkSoftwareAgrees names the nodes whose library or settings differ from most.
func (d *diagnosis) checkSoftwareAgrees() {
	nodes := d.where(func(n *Node) bool { return n.Software != nil })
	// Neither a path nor a value can hold this.
	const separator = "\x00"
	describe := func(n *Node) string {
		parts := []string{cmp.Or(n.Software.Library, "no MPI library")}
		for _, setting := range n.Software.Settings {
			parts = append(parts, setting.Name+"="+setting.Value)
		}
		return strings.Join(parts, separator)
	}
	votes := tally[string]{}
	for _, n := range nodes {
		votes[describe(n)]++
	}
	usual := strings.Split(votes.winner(), separator)
	for _, n := range nodes {
		if own := strings.Split(describe(n), separator); !slices.Equal(own, usual) {
			d.add(n, reason.FindingNodesDiffer, Warning, "has "+surplus(own, usual)+" where most nodes have "+surplus(usual, own), "")
		}
	}
}

// surplus names the parts of a description that the other lacks.
func surplus(parts, other []string) string {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return slices.Contains(other, part) })
	return cmp.Or(strings.Join(parts, " "), "no such setting")
}
