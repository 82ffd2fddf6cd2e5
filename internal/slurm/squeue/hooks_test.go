package squeue

import (
	"errors"
	"slices"
	"testing"
)

func TestAHookAsksOnlyUnderSlurmd(t *testing.T) {
	withSqueue(t, "printf '"+heterogeneous+"'")
	t.Setenv("SLURM_CONF", "")
	if ids, err := OnNode(t.Context(), "n1"); !errors.Is(err, errNotUnderSlurmd) {
		t.Errorf("got %v, %v", ids, err)
	}
}

func TestOnNodeGivesAComponentsLeaderToo(t *testing.T) {
	withSqueue(t, `case "$*" in *--nodelist=n1*) echo '13|12+1|RUNNING|1|1|u|'; echo '20|7_1|COMPLETING|1|1|u|';; esac`)
	t.Setenv("SLURM_CONF", "/dev/null")
	if ids, err := OnNode(t.Context(), "n1"); err != nil || !slices.Equal(ids, []string{"13", "12", "20"}) {
		t.Errorf("got %v, %v", ids, err)
	}
}

func TestArrayTask(t *testing.T) {
	withSqueue(t, `printf '8|7_1|RUNNING|1|1|u|\n7|7_2|RUNNING|1|1|u|\n9|9_[1-4]|PENDING|1|1|u|\n5|5|RUNNING|1|1|u|\n'`)
	t.Setenv("SLURM_CONF", "/dev/null")
	for id, want := range map[string]string{"7": "7_2", "8": "7_1", "9": "", "5": "", "4": ""} {
		if got := ArrayTask(t.Context(), id); got != want {
			t.Errorf("job %s is %q, want %q", id, got, want)
		}
	}
}

func TestFindIfConfiguredAsksWhereSlurmIsConfigured(t *testing.T) {
	withSqueue(t, "printf '"+heterogeneous+"'")
	t.Setenv("SLURM_CONF", "/dev/null")
	if jobs, err := FindIfConfigured(t.Context(), "12"); err != nil || len(jobs) != 2 {
		t.Errorf("got %v, %v", jobs, err)
	}
}
