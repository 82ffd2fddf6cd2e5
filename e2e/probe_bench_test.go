package e2e

import (
	"fmt"
	"os/exec"
	"testing"
	"time"
)

// BenchmarkProbeAgainstNetPIPE has both measure one shaped link, in turns.
func BenchmarkProbeAgainstNetPIPE(b *testing.B) {
	if _, err := exec.LookPath("NPopenmpi"); err != nil {
		b.Skip("needs Debian's netpipe-openmpi")
	}
	const launcher = "mpirun -H n1,n2 --bind-to none" + overIB0
	for _, mbits := range []int{100, 1000, 4000} {
		b.Run(fmt.Sprint(mbits, "Mbit"), func(b *testing.B) {
			l := lab(b)
			l.shape(mbits, mbits)
			var probed, netPIPE []float64
			for range 3 {
				pairs := l.run(probeIPoIB + launcher).exits(0).probe().measures(2).Probe.Pairs
				probed = append(probed, (*pairs[0].Rate+*pairs[1].Rate)/2)

				// NetPIPE streams one way, and works up to messages that take some 40 ms.
				script := fmt.Sprintf("%s NPopenmpi -s -u %d -p 0 -n 4 -o np.out >&2; tail -n 1 np.out", launcher, mbits*6000)
				var bytes, mebibits, seconds float64
				_, err := fmt.Sscan(l.run(script).exits(0).stdout, &bytes, &mebibits, &seconds)
				must(b, err)
				netPIPE = append(netPIPE, bytes/seconds)
			}
			b.ReportMetric(median(probed)*8/1e6, "Mb/s-probe")
			b.ReportMetric(median(netPIPE)*8/1e6, "Mb/s-netpipe")
			b.ReportMetric(median(probed)/median(netPIPE), "x-netpipe")
		})
	}
}

// BenchmarkProbeOfThreeNodes times the whole command, with its compiler and launch.
func BenchmarkProbeOfThreeNodes(b *testing.B) {
	for _, c := range []struct {
		name  string
		mbits []int
	}{
		{"equal", []int{goodMbits, goodMbits, goodMbits}},
		{"one-slow", []int{goodMbits, slowMbits, goodMbits}},
		{"unshaped", nil},
	} {
		b.Run(c.name, func(b *testing.B) {
			l := lab(b)
			l.shape(c.mbits...)
			var seconds []float64
			for range 5 {
				began := time.Now()
				l.run(probeIPoIB + "mpirun -H n1,n2,n3" + overIB0).exits(0)
				seconds = append(seconds, time.Since(began).Seconds())
			}
			b.ReportMetric(median(seconds), "s")
		})
	}
}
