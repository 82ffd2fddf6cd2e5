package watch

import (
	"os"
	"strconv"
	"time"

	"ibwrap/internal/ranks"
	"ibwrap/internal/reason"
	"ibwrap/internal/squeue"
	"ibwrap/launcher"
)

const (
	// launcherInterval is shorter than any launch that moves data.
	launcherInterval = 100 * time.Millisecond
	// scriptInterval is for a script, whose launchers' nodes may still need agents.
	scriptInterval = 25 * time.Millisecond
)

// foundLauncher is one of the job's launchers.
type foundLauncher struct {
	pid  int
	argv []string
	plan *launcher.Plan
	// ports are those that it has listened on.
	ports []uint16
	// began is when it was first seen, and ended when it was first missed.
	began, ended time.Time
	// unready are its hosts whose agents had not started before it.
	unready []string
	// searching means that it is an srun whose allocation is yet to be found.
	searching bool
	// matched means that its ranks were seen.
	matched bool
}

func (l *foundLauncher) isSearching() bool { return l.searching && l.ended.IsZero() }

// allocation is what an srun has been given by Slurm.
type allocation struct {
	srun *foundLauncher
	jobs []squeue.Job
}

// launcherTable holds the launchers among the job's processes.
type launcherTable struct {
	// watch is nil until the job has started.
	watch *ranks.LauncherWatch
	// given is the job's own command, if that is a launcher and has yet to be seen.
	given *foundLauncher
	// found are those that run, and those whose launch has not been judged.
	found []*foundLauncher
	// first is the earliest of all.
	first     *foundLauncher
	isScript  bool
	allocated chan allocation
}

func (t *launcherTable) add(l *foundLauncher) {
	t.found = append(t.found, l)
	if t.first == nil {
		t.first = l
	}
}

// JobStarted tells the observation that the job's command runs, and returns how
// often FindLaunchers is to be called.
func (o *Observation) JobStarted(pid int, argv []string, plan *launcher.Plan) (interval time.Duration) {
	o.selector.LauncherPID = strconv.Itoa(pid)
	o.fleet.Announce(pid)
	t := &o.launchers
	t.watch = ranks.WatchLaunchers(ranks.Kernel(), pid)
	if plan.Family == launcher.Other {
		t.isScript = true
		return scriptInterval
	}
	t.given = &foundLauncher{pid: pid, argv: argv, plan: plan, began: time.Now()}
	t.add(t.given)
	if o.hosts.startedBeside {
		o.coverLauncher(t.given)
	}
	return launcherInterval
}

// AllocationEntered tells the agents in srun's new allocation of the job.
func (o *Observation) AllocationEntered(pid int) {
	o.fleet.Announce(pid)
	o.launchers.watch.Hurry()
}

// Follow takes a running process for the job, and brings the nodes of the launchers
// among it and its descendants under observation. It returns how many those are.
func (o *Observation) Follow(pid int) (launchers int) {
	o.launchers.watch = ranks.WatchLaunchers(ranks.Kernel(), pid)
	o.launchers.isScript = true
	o.FindLaunchers()
	return len(o.launchers.found)
}

// FindLaunchers looks for launchers among the job's processes on this node, and sends
// agents to their nodes. It is cheap, and does not wait for the agents.
func (o *Observation) FindLaunchers() {
	t := &o.launchers
	if t.watch == nil {
		return
	}
	for _, command := range t.watch.Poll() {
		if t.given != nil {
			// Behind a prefix such as time, it is a child of the job's command.
			t.given.pid = command.PID
			t.given = nil
			continue
		}
		l := o.addLauncher(command)
		if l != nil && o.mayFollowUser() {
			o.coverLauncher(l)
		}
	}
	select {
	case found := <-t.allocated:
		found.srun.searching = false
		found.srun.plan.Enter(squeue.Variables(found.jobs))
		found.srun.unready = o.cover(found.srun.plan)
	default:
	}
	for _, l := range t.found {
		if !l.ended.IsZero() || !t.isScript {
			continue
		}
		if ranks.IsRunning(l.pid) {
			l.ports = t.watch.PortsOf(l.pid)
		} else {
			l.ended = time.Now()
		}
	}
	if o.mayFollowUser() {
		o.coverCallers()
	}
}

// mayFollowUser is false for root, who goes to no host that another user has chosen.
func (o *Observation) mayFollowUser() bool { return o.owner.UID == 0 }

// addLauncher returns nil for a command that launches nothing, such as mpirun --version.
func (o *Observation) addLauncher(command ranks.Command) *foundLauncher {
	l := &foundLauncher{pid: command.PID, argv: command.Argv, began: time.Now()}
	running := launcher.Running{
		Argv: command.Argv,
		// The agents that this launcher may be asked to start are no part of the job.
		Env:       command.Env.Without(ranks.Marker + "="),
		Dir:       command.Dir,
		Untrusted: !o.mayFollowUser(),
	}
	if err := o.owner.Read(func() { l.plan = running.Plan() }); err != nil || len(l.plan.Programs) == 0 {
		return nil
	}
	if l.plan.Family == launcher.MpirunRsh {
		o.selector.LauncherPID = strconv.Itoa(l.pid)
	}
	o.launchers.add(l)
	return l
}

// AdoptLaunchers takes in the launchers that the agents found on the job's nodes. Their
// command lines say where the ranks' settings were made.
func (o *Observation) AdoptLaunchers() {
	for _, command := range o.fleet.LauncherCommands() {
		o.addLauncher(command)
	}
}

func (o *Observation) coverLauncher(l *foundLauncher) {
	if !o.options.AwaitsAllocation(l.plan) {
		l.unready = o.cover(l.plan)
		return
	}
	l.searching = true
	if o.launchers.isScript {
		o.hosts.discovery = reason.FromAllocation
	}
	pid := l.pid
	o.working.Go(func() { o.searchAllocation(l, pid) })
}

// searchAllocation asks Slurm, less and less often, which nodes an srun has been given.
func (o *Observation) searchAllocation(srun *foundLauncher, pid int) {
	const shortest, longest = 100 * time.Millisecond, 10 * time.Second
	began := time.Now()
	for ranks.IsRunning(pid) {
		if jobs := squeue.OfSrun(o.background, pid, os.Getuid()); len(jobs) > 0 {
			select {
			case o.launchers.allocated <- allocation{srun, jobs}:
			case <-o.background.Done():
			}
			return
		}
		select {
		case <-time.After(min(max(shortest, time.Since(began)/4), longest)):
		case <-o.background.Done():
			return
		}
	}
}

// Launcher returns the command line and plan of the job's first launcher, or nil if none was seen.
func (o *Observation) Launcher() ([]string, *launcher.Plan) {
	if first := o.launchers.first; first != nil {
		return first.argv, first.plan
	}
	return nil, nil
}
