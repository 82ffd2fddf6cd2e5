package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// guests is a running lab/softroce/lab.sh.
type guests struct {
	control  string
	commands int
}

func bootGuests(t *testing.T) *guests {
	needLabs(t)
	dir := filepath.Join(scratch, "softroce")
	must(t, installPrograms(dir+"/bin"))
	cmd := exec.Command("lab/softroce/lab.sh", dir)
	power, err := cmd.StdinPipe()
	must(t, err)
	var log transcript
	cmd.Stdout, cmd.Stderr = &log, &log
	must(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	t.Cleanup(func() {
		if err := errors.Join(power.Close(), <-ended); err != nil || t.Failed() {
			console, _ := os.ReadFile(dir + "/console1")
			t.Errorf("the lab: %v\n%s\n%s", err, &log, console)
		}
	})
	eventually(t, "the guests", func() bool { return exists(dir+"/ctl/up") || len(ended) > 0 })
	if len(ended) > 0 {
		t.FailNow()
	}
	must(t, os.Chmod(dir+"/ctl", 0o777))
	return &guests{control: dir + "/ctl"}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// run runs a script on node1 as an ordinary user.
func (g *guests) run(t *testing.T, script string) *result {
	t.Helper()
	g.commands++
	name := fmt.Sprint(g.control, "/", g.commands)
	must(t, os.RemoveAll(g.control+"/"+recordFile))
	// Without the first, UCX hangs on Soft-RoCE.
	write(t, name+".new", "export UCX_UD_VERBS_ETH_DGID_CHECK=n UCX_WARN_UNUSED_ENV_VARS=n IBWRAP_AGENT_TIMEOUT=2m IBWRAP_JSON=/tmp/record.json\n"+
		"rm -f $IBWRAP_JSON; ("+script+"); status=$?; [ ! -e $IBWRAP_JSON ] || cat $IBWRAP_JSON >/ctl/"+recordFile+"; exit $status", 0o644)
	must(t, os.Rename(name+".new", name+".cmd"))
	eventually(t, script, func() bool { return exists(name + ".rc") })
	status, err := strconv.Atoi(strings.TrimSpace(read(t, name+".rc")))
	must(t, err)
	return &result{t: t, dir: g.control, stdout: read(t, name+".out"), stderr: read(t, name+".err"), status: status}
}

func (g *guests) asRoot(t *testing.T, script string) {
	t.Helper()
	if script != "" {
		g.run(t, "ssh root@node2 '"+script+"'").exits(0)
	}
}

const (
	guestOpenMPI = "mpirun.openmpi -H node1,node2 -x UCX_UD_VERBS_ETH_DGID_CHECK -x UCX_WARN_UNUSED_ENV_VARS"
	guestMPICH   = "mpiexec.mpich -hosts node1,node2 -n 2"
	// anyAdapter lets Open MPI choose UCX by itself, as it does on Mellanox adapters.
	anyAdapter = " --mca pml ucx,ob1 --mca pml_ucx_tls any --mca pml_ucx_devices any"
)

func guestJob(flags, launcher string) string {
	if strings.Contains(launcher, "mpich") {
		return "ibwrap " + flags + " " + launcher + " ring.mpich 4"
	}
	return "ibwrap " + flags + " " + launcher + " ring 4"
}

func TestSoftRoCE(t *testing.T) {
	g := bootGuests(t)
	t.Run("verbs, with clocks that differ", func(t *testing.T) {
		g.asRoot(t, "date -s 2031-01-01")
		r := g.run(t, guestJob("--require verbs", guestOpenMPI+" --mca pml ucx")+" 2500").exits(0).says("over verbs on Soft-RoCE", "UCX loaded").record()
		if r.is("verbs", 2, 2); len(r.Findings) > 0 || r.Basis != "job" || r.Seconds > 600 || *r.Bytes.Verbs < 8<<20 || *r.Bytes.Verbs > 10<<20 {
			r.failf("want 8 MiB and no advice, got %g bytes in %g s", *r.Bytes.Verbs, r.Seconds)
		}
	})
	t.Run("strict leaves healthy runs healthy", func(t *testing.T) {
		for _, launcher := range []string{guestMPICH, guestOpenMPI + " --mca pml ucx"} {
			g.run(t, guestJob("--strict --require verbs", launcher)).exits(0).says("--strict sets")
		}
	})
	t.Run("doctor", func(t *testing.T) {
		g.run(t, guestJob("doctor", guestMPICH)).exits(0).says("READY", "rxe0:1", "eth1")
	})
	t.Run("TCP asked for and overruled", func(t *testing.T) {
		g.run(t, guestJob("", guestOpenMPI+" --mca pml ucx --mca btl tcp,self")).exits(0).record().is("verbs", 2, 2).finds("setting-ignored")
	})
	t.Run("memlock", func(t *testing.T) {
		limited := func(before string) string { return guestMPICH + ` sh -c 'ulimit -Sl 64; ` + before + ` "$@"' sh` }
		// The job hangs, so it is ended as a time limit would.
		r := g.run(t, guestJob("", limited("exec timeout -k 1 12"))).record()
		if r.status == 0 || r.Verdict == "verbs" || len(r.Findings) == 0 || r.Findings[0].ID != "memlock-low" {
			r.failf("want memlock-low first")
		}
		g.run(t, guestJob("--require verbs", limited(quoted(r.Findings[0].Fix)[0]+"; exec"))).exits(0)
	})
	t.Run("the job's own sockets on this kernel", func(t *testing.T) {
		// The pauses keep the sockets open across polls, which are slow under emulation.
		g.run(t, guestJob("", guestOpenMPI+anyAdapter+" -x UCX_TLS=tcp")+" 3000").exits(0).says("`-x UCX_TLS=tcp` on the command line").
			record().is("ethernet", 2, 2).attributed(8)
	})
	for _, fault := range guestFaults {
		t.Run(fault.name, func(t *testing.T) { fault.check(t, g) })
	}
}

type guestFault struct {
	name, variables, launcher string
	// breaks and mends run as root on node2.
	breaks, mends   string
	cause, evidence string
}

var guestFaults = []guestFault{
	{name: "Debian's defaults", launcher: guestOpenMPI, cause: "disabled-by-setting", evidence: "`pml = ^ucx` in /etc/openmpi/openmpi-mca-params.conf:"},
	{name: "UCX_TLS under MPICH", variables: "UCX_TLS=tcp", launcher: guestMPICH, cause: "disabled-by-setting", evidence: "`UCX_TLS=tcp` in the environment"},
	{
		name: "UCX_NET_DEVICES", launcher: guestMPICH + " -genv UCX_NET_DEVICES eth1",
		cause: "disabled-by-setting", evidence: "`-genv UCX_NET_DEVICES eth1` on the command line",
	},
	{
		name: "uverbs0 mode 600", launcher: guestMPICH, breaks: "chmod 600 /dev/infiniband/uverbs0", mends: "chmod 666 /dev/infiniband/uverbs0",
		cause: "device-not-accessible", evidence: "mode 0600",
	},
	{
		name: "provider hidden", launcher: guestMPICH,
		breaks: "mount -t tmpfs none /usr/lib/*/libibverbs", mends: "umount /usr/lib/*/libibverbs",
		cause: "verbs-library-missing", evidence: "librxe",
	},
	{
		name: "no device on one node", launcher: guestMPICH,
		breaks: "rdma link delete rxe0", mends: "rdma link add rxe0 type rxe netdev eth1; chmod 666 /dev/infiniband/*",
		cause: "no-rdma-device", evidence: "no RDMA device",
	},
}

func (f *guestFault) check(t *testing.T, g *guests) {
	g.asRoot(t, f.breaks)
	defer g.asRoot(t, f.mends)
	r := g.run(t, f.variables+" "+guestJob("--require verbs", f.launcher)).exits(90).record().is("ethernet", 2, 2).moved(8, 0.1)
	first := r.Findings[0]
	if first.ID != f.cause || !strings.Contains(first.Message, f.evidence) || f.breaks != "" && fmt.Sprint(first.Nodes) != "[node2]" {
		r.failf("want %s with %q first", f.cause, f.evidence)
	}
	if strict := g.run(t, f.variables+" "+guestJob("--strict", f.launcher)); strict.status == 0 && strict.record().Verdict != "verbs" {
		strict.failf("--strict let the fallback pass")
	}

	launcher := f.launcher
	switch commands := quoted(first.Fix); {
	case strings.HasPrefix(first.Fix, "add "):
		launcher += " " + commands[0]
	case strings.HasPrefix(first.Fix, "replace "):
		launcher = strings.Replace(launcher, commands[0], commands[1], 1)
	case f.cause == "device-not-accessible":
		g.asRoot(t, commands[0])
	default:
		// The rest are the administrator's, and are told in words.
		return
	}
	g.run(t, f.variables+" "+guestJob("--require verbs", launcher)).exits(0)
}

// quoted returns the parts of a text that are in backquotes.
func quoted(text string) (parts []string) {
	for i, part := range strings.Split(text, "`") {
		if i%2 == 1 {
			parts = append(parts, part)
		}
	}
	return parts
}
