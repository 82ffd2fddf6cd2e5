package watch

import (
	"context"
	"errors"
	"fmt"

	"ibwrap/internal/agent"
	"ibwrap/launcher"
	"ibwrap/report"
)

// Examine runs the agents without a job, on the nodes of a launcher line or,
// given only a program or nothing, on this one.
func Examine(options Options, buildOnly bool) (*report.Checkup, error) {
	plan := launcher.NewPlan(options.Argv)
	if plan.Family == launcher.MpirunRsh && len(plan.Programs) > 0 && plan.ProgramPath() == "" {
		// mpirun_rsh's inline hosts are known as such by the program after them.
		if again := launcher.NewPlan(append(options.Argv, "true")); again.Programs[0] == "true" {
			plan, again.Programs = again, nil
		}
	}
	for _, warning := range plan.Warnings {
		options.Say("warning: " + warning)
	}
	if plan.Family == launcher.Other {
		plan.Hosts = nil
	}
	options.Local = options.Local || buildOnly
	hosts, later := Targets(plan, options)
	switch {
	case later && len(hosts) == 0:
		return nil, errors.New("doctor makes no allocation; run it inside salloc or sbatch, or name the nodes with --hosts")
	case len(plan.Programs) > 0 && plan.ProgramPath() == "":
		return nil, fmt.Errorf("%s: no such program", plan.Programs[0])
	case buildOnly && len(plan.Programs) == 0:
		return nil, errors.New("--build-only needs a program: ibwrap doctor --build-only ./app")
	}
	r := &run{Options: options, fleet: agent.NewFleet(plan, options.AgentTimeout)}
	defer r.close()
	r.deploy(context.Background(), hosts)
	r.fleet.Stop(context.Background())
	return report.NewCheckup(collect(r.fleet, plan, 0, false), describeJob(plan, options.Argv), buildOnly, options.Profile), nil
}
