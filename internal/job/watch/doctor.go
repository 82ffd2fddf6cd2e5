package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ibwrap/launcher"
	"ibwrap/report"
)

// DoctorOptions are the user's choices for a checkup.
type DoctorOptions struct {
	Options
	// Argv is a launcher line, a program, or empty.
	Argv []string
	// BuildOnly asks only about the program's MPI, and not about any node.
	BuildOnly bool
	// Say prints one line for the user.
	Say func(text string)
}

// Examine runs the agents without a job, on the nodes of a launcher line or,
// given only a program or nothing, on this one.
func Examine(options DoctorOptions) (*report.Checkup, error) {
	plan := planWithoutJob(options.Argv)
	for _, warning := range plan.Warnings {
		options.Say("warning: " + warning)
	}
	options.Local = options.Local || options.BuildOnly
	switch {
	case options.AwaitsAllocation(plan) && len(plan.Hosts) == 0:
		return nil, errors.New("doctor makes no allocation; run it inside salloc or sbatch, or name the nodes with --hosts")
	case len(plan.Programs) > 0 && plan.ProgramPath() == "":
		return nil, fmt.Errorf("%s: no such program", plan.Programs[0])
	case options.BuildOnly && len(plan.Programs) == 0:
		return nil, errors.New("--build-only needs a program: ibwrap doctor --build-only ./app")
	}
	observation := New(options.Options)
	defer observation.Close()
	observation.Start(context.Background(), plan)
	observation.Stop(context.Background())
	nodes := observation.Nodes(plan, Ending{})
	return report.NewCheckup(nodes, DescribeJob(plan, options.Argv), options.BuildOnly, options.Profile), nil
}

// planWithoutJob reads a line that, unlike a job's, may lack its program.
func planWithoutJob(argv []string) *launcher.Plan {
	plan := launcher.NewPlan(argv)
	if plan.Family == launcher.Other {
		// A program by itself is checked here, even inside an allocation.
		plan.Hosts = nil
	}
	if plan.Family != launcher.MpirunRsh || len(plan.Programs) == 0 || plan.ProgramPath() != "" {
		return plan
	}
	// mpirun_rsh's inline hosts are known as such only by the program after them.
	const placeholder = "true"
	completed := launcher.NewPlan(append(slices.Clone(argv), placeholder))
	if completed.Programs[0] != placeholder {
		return plan
	}
	completed.Programs = nil
	return completed
}
