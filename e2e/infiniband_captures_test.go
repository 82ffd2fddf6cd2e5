package e2e

import (
	"flag"
	"path/filepath"
	"testing"
)

var captureTo = flag.String("capture-to", "", "the directory in which TestInfiniBandCaptures leaves its captures")

// capture runs a job, and keeps what both guests' kernels showed just before
// its messages and just after. The command meanwhile runs between the two.
func (g *guests) capture(name, launcher string, count, bytes int, meanwhile string) {
	take := func(when string) string { return onBothNodes("lab", "capture.sh >/ctl/$HOSTNAME."+when+".txt") }
	g.run(launcher + messages(count, bytes, take("before")+" && { "+meanwhile+"; }", take("after"))).exits(0)
	for _, file := range []string{"node1.before.txt", "node1.after.txt", "node2.before.txt", "node2.after.txt"} {
		write(g.t, filepath.Join(*captureTo, name, file), read(g.t, filepath.Join(g.control, file)), 0o644)
	}
}

// This makes the captures that plain `go test` replays. docs/testing.md has the command.
func TestInfiniBandCaptures(t *testing.T) {
	if *captureTo == "" {
		t.Skip("-capture-to names no directory")
	}
	for _, c := range ipoibCases {
		t.Run("ipoib-"+c.name, func(t *testing.T) {
			g := infiniBand(t)
			c.setUp(g)
			g.capture("ipoib-"+c.name, openMPIOver(c.netdev), c.count, c.bytes, "true")
		})
	}
	unchanged := func(*guests) {}
	for _, c := range []struct {
		name      string
		setUp     func(*guests)
		launcher  string
		mebibytes int
		meanwhile string
	}{
		{"openib", unchanged, guestOpenIB, 4, "true"},
		{"ucx", unchanged, guestUCX, 4, "true"},
		{"openib-beside-ipoib", unchanged, guestOpenIB, 4, neighbourOnIPoIB},
		{"openib-beside-nfs", func(g *guests) { g.mount("nfs") }, guestOpenIB, 4, useNFS},
		{"openib-beside-pod", (*guests).addPod, guestOpenIB, 4, neighbourInAPod},
		{"silent-beside-pod", (*guests).addPod, guestOpenIB, 0, neighbourInAPod},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := infiniBand(t)
			c.setUp(g)
			g.capture(c.name, c.launcher, c.mebibytes, 1<<20, c.meanwhile)
		})
	}
}
