package report

import (
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"ibwrap/internal/node/faketree"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

// replay samples a tree rebuilt from "path:line" and "link -> target" lines.
func replay(t *testing.T, capture string) *sampler.Snapshot {
	data, err := os.ReadFile(capture)
	if err != nil {
		t.Fatal(err)
	}
	tree := faketree.New(t).Use()
	files := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if link, _, isLink := strings.Cut(line, " -> "); isLink {
			tree.Link(link, "sys/devices"+link)
		} else {
			path, text, _ := strings.Cut(line, ":")
			files[path] += text
		}
	}
	for path, text := range files {
		tree.Write("", path+"="+text)
	}
	s := new(sampler.Node).Snapshot()
	s.Time = epoch.Add(time.Duration(s.UptimeSeconds) * time.Second)
	return s
}

// The captures are of real 64 MiB jobs on two Soft-RoCE guests, under Linux 6.1.
func TestSoftRoCECaptures(t *testing.T) {
	const payload = 64 << 20
	for name, want := range map[string]struct {
		verdict         verdict.Verdict
		verbs, ethernet float64
	}{
		"verbs-mpich":      {verdict.Verbs, payload, 0},
		"verbs-ompi-ucx":   {verdict.Verbs, payload, 0},
		"tcp-ompi-default": {verdict.Ethernet, 0, payload},
		"tcp-ompi-eth1":    {verdict.Ethernet, 0, payload},
		"noperm-mpich":     {verdict.Ethernet, 0, payload},
		"mixed-bulk":       {verdict.Mixed, payload, payload},
		"siw-ompi-ofi":     {verdict.Unknown, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var nodes []Node
			for _, node := range []string{"node1", "node2"} {
				path := filepath.Join("testdata/softroce", name, node)
				nodes = append(nodes, Node{Before: replay(t, path+".before.txt"), After: replay(t, path+".after.txt")})
			}
			r := judge(nodes...)
			// Apportioning a mixture by packets is only an estimate.
			near := func(got sampler.Bytes, want float64) bool { return math.Abs(float64(got)-want) < 0.25*payload }
			if r.Verdict != want.verdict || !near(r.AtLeast.Verbs, want.verbs) || !near(r.AtLeast.Ethernet, want.ethernet) {
				t.Errorf("want %+v, got:\n%s", want, text(t, r, Style{Verbose: true}))
			}
		})
	}
}

// stampedeNode sums one node's intervals.
func stampedeNode(column map[string]uint64, withLNet bool) Node {
	snapshot := func(value func(string) uint64) *sampler.Snapshot {
		flow := func(name string) sampler.Flow {
			return sampler.Flow{
				Bytes:   sampler.Known(sampler.Bytes(value(name))),
				Packets: sampler.Known(sampler.Packets(value(name + "p"))),
			}
		}
		counters := func(name string) sampler.Counters {
			return sampler.Counters{Sent: flow(name + "_tx"), Received: flow(name + "_rx")}
		}
		gigabit := sampler.Known[sampler.BitRate](1e9)
		lustre := sampler.Storage{Kind: "Lustre", RDMA: true}
		if withLNet {
			lustre.Counters = counters("ln")
		}
		return &sampler.Snapshot{
			Time: epoch.Add(time.Duration(value("secs")) * time.Second), Storage: []sampler.Storage{lustre},
			Ports: []sampler.Port{{
				Device: "mlx4_0", Number: 1, Overlap: sampler.OverlapIPoIB, Interfaces: []string{"ib0"},
				Rate: sampler.Known[sampler.BitRate](56e9), Counters: counters("port"),
			}},
			Interfaces: []sampler.Interface{
				{Name: "ib0", Kind: sampler.KindIPoIB, Counters: counters("ib0")},
				{Name: "eth0", Kind: sampler.KindEthernet, Rate: gigabit, Counters: counters("eth")},
			},
		}
	}
	return Node{
		Before: snapshot(func(string) uint64 { return 0 }),
		After:  snapshot(func(name string) uint64 { return column[name] }),
	}
}

func TestStampedeRaisesNoFalseAlarm(t *testing.T) {
	file, err := os.Open(faketree.Corpus(t, "stampede/intervals.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	type columns = map[string]uint64
	jobs := map[string]map[string]columns{}
	for _, row := range rows[1:] {
		host := row[0]
		job := row[3]
		if jobs[job] == nil {
			jobs[job] = map[string]columns{}
		}
		if jobs[job][host] == nil {
			jobs[job][host] = columns{}
		}
		for i, name := range rows[0] {
			value, _ := strconv.ParseUint(row[i], 10, 64)
			jobs[job][host][name] += value
		}
	}
	// The rest were idle, or only read Lustre.
	verbsJobs := []string{"1835740", "1836016", "1836850", "1836651", "1834568"}
	checked := 0
	for id, hosts := range jobs {
		for _, withLNet := range []bool{false, true} {
			var nodes []Node
			for _, sums := range hosts {
				nodes = append(nodes, stampedeNode(sums, withLNet))
			}
			if len(nodes) < 2 {
				continue
			}
			checked++
			r := judge(nodes...)
			if r.Fallback || (r.Verdict == verdict.Verbs) != slices.Contains(verbsJobs, id) {
				t.Errorf("job %s, LNet readable %t:\n%s", id, withLNet, text(t, r, Style{Verbose: true}))
			}
		}
	}
	if checked < 2*len(verbsJobs) {
		t.Errorf("only %d jobs were checked", checked)
	}
}
