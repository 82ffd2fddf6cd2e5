package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These benchmarks do their own rounds, taking turns between what they compare.
// Run them with -benchtime 1x.

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// race returns each command's median milliseconds on the first node.
func (l *login) race(before string, rounds int, commands ...string) []float64 {
	script := "unset IBWRAP_JSON\n"
	for i, command := range commands {
		script += fmt.Sprintf("t=${EPOCHREALTIME/.}; { %s; } >/dev/null 2>&1 || exit; echo %d $((${EPOCHREALTIME/.} - t))\n", command, i)
	}
	write(l.t, l.home+"/round", script, 0o644)
	times := make([][]float64, len(commands))
	for range rounds {
		for line := range strings.Lines(l.run(before + " bash round").exits(0).stdout) {
			var i int
			var microseconds float64
			_, err := fmt.Sscan(line, &i, &microseconds)
			must(l.t, err)
			times[i] = append(times[i], microseconds/1000)
		}
	}
	medians := make([]float64, len(commands))
	for i := range medians {
		medians[i] = median(times[i])
	}
	return medians
}

func addedTime(b *testing.B, l *login, before, launch, hosts string, rounds int) {
	pdsh := "pdsh -R ssh -w '" + hosts + "' cat /proc/net/dev"
	times := l.race(before, rounds, launch, "ibwrap "+launch, pdsh+"; "+pdsh)
	b.ReportMetric(times[0], "ms-launch")
	b.ReportMetric(times[1]-times[0], "ms-added")
	b.ReportMetric((times[1]-times[0])/times[0], "x-launch")
	b.ReportMetric((times[1]-times[0])/times[2], "x-pdsh")
}

func BenchmarkAddedTime(b *testing.B) {
	for _, c := range [][3]string{
		{"openmpi", "", "mpirun -H n1,n2,n3 true"},
		{"hydra", "", "mpiexec.mpich -hosts n1,n2,n3 -n 3 true"},
		{"mpirun_rsh", "", "mpirun_rsh -np 3 n1 n2 n3 true"},
		{"srun", "salloc -Q -N3", "srun true"},
	} {
		b.Run(c[0], func(b *testing.B) { addedTime(b, lab(b), c[1], c[2], "n[1-3]", 21) })
	}
}

func BenchmarkLocal(b *testing.B) {
	times := lab(b).race("", 101, "/bin/true", "ibwrap --local /bin/true", "ibwrap --version", "sleep 0.3", "ibwrap --local sleep 0.3")
	b.ReportMetric(times[1]-times[0], "ms-added")
	b.ReportMetric(times[2]-times[0], "ms-go-start")
	b.ReportMetric(times[4]-times[3], "ms-added-to-300ms")
}

// holdSockets is a rank: the first accepts connections, and each other makes 79.
func holdSockets() {
	var held []net.Conn
	if os.Getenv("OMPI_COMM_WORLD_RANK") == "0" {
		listener, err := net.Listen("tcp", "n1:7040")
		for err == nil {
			var connection net.Conn
			connection, err = listener.Accept()
			held = append(held, connection)
		}
	}
	for len(held) < 79 {
		if connection, err := net.Dial("tcp", "n1:7040"); err == nil {
			held = append(held, connection)
		} else {
			time.Sleep(time.Second)
		}
	}
	time.Sleep(time.Hour)
	fmt.Println(len(held))
}

// cpuSeconds sums the scheduler's exact account of a process's threads.
func cpuSeconds(b *testing.B, pid int) (seconds float64) {
	threads, _ := filepath.Glob(fmt.Sprint("/proc/", pid, "/task/*/schedstat"))
	for _, thread := range threads {
		nanoseconds, err := strconv.ParseFloat(strings.Fields(read(b, thread))[0], 64)
		must(b, err)
		seconds += nanoseconds / 1e9
	}
	return seconds
}

func BenchmarkAgent(b *testing.B) {
	const settling, measured = 40 * time.Second, time.Minute
	for _, c := range [][2]string{
		{"4-ranks", "-H n1:1,n2:4 ring 100000 500"},
		{"128-ranks-10000-sockets", "-H n1:1,n2:128 -x " + helperVariable + "=sockets ./helper"},
	} {
		b.Run(c[0], func(b *testing.B) {
			l := lab(b)
			self, _ := os.Executable()
			must(b, execute(nil, "install", self, l.home+"/helper"))
			p := l.start("exec ibwrap mpirun " + c[1])
			time.Sleep(settling)
			agent := l.agent("n2")
			before := cpuSeconds(b, agent)
			time.Sleep(measured)
			b.ReportMetric(100*(cpuSeconds(b, agent)-before)/measured.Seconds(), "%core")
			_, peak, _ := strings.Cut(read(b, fmt.Sprint("/proc/", agent, "/status")), "VmHWM:")
			kibibytes, _ := strconv.ParseFloat(strings.Fields(peak)[0], 64)
			b.ReportMetric(kibibytes/1024, "MiB")
			p.signal(syscall.SIGTERM).wait().says("2 of 2 nodes sampled")
		})
	}
}

func BenchmarkBandwidthBoundJob(b *testing.B) {
	l := lab(b)
	var seconds [2][]float64
	for range 11 {
		for i, wrapper := range []string{"", "ibwrap"} {
			r := l.run(wrapper + " mpirun --bind-to none -H n1,n2" + overIB0 + `bash -c 'TIMEFORMAT=%R; { time ring 6000 >/dev/null; } 2>&1'`).exits(0)
			elapsed, err := strconv.ParseFloat(strings.Fields(r.stdout)[0], 64)
			must(b, err)
			seconds[i] = append(seconds[i], elapsed)
		}
	}
	plain := median(seconds[0])
	b.ReportMetric(plain, "s-unwrapped")
	b.ReportMetric(median(seconds[1])/plain, "x-unwrapped")
	b.ReportMetric(slices.Min(seconds[0])/plain, "x-unwrapped-min")
	b.ReportMetric(slices.Max(seconds[0])/plain, "x-unwrapped-max")
}

// fill copies a real job's entries until the spool has that many two-node jobs.
func (s *site) fill(jobs int) {
	for _, hook := range []string{"prolog", "epilog"} {
		for _, node := range []string{"n1", "n2"} {
			s.hook(hook, "SLURM_JOB_NUM_NODES=2", "SLURMD_NODENAME="+node)
		}
	}
	entries, _ := filepath.Glob(s.spool + "/jobs/0/7/*")
	for _, entry := range entries {
		text := read(s.t, entry)
		for id := 8; id < 7+jobs; id++ {
			write(s.t, fmt.Sprintf("%s/jobs/%d/%d/%s", s.spool, id/1000, id, filepath.Base(entry)),
				strings.Replace(text, `"job":7,"component":7`, fmt.Sprintf(`"job":%d,"component":%[1]d`, id), 1), 0o644)
		}
	}
}

func BenchmarkSpool(b *testing.B) {
	sizes := []int{1, 10_000, 100_000}
	var sites []*site
	for _, jobs := range sizes {
		sites = append(sites, newSite(b, ""))
		sites[len(sites)-1].fill(jobs)
	}
	syscall.Sync()
	var hooks, listings [3][]float64
	var peak float64
	for round := range 5 {
		for i, s := range sites {
			began := time.Now()
			peak, _ = strconv.ParseFloat(strings.TrimSpace(s.run("/usr/bin/time -f %M ibwrap slurm jobs 2>&1 >list").exits(0).stdout), 64)
			listings[i] = append(listings[i], time.Since(began).Seconds())
			s.run("wc -l <list").prints(fmt.Sprintln(1 + sizes[i] + 10*round))
			for job := range 20 {
				hook := exec.Command(ibwrap, "slurm", []string{"prolog", "epilog"}[job%2])
				hook.Env = append(s.env(), fmt.Sprint("SLURM_JOB_ID=", 200_000+10*round+job/2), "SLURMD_NODENAME=n1")
				began = time.Now()
				must(b, hook.Run())
				hooks[i] = append(hooks[i], 1000*time.Since(began).Seconds())
			}
		}
	}
	b.ReportMetric(median(hooks[0]), "ms-hook")
	b.ReportMetric(median(hooks[2])/median(hooks[0]), "x-hook-full-spool")
	b.ReportMetric(median(listings[2]), "s-list-100000")
	b.ReportMetric(median(listings[2])/median(listings[1]), "x-list-10000")
	b.ReportMetric(peak/1024, "MiB-list")
}

// Last, because its idle daemons would disturb the others.
func BenchmarkSixtyFourAgents(b *testing.B) {
	needLabs(b)
	c, err := newCluster("large", 64)
	must(b, err)
	l := c.login(b)
	l.run("seq -f 'n%g slots=1' 64 >hosts; ibwrap mpirun --hostfile hosts true").exits(0).says("64 of 64 nodes sampled")
	addedTime(b, l, "", "mpirun --hostfile hosts true", "n[1-64]", 5)
}
