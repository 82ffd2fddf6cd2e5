package fleet

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"ibwrap/internal/base/hostlist"
	"ibwrap/internal/base/rights"
	"ibwrap/internal/model/reason"
	"ibwrap/internal/node/agent"
	"ibwrap/launcher"
)

const (
	// maxConnecting is how many ssh connections are set up at once.
	maxConnecting = 64
	// manyHosts is where the samples begin to take tens of megabytes.
	manyHosts = 2000
)

// ErrJobEnded is the cause with which to end a Deploy that the job has outrun.
var ErrJobEnded = errors.New("the job has ended")

// Request asks for agents on some hosts.
type Request struct {
	// Plan decides how they are started.
	Plan *launcher.Plan
	// Hosts may be empty, which means this node.
	Hosts  []launcher.Host
	Config agent.Config
	// Transient means that the hosts are an allocation that may end before the job does.
	Transient bool
	// Optional means that the hosts may not be the job's, so that one which cannot be reached is not missed.
	Optional bool
}

// runsHere reports whether this process can be the only agent. It cannot become another user.
func (r Request) runsHere() bool { return onlyThisNode(r.Hosts) && r.Config.Owner == rights.User{} }

// deployment is one call of Deploy. It tries three ways to give a host an agent:
// the plan's own launcher, srun's broadcast of the executable, and ssh.
type deployment struct {
	fleet      *Fleet
	request    Request
	plan       *launcher.Plan
	config     agent.Config
	executable string
	// waiting are the hosts that have no agent yet.
	waiting []launcher.Host
	// refused are the hosts whose names are not safe to hand to another program.
	refused []launcher.Host
	// absent holds, for each waiting host without this ibwrap, the version in its place.
	absent map[string]string
}

func (f *Fleet) newDeployment(request Request) *deployment {
	d := &deployment{fleet: f, request: request, plan: request.Plan, config: request.Config, absent: map[string]string{}}
	hosts := request.Hosts
	if len(hosts) == 0 {
		hosts = []launcher.Host{{Name: "localhost"}}
	}
	d.executable, _ = os.Executable()
	d.config.Interval = max(agent.BaseInterval, time.Duration(len(hosts))*timePerNode)
	for _, host := range hosts {
		if hostlist.Safe(host.Name) && (host.User == "" || hostlist.Safe(host.User)) {
			d.waiting = append(d.waiting, host)
		} else {
			d.refused = append(d.refused, host)
		}
	}
	return d
}

// Deploy starts an agent on each host, in the way that suits the plan, and
// returns when all have sent their baseline, the time is up or ctx ends. It may
// be called again for more hosts, even meanwhile.
func (f *Fleet) Deploy(ctx context.Context, request Request) {
	f.update(func() { f.nodes.deployments++ })
	defer f.update(func() { f.nodes.deployments-- })
	if len(request.Hosts) > manyHosts {
		// By default Go lets the heap grow to twice what the nodes' samples take.
		debug.SetGCPercent(60)
	}
	d := f.newDeployment(request)
	if request.runsHere() {
		d.runHere(ctx)
	} else {
		d.run(ctx)
	}
}

// Commands returns what Deploy would run first; none means this process alone.
func (f *Fleet) Commands(request Request) [][]string {
	if request.runsHere() {
		return nil
	}
	d := f.newDeployment(request)
	launches := d.launches()
	if len(launches) == 0 {
		for _, host := range d.waiting {
			launches = append(launches, overSSH(host, d.startCommand(stopByClosingStdin)))
		}
	}
	commands := make([][]string, len(launches))
	for i, launch := range launches {
		commands[i] = launch.Argv
	}
	return commands
}

func (d *deployment) runHere(ctx context.Context) {
	name, _ := os.Hostname()
	g := d.fleet.startGroup(&group{hosts: []string{name}, inProcess: true}, func(listener Listener) Connection {
		return d.fleet.transport.StartHere(d.config, listener)
	})
	ctx, cancel := context.WithTimeout(ctx, d.fleet.startTimeout)
	defer cancel()
	if !d.awaitBaseline(ctx, g) {
		d.giveUp(name, unanswered(ctx, reason.Missing{Code: reason.CountersBlocked}))
	}
}

func (d *deployment) run(ctx context.Context) {
	for _, host := range d.refused {
		d.giveUp(host.Name, reason.Missing{Code: reason.NotAHostName})
	}
	timeout := d.fleet.startTimeout + 5*time.Duration(len(d.waiting))*timePerNode
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	// One unreachable node stalls a whole launch, so part of the time is kept
	// for reaching the others one by one.
	together, cancelTogether := context.WithTimeout(ctx, timeout*2/3)
	defer cancelTogether()
	if launches := d.launches(); len(launches) > 0 {
		d.startTogether(together, launches)
		d.startTogether(together, d.broadcasts())
	}

	var connecting errgroup.Group
	connecting.SetLimit(maxConnecting)
	for _, host := range d.waiting {
		connecting.Go(func() error {
			defer RecoverInBackground()
			d.startOverSSH(ctx, host)
			return nil
		})
	}
	_ = connecting.Wait()

	// Where ssh failed too, a stalled launcher's agent is better than none.
	d.fleet.update(func() {
		nodes := &d.fleet.nodes
		served := nodes.namesOf(func(g *group) bool { return g.stalled })
		nodes.missing = slices.DeleteFunc(nodes.missing, func(m Missing) bool { return served.has(m.Host) })
	})
}

// giveUp records a host that could not be given an agent.
func (d *deployment) giveUp(host string, why reason.Missing) {
	if d.request.Optional {
		return
	}
	d.fleet.update(func() { d.fleet.nodes.missing = append(d.fleet.nodes.missing, Missing{host, why}) })
}

// unanswered returns why, unless the wait was cut short by the job's end.
func unanswered(ctx context.Context, why reason.Missing) reason.Missing {
	if errors.Is(context.Cause(ctx), ErrJobEnded) {
		return reason.Missing{Code: reason.JobEndedFirst}
	}
	return why
}

// launches returns the launches that cover the waiting hosts, or none if only ssh will.
func (d *deployment) launches() []launcher.AgentCommand {
	launches := d.plan.OnEachNode(d.waiting, d.startCommand(stopByClosingStdin))
	if len(launches) > 0 && !launches[0].Stdin {
		return d.plan.OnEachNode(d.waiting, d.startCommand(stopBySignal))
	}
	return launches
}

// broadcasts returns the steps that ship this ibwrap to the Slurm nodes that lack it.
func (d *deployment) broadcasts() []launcher.AgentCommand {
	path := filepath.Join(os.TempDir(), "ibwrap-"+d.config.Selector.Token)
	command := append([]string{d.executable}, d.shippedArgs()...)
	var launches []launcher.AgentCommand
	for _, allocation := range d.plan.Allocations {
		allocation.Nodes = slices.DeleteFunc(slices.Clone(allocation.Nodes), func(name string) bool {
			_, lacksIt := d.absent[name]
			return !lacksIt
		})
		if launch, ok := d.plan.Step(allocation, path, command); ok {
			launches = append(launches, launch)
		}
	}
	return launches
}

func (d *deployment) start(launch launcher.AgentCommand) *group {
	g := &group{hosts: launch.Hosts, transient: d.request.Transient}
	if !launch.Stdin {
		g.stopMethod = stopBySignal
	}
	return d.fleet.startGroup(g, func(listener Listener) Connection { return d.fleet.transport.Start(launch, listener) })
}

// startTogether runs launches that each serve many hosts. It takes the hosts
// that got an agent out of waiting, and notes those that lack this ibwrap.
func (d *deployment) startTogether(ctx context.Context, launches []launcher.AgentCommand) {
	var groups []*group
	for _, launch := range launches {
		if len(launch.Hosts) > 0 {
			groups = append(groups, d.start(launch))
		}
	}
	d.fleet.await(ctx, func() bool {
		return !slices.ContainsFunc(groups, func(g *group) bool { return !g.answered() })
	})

	d.fleet.mu.Lock()
	defer d.fleet.mu.Unlock()
	inWholeLaunch := map[string]bool{}
	foundByShortName := map[string]string{}
	for _, g := range groups {
		g.stalled = g.stopMethod == stopBySignal && !g.answered()
		for _, name := range g.hosts {
			inWholeLaunch[name] = g.coversAllHosts()
		}
		for name, found := range g.absent {
			foundByShortName[hostlist.Short(name)] = found
		}
		if g.heard == 0 {
			g.kill(syscall.SIGTERM)
		}
	}
	served := d.fleet.nodes.namesOf(func(g *group) bool { return !g.ended && !g.stalled })
	d.waiting = slices.DeleteFunc(d.waiting, func(host launcher.Host) bool {
		return inWholeLaunch[host.Name] || served.has(host.Name)
	})
	for _, host := range d.waiting {
		if found, lacksIt := foundByShortName[hostlist.Short(host.Name)]; lacksIt {
			d.absent[host.Name] = found
		}
	}
}

// startOverSSH starts one host's agent, and ships the executable if it must.
func (d *deployment) startOverSSH(ctx context.Context, host launcher.Host) {
	found, lacksIt := d.absent[host.Name]
	var g *group
	if !lacksIt && ctx.Err() == nil {
		g = d.start(overSSH(host, d.startCommand(stopByClosingStdin)))
		if d.awaitBaseline(ctx, g) {
			return
		}
		found, lacksIt = d.releaseIfAbsent(g)
	}
	if lacksIt && ctx.Err() == nil {
		g = d.start(overSSH(host, d.receiveCommand(executableSize())))
		g.connection.SendExecutable()
		if d.awaitBaseline(ctx, g) {
			return
		}
	}
	switch {
	case lacksIt:
		d.giveUp(host.Name, reason.Missing{Code: reason.BinaryAbsent, Path: d.executable, Detail: found})
	case ctx.Err() != nil:
		d.giveUp(host.Name, unanswered(ctx, reason.Missing{Code: reason.NoAnswer, Detail: d.fleet.startTimeout.String()}))
	default:
		// Without the host's name, nodes with one fault share one finding.
		lastError := strings.ReplaceAll(g.connection.LastError(), " "+host.Name, "")
		d.giveUp(host.Name, reason.Missing{Code: reason.LaunchFailed, Detail: lastError})
	}
}

// awaitBaseline reports whether the agent of a one-host group has started.
func (d *deployment) awaitBaseline(ctx context.Context, g *group) (started bool) {
	d.fleet.await(ctx, g.answered)
	d.fleet.update(func() { started = g.heard > 0 })
	return started
}

// releaseIfAbsent ends a one-host group's start script if it found no agent to run.
func (d *deployment) releaseIfAbsent(g *group) (found string, lacksIt bool) {
	d.fleet.update(func() {
		for _, version := range g.absent {
			found, lacksIt = version, true
			g.requestLast()
		}
	})
	return found, lacksIt
}

func executableSize() int64 {
	info, err := os.Stat(runningExecutable)
	if err != nil {
		return 0
	}
	return info.Size()
}
