package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"testing"
)

// throttle limits what the nodes send on ib0, in Mb/s.
func (l *login) throttle(rate int, nodes ...string) {
	for _, node := range nodes {
		l.change(node, fmt.Sprintf("tc qdisc add dev ib0 root tbf rate %dmbit burst 32k latency 400ms", rate), "tc qdisc del dev ib0 root")
	}
}

func (r *result) networkShare() float64 {
	var record struct {
		Share *float64 `json:"network_share"`
	}
	if must(r.t, json.Unmarshal([]byte(r.file(recordFile)), &record)); record.Share == nil {
		r.failf("network_share is null")
	}
	return *record.Share
}

const overIPoIB = "ibwrap --profile ipoib mpirun -H n1,n2,n3" + overIB0

// It is not parallel, because other tests' load can make every node seem to wait.
func TestAThrottledNodeHoldsAJobUp(t *testing.T) {
	l := lab(t)
	l.throttle(30, "n2")
	l.run(overIPoIB+"waits ring 60 500000 5").exits(0).says("ibwrap probe").record().is("ipoib", 3, 3).finds("network-bound", "n2")
}

func TestAFallbackSaysWhatItCost(t *testing.T) {
	onlyInTestAll(t)
	t.Parallel()
	l := lab(t)
	l.throttle(100, "n1", "n2")
	l.run("ibwrap mpirun -H n1,n2" + overIB0 + "waits ring 80 500000 20").says("data waited for the network about").never("probe")
}

func TestLateAcknowledgementsAreNoWait(t *testing.T) {
	onlyInTestAll(t)
	t.Parallel()
	for _, job := range []string{"ring 100 20000 35", "push 100 20000 35", "push 30 4000000 100", "lag 100 150000 30"} {
		if r := lab(t).run(overIPoIB + "waits " + job).exits(0).never("waited for the network"); r.networkShare() > 0.2 {
			r.failf("%s: the share is %.2f", job, r.networkShare())
		}
	}
}

// ownWait matches the share that lab/waits.c prints, and the percentage in the last column of LAMMPS's timings.
var ownWait = regexp.MustCompile(`(?m)^(?:waited|Comm .*\|) +([\d.]+)\s*$`)

func BenchmarkNetworkShare(b *testing.B) {
	all := []string{"n1", "n2", "n3"}
	for _, c := range []struct {
		name, job string
		rate      int
		nodes     []string
	}{
		{"lammps-one-slow-node", "lmp -in melt -var steps 250", 30, []string{"n2"}},
		{"lammps", "lmp -in melt -var steps 700", 100, all},
		{"ring-5%", "waits ring 50 200000 280", 100, all},
		{"ring-30%", "waits ring 110 500000 95", 100, all},
		{"ring-55%", "waits ring 180 500000 35", 100, all},
		{"ring-90%", "waits ring 160 1000000 9", 100, all},
		{"all-to-all", "waits pairs 120 500000 40", 100, all},
		{"small-messages", "waits ring 400 2000 35", 100, all},
	} {
		b.Run(c.name, func(b *testing.B) {
			l := lab(b)
			write(b, l.home+"/melt", read(b, "lab/melt.lammps"), 0o644)
			l.throttle(c.rate, c.nodes...)
			r := l.run(overIPoIB + c.job).exits(0)
			own, err := strconv.ParseFloat(ownWait.FindStringSubmatch(r.stdout)[1], 64)
			must(b, err)
			if own > 1 {
				own /= 100
			}
			b.ReportMetric(own, "job's-own")
			b.ReportMetric(r.networkShare(), "estimate")
			b.ReportMetric(math.Abs(r.networkShare()-own), "error")
		})
	}
}
