package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
)

// These allow for emulation on a busy machine. The first boot also downloads a kernel.
const (
	bootPatience   = 10 * time.Minute
	scriptPatience = 4 * time.Minute
)

// guestScript wraps a test's script. UCX hangs on Soft-RoCE unless its check of
// the destination GID is off. The guest's /ctl is the host's control directory.
const guestScript = `export UCX_UD_VERBS_ETH_DGID_CHECK=n UCX_WARN_UNUSED_ENV_VARS=n
export IBWRAP_AGENT_TIMEOUT=2m IBWRAP_JSON=/tmp/record.json
rm -f $IBWRAP_JSON
(
%s
)
status=$?
[ ! -e $IBWRAP_JSON ] || cat $IBWRAP_JSON >/ctl/%s
exit $status`

// guestAdapter is the RDMA adapter that the guests boot with.
type guestAdapter string

const (
	softRoCEAdapter guestAdapter = "rxe"
	// These are one software InfiniBand adapter, under the names of different drivers.
	mlx4Adapter    guestAdapter = "mlx4"
	mlx5Adapter    guestAdapter = "mlx5"
	unknownAdapter guestAdapter = "softib"
)

// softIBVariable names the module of the software InfiniBand adapter.
const softIBVariable = "IBWRAP_SOFTIB"

// guestLab is a running lab/guests/lab.sh.
type guestLab struct {
	adapter guestAdapter
	dir     string
	control string
	// commands counts the scripts so far, which gives each a file name.
	commands int
	// busy means that a script has not ended. The guests run one at a time, so after a hang they are of no use.
	busy     bool
	powerOff func()
}

// runningGuests is the one pair that is up. Only serial tests touch it.
var runningGuests *guestLab

func bootGuests(adapter guestAdapter) (*guestLab, error) {
	dir, err := os.MkdirTemp(scratch, "guests-")
	if err != nil {
		return nil, err
	}
	if err := installPrograms(dir + "/bin"); err != nil {
		return nil, err
	}
	var log transcript
	cmd := exec.Command("lab/guests/lab.sh", dir, string(adapter))
	cmd.Stdout = &log
	cmd.Stderr = &log
	// The guests run until this pipe closes.
	power, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	g := &guestLab{adapter: adapter, dir: dir, control: dir + "/ctl"}
	g.powerOff = func() {
		_ = power.Close()
		<-ended
	}
	atExit(g.powerOff)

	timeout := time.After(bootPatience)
	for !exists(g.control + "/up") {
		select {
		case <-ended:
			return nil, fmt.Errorf("the lab ended with %v:\n%s%s", cmd.ProcessState, &log, g.consoles())
		case <-timeout:
			return nil, fmt.Errorf("the guests did not boot:\n%s%s", &log, g.consoles())
		case <-time.After(pollInterval):
		}
	}
	return g, nil
}

// consoles returns what the guests' kernels and QEMU have printed.
func (g *guestLab) consoles() string {
	paths, _ := filepath.Glob(g.dir + "/console*")
	var all string
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		all += fmt.Sprintf("--- %s\n%s", filepath.Base(path), text)
	}
	return all
}

// guests is a test's use of the two guests, node1 and node2.
type guests struct {
	*guestLab
	t testing.TB
}

// guestsWith returns the guests that tests share, and boots them if they are
// not up with that adapter. The test must not call t.Parallel: there is one pair,
// and emulating it takes two cores. It must also undo what it changes in them.
func guestsWith(t testing.TB, adapter guestAdapter) *guests {
	t.Helper()
	needLabs(t)
	if adapter != softRoCEAdapter && os.Getenv(softIBVariable) == "" {
		t.Skip(softIBVariable + " does not name the module of the software InfiniBand adapter")
	}
	// The testing package refuses this call in a parallel test.
	t.Setenv("E2E_USES_GUESTS", "1")
	if runningGuests != nil && (runningGuests.adapter != adapter || runningGuests.busy) {
		runningGuests.powerOff()
		runningGuests = nil
	}
	if runningGuests == nil {
		var err error
		runningGuests, err = bootGuests(adapter)
		must(t, err)
	}
	g := &guests{guestLab: runningGuests, t: t}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(g.consoles())
		}
	})
	return g
}

func softRoCE(t testing.TB) *guests {
	t.Helper()
	return guestsWith(t, softRoCEAdapter)
}

func infiniBand(t testing.TB) *guests {
	t.Helper()
	return guestsWith(t, mlx4Adapter)
}

// coveredOnInfiniBand is onlyInTestAll for a test on Soft-RoCE whose behaviour
// `make test` covers on InfiniBand, where that lab can run.
func coveredOnInfiniBand(t testing.TB) {
	t.Helper()
	if os.Getenv(softIBVariable) != "" {
		onlyInTestAll(t)
	}
}

// run runs a script on node1 as the ordinary user "lab".
func (g *guests) run(script string) *result {
	g.t.Helper()
	if g.busy {
		g.t.Fatal("an earlier script has not ended")
	}
	g.busy = true
	g.commands++
	name := fmt.Sprint(g.control, "/", g.commands)
	must(g.t, os.RemoveAll(g.control+"/"+recordFile))
	// The rename keeps the guest from reading half a script.
	write(g.t, name+".new", fmt.Sprintf(guestScript, script, recordFile), 0o644)
	must(g.t, os.Rename(name+".new", name+".cmd"))
	within(g.t, scriptPatience, script, func() bool { return exists(name + ".rc") })
	g.busy = false
	return &result{
		t:      g.t,
		dir:    g.control,
		stdout: read(g.t, name+".out"),
		stderr: read(g.t, name+".err"),
		status: readNumber(g.t, name+".rc"),
	}
}

// root runs a script as root on a node, and checks that it succeeds.
func (g *guests) root(node, script string) *result {
	g.t.Helper()
	return g.run(shellquote.Join("ssh", "root@"+node, "set -e; "+script)).exits(0)
}

// change runs a script as root now, and another when the test ends.
func (g *guests) change(node, do, undo string) {
	g.t.Helper()
	g.root(node, do)
	g.t.Cleanup(func() { g.root(node, undo) })
}

// changeBoth is change on both nodes. In the scripts, $NODE is 1 or 2.
func (g *guests) changeBoth(do, undo string) {
	g.t.Helper()
	const number = "NODE=${HOSTNAME#node}; "
	g.change("node1", number+do, number+undo)
	g.change("node2", number+do, number+undo)
}
