package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ibwrap/internal/model/messages"
	"ibwrap/internal/model/paths"
	"ibwrap/internal/model/reason"
	"ibwrap/internal/model/stacks"
)

// describe puts an obstacle that is not in the settings into words.
func (d *diagnosis) describe(n *Node, route *paths.Route, o *paths.Obstacle) (id reason.FindingID, message, fix string) {
	switch o.Kind {
	case paths.NoDevice:
		return reason.FindingNoRDMADevice, "there is no RDMA device in /sys/class/infiniband",
			"ask the administrator to load the adapter's driver (such as mlx5_ib), or keep the job off these nodes; " +
				"where there is no RDMA at all, use `--profile ethernet`"
	case paths.PortDown:
		message, fix = describeDown(o.Port)
		return reason.FindingPortDown, message, fix
	case paths.DeviceClosed:
		message, fix = describeInaccessible(o.Port, n.Software)
		return reason.FindingDeviceNotAccessible, message, fix
	case paths.NoIPoIB:
		return reason.FindingIPoIBDown, "there is no IPoIB interface",
			"ask the administrator to run `modprobe ib_ipoib` and give the interface an address, " +
				"or keep the job off these nodes"
	case paths.IPoIBDown:
		return reason.FindingIPoIBDown, o.Subject + " is down",
			"ask the administrator to run `ip link set " + o.Subject + " up`, or keep the job off these nodes"
	case paths.MemlockLow:
		message, fix = d.describeMemlock(n.Software)
		return reason.FindingMemlockLow, message, fix
	case paths.NoAddress:
		return reason.FindingIPoIBNoAddress, o.Subject + " has no IP address", fixNoAddress(o)
	case paths.NoAddressForOFI:
		return reason.FindingIPoIBNoAddress, describeNoAddressForOFI(o), fixNoAddress(o) + ", or use UCX"
	case paths.OnlyGloo:
		return reason.FindingMPIBuiltWithoutRDMA, "this PyTorch has neither NCCL nor MPI, and its Gloo sends by TCP",
			"use a PyTorch with NCCL, and its nccl backend; if TCP is intended, use `--profile ipoib` or `--profile ethernet`"
	case paths.VerbsLibraryMissing:
		return reason.FindingVerbsLibraryMissing, o.Subject + " cannot be loaded",
			"install rdma-core with its providers (ibverbs-providers on Debian, libibverbs on RHEL), " +
				"inside the container if there is one"
	case paths.NotListed:
		return describeNotListed(o)
	case paths.LayerUnloadable:
		message, fix = describeUnloadable(o)
		return reason.FindingVerbsLibraryMissing, message, fix
	case paths.NoPlugin:
		return reason.FindingNCCLPluginMissing,
			"NCCL reaches " + o.Port.Fabric + " only through a plugin, and libnccl-net.so is not on the library path",
			"install aws-ofi-nccl and add its lib directory to the ranks' LD_LIBRARY_PATH; " +
				"if it has only libnccl-net-ofi.so, also set NCCL_NET_PLUGIN=ofi"
	}
	message, fix = describeBuild(n, route, o)
	return reason.FindingMPIBuiltWithoutRDMA, message, fix
}

func describeNoAddressForOFI(o *paths.Obstacle) string {
	if o.Subject == "" {
		return "libfabric's verbs provider needs an address on an IPoIB interface, and there is no such interface"
	}
	return "libfabric's verbs provider needs an address on " + o.Subject + ", which has none"
}

func fixNoAddress(o *paths.Obstacle) string {
	return "ask the administrator to give " + cmp.Or(o.Subject, "the node") + " an IPoIB address"
}

// describeNotListed takes the reason and the fix from the tool's own complaint, if it made a known one.
func describeNotListed(o *paths.Obstacle) (id reason.FindingID, message, fix string) {
	layer := stacks.Known().Layer(stacks.LayerID(o.Listing.Layer))
	message = fmt.Sprintf("`%s` shows that %s cannot use %s", o.Listing.Command, layer.Name, o.Subject)
	if complaint := messages.Named(o.Listing.Message); complaint != nil {
		return reason.FindingNamed(complaint.ID), message + ": " + complaint.Says, complaint.Fix
	}
	return reason.FindingLibraryRefuses, message,
		"run that command there with `UCX_LOG_LEVEL=debug FI_LOG_LEVEL=info` to see why; " +
			"the library may be too old for this adapter or its driver"
}

func describeUnloadable(o *paths.Obstacle) (message, fix string) {
	why := o.Unloadable
	layer := stacks.Known().Layer(stacks.LayerID(why.Layer))
	name := layer.Name
	switch {
	case layer.ID == stacks.NCCL:
		name = "NCCL's plugin"
	case why.Provider != "":
		name = "libfabric's " + why.Provider + " provider"
	}
	// The missing library tells what to install: Intel's mlx provider needs UCX, not libfabric.
	fix = "install " + why.Missing + " or load its module"
	for _, other := range stacks.Known().Layers {
		if other.HasFile(why.Missing) && (other.ID != stacks.Verbs || layer.ID == stacks.Verbs) {
			fix = other.Install
		}
	}
	return fmt.Sprintf("%s is missing or broken: %s needs %s, which cannot be loaded", name, why.File, why.Missing),
		fix + ", on every node and inside the container if there is one"
}

// describeBuild is for the obstacles that only another build removes.
func describeBuild(n *Node, route *paths.Route, o *paths.Obstacle) (message, fix string) {
	stack := stacks.Known().Stack(route.Stack)
	library := fmt.Sprintf("%s (%s)", stack.Name, n.Software.Library)
	layer := stacks.Known().Layer(route.Best.Layer())
	provider := route.Best.Provider()
	switch {
	case o.Kind == paths.UCXWithoutVerbs:
		return fmt.Sprintf("UCX (%s) has no verbs transport (ucx/libuct_ib.so.0)", o.Subject),
			"configure UCX `--with-verbs` (in Spack, `ucx+verbs+rc+ud+mlx5_dv`), or install the ucx-ib package"
	case o.Kind == paths.NoRDMACM || o.Kind == paths.RequestedLacksRDMACM:
		return fmt.Sprintf("the openib BTL of %s was built without rdmacm, which it needs on %s", library, o.Port.Fabric),
			"to use openib, " + stack.Rebuild[stacks.OpenIB]
	case o.Kind == paths.ProviderNotBuilt:
		return fmt.Sprintf("libfabric has no %s provider, which %s needs", provider, cmp.Or(o.Port.Fabric, "RDMA")),
			fmt.Sprintf("use the libfabric of the fabric's vendor, or one configured `--enable-%s`; "+
				"if the provider is a file of its own, put its directory in FI_PROVIDER_PATH", provider)
	case len(n.Software.Built) == 0 || o.Port.Fabric == "":
		return library + " was built without UCX, libfabric or verbs", stack.Rebuild[layer.ID]
	}
	return fmt.Sprintf("%s was built without %s, the way to %s", library, layer.Name, o.Port.Fabric), stack.Rebuild[layer.ID]
}

// settingClause puts an obstacle in the settings into words.
func (d *diagnosis) settingClause(route *paths.Route, o *paths.Obstacle) string {
	// The settings of UCX and libfabric say nothing of which MPI an unknown program has.
	who := stacks.Known().Stack(route.Stack).Name
	ownSetting := strings.HasPrefix(o.Culprit.Name, stacks.MCAPrefix) ||
		slices.Contains([]stacks.StackID{stacks.NCCLStack, stacks.Gloo}, route.Stack)
	if who == "" || route.Assumed && o.HasCulprit() && !ownSetting {
		who = "the job"
	}
	culprit := "the default"
	if o.HasCulprit() {
		culprit = d.cite(o.Culprit)
	}
	switch o.Kind {
	case paths.UnknownComponent:
		return fmt.Sprintf("%s names %q, which this build lacks, so %s will not start", culprit, o.Subject, who)
	case paths.MisplacedNegation:
		return culprit + " has a ^ after its start, so Open MPI will not start"
	case paths.NoRDMATransport:
		return culprit + " leaves UCX no RDMA transport"
	case paths.NoNegation:
		return culprit + " leaves UCX no transport, because UCX 1.10 and older take no ^"
	case paths.NoPortOffered:
		return culprit + " offers " + o.Subject + " no active RDMA port"
	case paths.NoPortNumber:
		return culprit + " offers UCX no port, because UCX up to 1.20 needs the port's number too"
	case paths.Outranked:
		return fmt.Sprintf("%s takes %s before %s", who, o.Subject, pathName(route.Best))
	case paths.UCXPassedOver:
		return "Open MPI chooses UCX by itself only on Mellanox adapters, and this is " + o.Port.Device
	case paths.InfiniBandNotAllowed:
		return withCulprit("Open MPI 4's openib ignores InfiniBand ports unless btl_openib_allow_ib is 1", culprit, o)
	case paths.NeedsRDMACM:
		rule := "on " + o.Port.Fabric + ", openib can connect only by rdmacm, which needs a per-peer (P) receive queue first"
		return withCulprit(rule, culprit, o)
	case paths.NeedsRoCESwitch:
		return withCulprit("MVAPICH2 2.2 and older ignore RoCE ports unless MV2_USE_RoCE is 1", culprit, o)
	case paths.ProviderNotNamed:
		return who + " may take libfabric's sockets provider before verbs, unless it is told which"
	case paths.WrongInterface:
		return fmt.Sprintf("%s does not keep %s's TCP on %s", culprit, who, o.Subject)
	case paths.InterfaceNotNamed:
		if route.Stack == stacks.Gloo {
			return "PyTorch's Gloo sends over the interface that the node's name leads to, unless it is told to use " + o.Subject
		}
		return fmt.Sprintf("nothing keeps %s's TCP on %s", who, o.Subject)
	}
	return fmt.Sprintf("%s keeps %s from using %s", culprit, who, o.Subject)
}

func withCulprit(rule, culprit string, o *paths.Obstacle) string {
	if o.HasCulprit() {
		return rule + ", but there is " + culprit
	}
	return rule
}

func pathName(path stacks.Path) string {
	if path.Layer() == stacks.OFI {
		return "libfabric's " + path.Provider() + " provider"
	}
	return stacks.Known().Layer(path.Layer()).Name
}
