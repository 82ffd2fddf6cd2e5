package ranks

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ibwrap/sampler"
)

func TestRank(t *testing.T) {
	for variables, want := range map[string]string{
		"OMPI_COMM_WORLD_RANK=3 SLURM_PROCID=1":         "3",
		"SLURM_JOB_ID=5 SLURM_STEP_ID=1 SLURM_PROCID=2": "2",
		// A batch script, and the step that the wrapper itself runs in.
		"SLURM_JOB_ID=5 SLURM_PROCID=0":                 "",
		"SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_PROCID=0": "",
	} {
		if got := Rank(strings.Fields(variables), "5.0"); got != want {
			t.Errorf("%s: got %q", variables, got)
		}
	}
}

func TestTheKernelsByteCountsAreRead(t *testing.T) {
	d, err := openDiag(0)
	if err != nil {
		t.Skip("no sock_diag: ", err)
	}
	defer d.file.Close()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	_, _ = client.Write(make([]byte, 12345))
	_, _ = io.CopyN(io.Discard, server, 12345)
	var found socket
	if err := d.dump(unix.AF_INET, func(s *socket) {
		if s.remote.String() == client.LocalAddr().String() {
			found = *s
		}
	}); err != nil {
		t.Skip("no tcp_diag: ", err)
	}
	if !found.counted || found.received != 12345 || found.inode == 0 {
		t.Errorf("got %+v", found)
	}
}

func TestLedgerSortsTrafficByOwnerAndPeer(t *testing.T) {
	here := netip.MustParseAddr("192.0.2.1")
	to := func(cookie uint64, port uint16, peer string, sent uint64) *socket {
		return &socket{cookie: cookie, local: netip.AddrPortFrom(here, port), remote: netip.MustParseAddrPort(peer + ":9"), sent: sent}
	}
	l := newLedger()
	l.claim(l.update(to(1, 100, "192.0.2.2", 10)))
	l.close(to(1, 100, "192.0.2.2", 1000))
	listening := to(2, 200, "0.0.0.0", 0)
	listening.listening = true
	l.claim(l.update(listening))
	// Accepted on a rank's port, and closed between two polls.
	l.close(to(3, 200, "192.0.2.2", 200))
	l.claim(l.update(to(4, 101, "198.51.100.7", 30)))
	l.disown(to(5, 102, "192.0.2.2", 9e9))
	l.close(to(5, 102, "192.0.2.2", 9e9))
	l.close(to(6, 103, "192.0.2.2", 4))
	l.close(to(7, 104, "192.0.2.1", 9e9))

	networks := networkCache{[]network{{"ib0", netip.MustParsePrefix("192.0.2.1/24")}}, map[netip.Addr]bool{here: true}}
	got := l.summarise(&networks).Resolve(netip.MustParsePrefix("192.0.2.0/24").Contains)
	if !slices.Equal(got.Sockets, []sampler.SocketTotal{{Interface: "ib0", Sent: 1200}}) || got.Outside != 30 || got.Unowned != 4 {
		t.Errorf("got %+v", got)
	}
}

func diagMessage(infoSize int) []byte {
	data := make([]byte, unix.SizeofNlMsghdr+messageSize+unix.SizeofNlAttr+infoSize)
	binary.NativeEndian.PutUint32(data, uint32(len(data)))
	binary.NativeEndian.PutUint16(data[4:], unix.SOCK_DIAG_BY_FAMILY)
	attribute := data[unix.SizeofNlMsghdr+messageSize:]
	binary.NativeEndian.PutUint16(attribute, uint16(len(attribute)))
	binary.NativeEndian.PutUint16(attribute[2:], attributeInfo)
	return data
}

func TestAnOldKernelsShortInfoIsNotZeroBytes(t *testing.T) {
	var counted []bool
	_, err := parseMessages(append(diagMessage(104), diagMessage(232)...), func(s *socket) { counted = append(counted, s.counted) })
	if err != nil || !slices.Equal(counted, []bool{false, true}) {
		t.Errorf("got %v, %v", counted, err)
	}
}

func FuzzSockDiag(f *testing.F) {
	f.Add(diagMessage(232))
	f.Fuzz(func(t *testing.T, data []byte) {
		sockets := 0
		_, _ = parseMessages(data, func(*socket) { sockets++ })
		if sockets*messageSize > len(data) {
			t.Errorf("%d sockets in %d bytes", sockets, len(data))
		}
	})
}
