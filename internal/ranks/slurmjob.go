package ranks

import (
	"regexp"
	"slices"
	"strconv"
)

// An observer that a prolog has left runs as root beside all the node's jobs. It
// tells them apart by the slurmstepd that a process descends from, because a user
// can change any variable, but not the title of root's process.

// maxAncestors is deeper than any chain of scripts and launchers.
const maxAncestors = 64

// anyStepTitle is the command line of the slurmstepd of any step, the batch script's included.
var anyStepTitle = regexp.MustCompile(`^slurmstepd: \[(\d+)\.`)

// servedJob returns the job that a process serves, if it is root's slurmstepd, or "".
func (p *process) servedJob() string {
	if p.name != stepDaemonName || p.uid != 0 {
		return ""
	}
	if p.titledJob == "" {
		title, _ := about(p.pid).Cmdline()
		if match := anyStepTitle.FindStringSubmatch(title); match != nil {
			p.titledJob = match[1]
		}
	}
	return p.titledJob
}

// enclosingJob returns the Slurm job whose slurmstepd a process is, or descends from.
// It is "" if there is none, and for an agent that the job's own user runs.
func (t *processTable) enclosingJob(p *process) string {
	if t.selector.UID == 0 {
		return ""
	}
	for depth := 0; p != nil && depth < maxAncestors; depth++ {
		if job := p.servedJob(); job != "" {
			return job
		}
		p = t.examined(p.parent)
	}
	return ""
}

func (t *processTable) isInSlurmJob(p *process) bool {
	return slices.Contains(t.selector.SlurmJobs, t.enclosingJob(p))
}

func (t *processTable) isInOtherSlurmJob(p *process) bool {
	job := t.enclosingJob(p)
	return job != "" && !slices.Contains(t.selector.SlurmJobs, job)
}

// StepDaemon is the slurmstepd of one step on this node.
type StepDaemon struct {
	PID int
	Job string
}

// StepDaemons returns those of all jobs.
func StepDaemons() (daemons []StepDaemon) {
	network := networkOf("self")
	for _, pid := range listPIDs() {
		if job := jobServedBy(pid); job != "" && networkOf(strconv.Itoa(pid)) == network {
			daemons = append(daemons, StepDaemon{PID: pid, Job: job})
		}
	}
	return daemons
}

// IsAlive reports whether the step still runs. It costs far less than StepDaemons.
func (d StepDaemon) IsAlive() bool { return d.PID != 0 && jobServedBy(d.PID) == d.Job }

func jobServedBy(pid int) string {
	if uid, exists := readUID(pid); uid != 0 || !exists {
		return ""
	}
	current, alive := readStatus(pid)
	if !alive {
		return ""
	}
	return (&process{pid: pid, status: current}).servedJob()
}

// HasRanks reports whether one of the job's ranks runs on this node.
func (t *Tracker) HasRanks() bool {
	return t.hasLiveRank(func(p *process) bool { return p.account.id == Job })
}
