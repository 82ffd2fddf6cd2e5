package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"ibwrap/internal/stacks"
	"ibwrap/launcher"
	"ibwrap/sampler"
)

// fatalMemlock is too little for even one queue pair.
const fatalMemlock = 1 << 20

// stackOf returns the node's MPI: the library's if it was seen, else the launcher's.
func (d *diagnosis) stackOf(n *Node) stacks.Stack {
	if n.Software == nil {
		return stacks.Stack{}
	}
	byLauncher := map[launcher.Family]stacks.StackID{
		launcher.OpenMPI:   stacks.OpenMPI,
		launcher.Hydra:     stacks.MPICH,
		launcher.Intel:     stacks.IntelMPI,
		launcher.MpirunRsh: stacks.MVAPICH,
	}
	return stacks.Known().Stack(cmp.Or(stacks.StackOf(n.Software), byLauncher[d.family()]))
}

func verbsLibraryMissing(d *diagnosis, n *Node) {
	if n.Software != nil && len(n.Software.MissingLibraries) > 0 {
		d.add(n, "verbs-library-missing", Error, strings.Join(n.Software.MissingLibraries, " and ")+" cannot be loaded",
			"install rdma-core with its providers (ibverbs-providers on Debian, libibverbs on RHEL), inside the container if there is one")
	}
}

func builtWithoutRDMA(d *diagnosis, n *Node) {
	software := n.Software
	if software == nil || software.Stack == "" {
		return
	}
	switch stack := d.stackOf(n); {
	case len(software.Built) == 0:
		d.add(n, "mpi-built-without-rdma", Error,
			fmt.Sprintf("%s (%s) was built without UCX, libfabric or verbs", stack.Name, software.Library), stack.Rebuild)
	case software.UCXWithoutVerbs != "":
		severity := Error
		if len(software.Built) > 1 {
			severity = Warning
		}
		d.add(n, "mpi-built-without-rdma", severity,
			fmt.Sprintf("UCX (%s) has no verbs transport (ucx/libuct_ib.so.0)", software.UCXWithoutVerbs), stacks.Known().UCXRebuild)
	}
}

func noMPIFound(d *diagnosis, n *Node) {
	if n.Software == nil || n.Software.Stack == "" {
		// It is an error only where the build is all that was asked about.
		severity := Warning
		if d.causing {
			severity = Error
		}
		d.add(n, "mpi-not-found", severity, "no known MPI library was found among the program's dependencies",
			"name the executable itself, not a script, and load its modules first; a static program cannot be checked")
	}
}

func memlockLow(d *diagnosis, n *Node) {
	software, enough := n.Software, sampler.Bytes(d.Profile.Thresholds.MinMemlock)
	if software == nil || !software.Memlock.Known || software.Memlock.Value >= enough || len(n.After.Ports) == 0 {
		return
	}
	who, severity := "a launched process", Warning
	if software.OfRank {
		who = "a rank"
	}
	if software.Memlock.Value < fatalMemlock {
		severity = Error
	}
	fix := "run `ulimit -l unlimited` before each rank starts, as in the shell's startup file"
	if hard := software.MemlockHard; hard.Known && hard.Value < enough {
		fix = "the hard limit is too low as well: ask the administrator for `LimitMEMLOCK=infinity` on slurmd or sshd and " +
			"`PropagateResourceLimitsExcept=MEMLOCK` in slurm.conf; in Docker use `--ulimit memlock=-1`"
	}
	d.add(n, "memlock-low", severity,
		fmt.Sprintf("%s may lock only %s of memory, too little to register RDMA buffers", who, humanize.IBytes(uint64(software.Memlock.Value))), fix)
}

func ipoibWithoutAddress(d *diagnosis, n *Node) {
	if s := n.Software; s != nil && s.IPoIBWithoutAddress && stacks.OFI.In(s.Loaded) && !stacks.UCX.In(s.Loaded) {
		d.add(n, "ipoib-no-address", Warning, "libfabric's verbs provider needs an address on "+ipoibName(n)+", which has none",
			"ask the administrator to give it one, or use UCX")
	}
}

// ucxPassedOver is Open MPI's rule, since 4.0.6 and 4.1.1, that UCX has
// priority only on Mellanox adapters.
func ucxPassedOver(d *diagnosis, n *Node) {
	s := n.Software
	if s == nil || stacks.StackOf(s) != stacks.OpenMPI || !stacks.UCX.In(s.Built) || stacks.UCX.In(s.Loaded) {
		return
	}
	ports := activePorts(n)
	if len(ports) > 0 && !slices.ContainsFunc(ports, func(p sampler.Port) bool { return strings.HasPrefix(p.Driver, "mlx") }) {
		d.add(n, "ucx-not-chosen", Error, "Open MPI chooses UCX by itself only on Mellanox adapters, and this is "+ports[0].Device,
			d.apply(d.selection(n)...))
	}
}

func singletons(d *diagnosis, n *Node) {
	if n.Software != nil && n.Software.Unwired && n.Ranks != nil {
		stack := d.stackOf(n)
		d.add(n, "singletons", Error,
			fmt.Sprintf("the launcher gave %s no way to find the other ranks, so it ran %d separate one-rank jobs", stack.Name, n.Ranks.World),
			"start "+stack.Name+" with "+stack.Launch)
	}
}

// checkSoftwareAgrees names the nodes whose library or settings differ from most.
func (d *diagnosis) checkSoftwareAgrees() {
	nodes := d.where(func(n *Node) bool { return n.Software != nil })
	describe := func(n *Node) string {
		parts := []string{cmp.Or(n.Software.Library, "no MPI library")}
		for _, setting := range n.Software.Settings {
			parts = append(parts, setting.Name+"="+setting.Value)
		}
		return strings.Join(parts, " ")
	}
	votes := tally[string]{}
	for _, n := range nodes {
		votes[describe(n)]++
	}
	usual := votes.winner()
	for _, n := range nodes {
		if own := describe(n); own != usual {
			d.add(n, "nodes-differ", Warning, "has "+only(own, usual)+" where most nodes have "+only(usual, own), "")
		}
	}
}

// only returns the words of a that b lacks.
func only(a, b string) string {
	words := slices.DeleteFunc(strings.Fields(a), func(word string) bool { return slices.Contains(strings.Fields(b), word) })
	return cmp.Or(strings.Join(words, " "), "no such setting")
}
