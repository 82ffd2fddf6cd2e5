// Package faketree builds the /sys, /proc, /dev and /etc of an imaginary node, for tests.
package faketree

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Tree is one node's files.
type Tree struct {
	Root string

	t       testing.TB
	netdevs map[string]Traffic
	indices int
}

// Traffic is an interface's totals.
type Traffic struct{ Sent, Received, SentPackets, ReceivedPackets uint64 }

// Both returns that many bytes each way, in packets of that size.
func Both(bytes, packetSize uint64) Traffic {
	return Traffic{bytes, bytes, bytes / packetSize, bytes / packetSize}
}

// New returns a node that has only a loopback interface.
func New(t testing.TB) *Tree { return At(t, t.TempDir()) }

// At is New in a given directory.
func At(t testing.TB, root string) *Tree {
	tree := &Tree{Root: root, t: t, netdevs: map[string]Traffic{}}
	tree.Netdev("lo", "772")
	return tree
}

// Env returns the variables that point at the tree.
func (tree *Tree) Env() []string {
	var env []string
	for _, dir := range []string{"sys", "proc", "dev", "etc"} {
		env = append(env, "HOST_"+strings.ToUpper(dir)+"="+filepath.Join(tree.Root, dir))
	}
	return env
}

// Use points this process at the tree, and away from any real perfquery.
func (tree *Tree) Use() *Tree {
	for _, entry := range tree.Env() {
		name, value, _ := strings.Cut(entry, "=")
		tree.t.Setenv(name, value)
	}
	tree.Program("perfquery", "exit 255")
	tree.t.Setenv("PATH", filepath.Join(tree.Root, "bin")+":"+os.Getenv("PATH"))
	return tree
}

func (tree *Tree) must(err error) {
	tree.t.Helper()
	if err != nil {
		tree.t.Fatal(err)
	}
}

// Path returns a path in the tree, with its directory made.
func (tree *Tree) Path(name string) string {
	path := filepath.Join(tree.Root, name)
	tree.must(os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// Write sets "name=text" files in a directory.
func (tree *Tree) Write(dir string, files ...string) {
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		path := tree.Path(filepath.Join(dir, name))
		tree.must(os.WriteFile(path+".new", []byte(text+"\n"), 0o644))
		tree.must(os.Rename(path+".new", path))
	}
}

// Program puts a shell script in the tree's bin.
func (tree *Tree) Program(name, script string) {
	tree.Write("bin", name+"=#!/bin/sh\n"+script)
	tree.must(os.Chmod(tree.Path("bin/"+name), 0o755))
}

// Remove deletes a file or directory.
func (tree *Tree) Remove(name string) { tree.must(os.RemoveAll(filepath.Join(tree.Root, name))) }

// Link makes name a link to a directory of the tree.
func (tree *Tree) Link(name, target string) {
	tree.must(os.MkdirAll(tree.Path(target), 0o755))
	tree.Remove(name)
	tree.must(os.Symlink(tree.Path(target), tree.Path(name)))
}

// Attach puts a class device on a PCI function that a module drives.
func (tree *Tree) Attach(dir, function, module string) {
	tree.Link(dir+"/device", "sys/devices/"+function)
	tree.Link("sys/devices/"+function+"/driver", "sys/bus/pci/drivers/"+module)
}

// Netdev adds a virtual interface of an ARPHRD type, with "name=text" attributes.
func (tree *Tree) Netdev(name, linkType string, attributes ...string) {
	tree.indices++
	index := strconv.Itoa(tree.indices)
	tree.Write("sys/class/net/"+name, append([]string{"type=" + linkType, "operstate=up", "ifindex=" + index, "iflink=" + index}, attributes...)...)
	tree.netdevs[name] = Traffic{}
	tree.Move(name, Traffic{})
}

// Ethernet adds a gigabit adapter.
func (tree *Tree) Ethernet(name string, attributes ...string) {
	tree.Netdev(name, "1", append([]string{"speed=1000", "mtu=1500"}, attributes...)...)
	tree.Attach("sys/class/net/"+name, "pci-"+name, "igb")
}

// Stack adds a virtual interface on top of others.
func (tree *Tree) Stack(name, linkType string, lower ...string) {
	tree.Netdev(name, linkType)
	for _, member := range lower {
		tree.Link("sys/class/net/"+name+"/lower_"+member, "sys/class/net/"+member)
	}
}

// Unplug removes an interface.
func (tree *Tree) Unplug(name string) {
	tree.Remove("sys/class/net/" + name)
	delete(tree.netdevs, name)
	tree.Move("lo", Traffic{})
}

// Move adds traffic to an interface.
func (tree *Tree) Move(name string, more Traffic) {
	old := tree.netdevs[name]
	tree.netdevs[name] = Traffic{
		old.Sent + more.Sent, old.Received + more.Received, old.SentPackets + more.SentPackets, old.ReceivedPackets + more.ReceivedPackets,
	}
	lines := []string{"Inter-|   Receive |  Transmit", " face |bytes packets|bytes packets"}
	for _, name := range slices.Sorted(maps.Keys(tree.netdevs)) {
		n := tree.netdevs[name]
		lines = append(lines, fmt.Sprintf("%6s: %d %d 0 0 0 0 0 0 %d %d 0 0 0 0 0 0", name, n.Received, n.ReceivedPackets, n.Sent, n.SentPackets))
	}
	tree.Write("proc/net", "dev="+strings.Join(lines, "\n"))
}

// IP sets the kernel's IP totals.
func (tree *Tree) IP(sent, received uint64) {
	tree.Write("proc/net", fmt.Sprintf("netstat=IpExt: InOctets OutOctets\nIpExt: %d %d", received, sent))
}

// PortDir returns the directory of a device's first port.
func PortDir(device string) string { return "sys/class/infiniband/" + device + "/ports/1" }

// Port adds an active port with no counters, and a verbs device for it.
func (tree *Tree) Port(device, module, linkLayer string, attributes ...string) {
	tree.Write(PortDir(device), append([]string{
		"state=4: ACTIVE", "phys_state=5: LinkUp", "rate=100 Gb/sec (4X EDR)", "link_layer=" + linkLayer,
	}, attributes...)...)
	if module != "" {
		tree.Attach("sys/class/infiniband/"+device, "pci-"+device, module)
	}
	tree.Write("sys/class/infiniband_verbs/uverbs-"+device, "ibdev="+device)
	tree.Write("dev/infiniband", "uverbs-"+device+"=")
}

// InfiniBand adds a port with 64-bit counters at zero, and its IPoIB interface.
func (tree *Tree) InfiniBand(device, netdev, mode string) {
	guid := fmt.Sprintf("0002:c903:0000:%04x", tree.indices)
	tree.Port(device, strings.Split(device, "_")[0]+"_core", "InfiniBand", "gids/0=fe80:0000:0000:0000:"+guid, "counters/unicast_xmit_packets=0")
	tree.PortBytes(device, 0, 0)
	tree.Netdev(netdev, "32", "mode="+mode, "mtu=2044", "address=80:00:00:48:fe:80:00:00:00:00:00:00:"+guid)
	tree.Link("sys/class/net/"+netdev+"/device", "sys/devices/pci-"+device)
}

// PortBytes sets a port's standard counters, which are in 4-byte words.
func (tree *Tree) PortBytes(device string, sent, received uint64) {
	tree.Write(PortDir(device)+"/counters", fmt.Sprint("port_xmit_data=", sent/4), fmt.Sprint("port_rcv_data=", received/4))
}

// Corpus returns a path in the public test data, or skips the test.
func Corpus(t testing.TB, name string) string {
	dir := os.Getenv("IBWRAP_CORPUS")
	if dir == "" {
		t.Skip("IBWRAP_CORPUS does not name the directory of public test data")
	}
	return filepath.Join(dir, name)
}
