package watch

import (
	"strings"
	"testing"
)

func TestWhichNodesDoctorChecks(t *testing.T) {
	for _, c := range []struct {
		variable, line string
		hosts          int
	}{
		{"SLURM_PROCID=0", "", 3},
		{"SLURM_STEP_ID=-5", "", 3},
		{"SLURM_STEP_ID=4294967290", "", 3},
		{"SLURM_STEP_ID=0", "", 0},
		{"SLURM_SCRIPT_CONTEXT=prolog_slurmd", "", 0},
		{"OMPI_COMM_WORLD_RANK=1", "", 0},
		{"SLURM_PROCID=0", "./app", 0},
	} {
		t.Run(c.variable+c.line, func(t *testing.T) {
			t.Setenv("SLURM_JOB_ID", "7")
			t.Setenv("SLURM_JOB_NODELIST", "n[1-3]")
			name, value, _ := strings.Cut(c.variable, "=")
			t.Setenv(name, value)
			plan := planWithoutJob(strings.Fields(c.line))
			if len(plan.Hosts) != c.hosts || strings.Join(plan.Programs, "") != c.line {
				t.Errorf("got the hosts %v and the programs %v", plan.Hosts, plan.Programs)
			}
		})
	}
}
