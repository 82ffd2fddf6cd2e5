package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	siteScript = "lab/site/lab.sh"
	aliceID    = 1000
	// usualFlags are those of slurm.conf, unless a test sets others.
	usualFlags = "PrologFlags=Alloc,Contain"
)

var siteNodes = []string{"node1", "node2"}

// siteLab is the two guests of one Debian suite.
type siteLab struct {
	suite
	// shared is the guests' /shared.
	shared string
}

// bootSite gives the guests this build of ibwrap. Guests that were already up are
// used and left up, which spares a boot to whoever works on one test.
func bootSite(t *testing.T, s suite) *siteLab {
	if execute(nil, siteScript, s.name, "is-up") != nil {
		down := func() { _ = execute(nil, siteScript, s.name, "down") }
		atExit(down)
		t.Cleanup(down)
		must(t, execute(nil, siteScript, s.name, "up"))
	}
	must(t, execute(nil, siteScript, s.name, "install", ibwrap))
	shared, err := exec.Command(siteScript, s.name, "shared").Output()
	must(t, err)
	return &siteLab{suite: s, shared: strings.TrimSpace(string(shared))}
}

// siteLogin is one test's use of a site, in a new directory of alice's.
type siteLogin struct {
	*siteLab
	t *testing.T
	// dir is that directory on this machine.
	dir string
}

func (s *siteLab) login(t *testing.T) *siteLogin {
	dir, err := os.MkdirTemp(s.shared+"/home/alice", "test")
	must(t, err)
	must(t, errors.Join(os.Chown(dir, aliceID, aliceID), os.Chmod(dir, 0o755)))
	l := &siteLogin{siteLab: s, t: t, dir: dir}
	t.Cleanup(l.clearAfterFailure)
	return l
}

// clearAfterFailure shows the nodes' logs, and cancels what the test left running.
func (l *siteLogin) clearAfterFailure() {
	if !l.t.Failed() {
		return
	}
	for _, node := range siteNodes {
		l.t.Log(node, l.as("root", node, "journalctl -t ibwrap -n 4 -o cat; tail -n 6 /var/log/slurm/slurmd.log").stdout)
	}
	l.as("root", "node1", "scancel --user alice")
}

// as runs a script in the test's directory.
func (l *siteLogin) as(user, node, script string) *result {
	l.t.Helper()
	prelude := "cd /shared/home/alice/" + filepath.Base(l.dir) +
		"\nexport PATH=$PATH:/opt/slurm/bin IBWRAP_AGENT_TIMEOUT=2m IBWRAP_JSON=$PWD/" + recordFile + "\n"
	r := &result{t: l.t, dir: l.dir}
	var stdout, stderr strings.Builder
	cmd := exec.Command(siteScript, l.name, "as", user, node, prelude+script)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	// Whether it failed shows in its status.
	_ = cmd.Run()
	r.stdout = stdout.String()
	r.stderr = stderr.String()
	r.status = cmd.ProcessState.ExitCode()
	return r
}

// run runs a script as alice on node1.
func (l *siteLogin) run(script string) *result {
	l.t.Helper()
	return l.as("alice", "node1", script)
}

// root runs a script as root on a node, and checks that it succeeds.
func (l *siteLogin) root(node, script string) *result {
	l.t.Helper()
	return l.as("root", node, "set -e\n"+script).exits(0)
}

// change runs a script as root on both nodes now, and another when the test ends.
func (l *siteLogin) change(do, undo string) {
	l.t.Helper()
	for _, node := range siteNodes {
		l.root(node, do)
		l.t.Cleanup(func() { l.root(node, undo) })
	}
}

// configure gives slurm.conf these lines in the place of usualFlags, until the test ends.
func (l *siteLogin) configure(lines ...string) {
	l.t.Helper()
	l.t.Cleanup(func() {
		l.as("root", "node1", "scancel --user alice")
		must(l.t, execute(nil, siteScript, l.name, "configure", usualFlags))
	})
	must(l.t, execute(nil, append([]string{siteScript, l.name, "configure"}, lines...)...))
}

// submit queues a batch job with one task on each node, and returns its id.
func (l *siteLogin) submit(options, script string) string {
	l.t.Helper()
	r := l.run("sbatch --parsable -N2 --ntasks-per-node=1 -t 5 -o job.out " + options + " <<'END'\n#!/bin/bash\n" + script + "\nEND")
	return strings.TrimSpace(r.exits(0).stdout)
}

// await waits for the job to make a file, and fails if it ends without.
func (l *siteLogin) await(name string) {
	l.t.Helper()
	l.run(`until [ -e ` + name + ` ]; do [ "$(squeue -h)" ] || { cat job.out; exit 1; }; sleep 0.5; done`).exits(0)
}

// settle waits for every job and epilog to end, and checks that no node drained.
func (l *siteLogin) settle() {
	l.t.Helper()
	l.run(`while [ "$(squeue -h)" ]; do sleep 0.5; done; sinfo -hN -o %t`).prints("idle\nidle\n")
}

// finish returns the batch job's output once it has ended.
func (l *siteLogin) finish() *result {
	l.t.Helper()
	l.settle()
	return &result{t: l.t, dir: l.dir, stdout: read(l.t, l.dir+"/job.out")}
}

// report is the hooks' report of a job.
func (l *siteLogin) report(id string) *result {
	l.t.Helper()
	return l.root("node1", "rm -f "+recordFile+"; ibwrap slurm report --verbose --json "+recordFile+" "+id)
}

// syslog returns what a node's hooks have logged of a job.
func (l *siteLogin) syslog(node, id string) *result {
	l.t.Helper()
	return l.root(node, "journalctl --sync; journalctl -t ibwrap -o cat | grep -w job="+id)
}
