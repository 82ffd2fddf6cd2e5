package e2e

import (
	"fmt"

	"github.com/kballard/go-shellquote"
)

// This file changes the InfiniBand guests, and gives them traffic that is not the job's.

func (g *guests) useConnectedMode() {
	const awaitCarrier = `; until grep -q 1 /sys/class/net/ib0/carrier; do sleep 0.2; done`
	g.changeBoth(
		"ip link set ib0 down; echo connected >/sys/class/net/ib0/mode; ip link set ib0 mtu 65520 up"+awaitCarrier,
		"ip link set ib0 down; echo datagram >/sys/class/net/ib0/mode; ip link set ib0 mtu 2044 up"+awaitCarrier)
}

const (
	addPartition    = "echo 0x8001 >/sys/class/net/ib0/create_child; "
	removePartition = "echo 0x8001 >/sys/class/net/ib0/delete_child"
)

func (g *guests) usePartition() {
	g.changeBoth(addPartition+"ip address add 10.2.0.$NODE/24 dev ib0.8001; ip link set ib0.8001 up", removePartition)
}

func (g *guests) useBond() {
	g.changeBoth(`modprobe bonding max_bonds=0; ip link add bond0 type bond mode active-backup miimon 100
		ip link set ib0 down; ip address flush dev ib0; ip link set ib0 master bond0
		ip address add 10.1.0.$NODE/24 dev bond0; ip link set bond0 up`,
		"ip link delete bond0; ip address add 10.1.0.$NODE/24 dev ib0; ip link set ib0 up")
}

// onBothNodes returns a command that runs a script on both guests at once, as a user.
// It goes through sshd, so the script is no descendant of whoever runs the command.
func onBothNodes(user, script string) string {
	return fmt.Sprintf(`ssh %[1]s@node2 %[2]s & ssh %[1]s@node1 %[2]s && wait $!`, user, shellquote.Join(script))
}

// exchangeOn returns a script that sends 6 MiB each way by TCP, between the guests' addresses in a subnet.
func exchangeOn(subnet string) string {
	return fmt.Sprintf(`talk %[1]s.1 7000 6 & talk %[1]s.2 7001 6 && wait $!`, subnet)
}

var (
	// Its sockets outlast a poll. Nothing says who had one that came and went between two.
	neighbourOnIPoIB = onBothNodes("other", "export TALK_WAIT=6; "+exchangeOn("10.1.0"))
	neighbourInAPod  = onBothNodes("root", "ip netns exec pod setpriv --reuid other sh -c "+shellquote.Join(exchangeOn("10.2.0")))
	// The client does not wait for its server. A busy guest answers later than the default timeout allows.
	neighbourOnVerbs = onBothNodes("other", `run() { timeout 60 ib_write_bw -b -s 65536 -n 200 -t 4 --qp-timeout 18 "$@" >/dev/null; }
		if [ $HOSTNAME = node2 ]; then run; else for try in {1..20}; do run node2 && exit; sleep 0.5; done; false; fi`)
)

// useNFS writes and reads 6 MiB.
const useNFS = `dd if=/dev/zero of=/mnt/nfs/data bs=1M count=6 oflag=direct status=none &&
	dd if=/mnt/nfs/data of=/dev/null bs=1M iflag=direct status=none`

// addPod makes the network namespace "pod" on each guest, and gives it an IPoIB interface of its own.
func (g *guests) addPod() {
	g.changeBoth(addPartition+`ip netns add pod; ip link set ib0.8001 netns pod
		ip -n pod address add 10.2.0.$NODE/24 dev ib0.8001; ip -n pod link set ib0.8001 up; ip -n pod link set lo up`,
		"ip -n pod link set ib0.8001 netns 1; ip netns delete pod; "+removePartition)
}

func (g *guests) mount(kind string) {
	g.change("node1", "storage.sh up "+kind, "storage.sh down "+kind)
}
