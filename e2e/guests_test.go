package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
)

// bootPatience allows for the first boot on a machine, which downloads a kernel.
const bootPatience = 10 * time.Minute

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

// guestLab is a running lab/softroce/lab.sh.
type guestLab struct {
	dir     string
	control string
	// commands counts the scripts so far, which gives each a file name.
	commands int
}

var sharedGuests = sync.OnceValues(bootGuests)

func bootGuests() (*guestLab, error) {
	dir := filepath.Join(scratch, "softroce")
	if err := installPrograms(dir + "/bin"); err != nil {
		return nil, err
	}
	var log transcript
	cmd := exec.Command("lab/softroce/lab.sh", dir)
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
	atExit(func() {
		_ = power.Close()
		<-ended
	})

	g := &guestLab{dir: dir, control: dir + "/ctl"}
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
	return g, os.Chmod(g.control, 0o777)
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

// guests is a test's use of the two Soft-RoCE guests, node1 and node2.
type guests struct {
	*guestLab
	t testing.TB
}

// softRoCE returns the guests that all tests share, and boots them on first use.
// The test must not call t.Parallel: there is one pair, and emulating it takes
// two cores. It must also undo what it changes in them.
func softRoCE(t testing.TB) *guests {
	t.Helper()
	needLabs(t)
	shared, err := sharedGuests()
	must(t, err)
	// The testing package refuses this call in a parallel test.
	t.Setenv("E2E_USES_GUESTS", "1")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(shared.consoles())
		}
	})
	return &guests{guestLab: shared, t: t}
}

// run runs a script on node1 as the ordinary user "lab".
func (g *guests) run(script string) *result {
	g.t.Helper()
	g.commands++
	name := fmt.Sprint(g.control, "/", g.commands)
	must(g.t, os.RemoveAll(g.control+"/"+recordFile))
	// The rename keeps the guest from reading half a script.
	write(g.t, name+".new", fmt.Sprintf(guestScript, script, recordFile), 0o644)
	must(g.t, os.Rename(name+".new", name+".cmd"))
	eventually(g.t, script, func() bool { return exists(name + ".rc") })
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
