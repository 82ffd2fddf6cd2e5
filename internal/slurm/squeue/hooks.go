package squeue

import (
	"context"
	"errors"
	"os"
	"strings"
)

var errNotUnderSlurmd = errors.New("cannot ask Slurm: slurmd did not start this hook")

// askInHook lists jobs, each as its plain number and as users know it. Without
// slurmd's SLURM_CONF, squeue would search the network for a controller.
func askInHook(ctx context.Context, options ...string) ([]Job, error) {
	if os.Getenv("SLURM_CONF") == "" {
		return nil, errNotUnderSlurmd
	}
	output, err := ask(ctx, Locate("squeue"), append([]string{"--noheader", "--all", "--format=%A|%i|%T|%U|%G|%u|"}, options...)...)
	return parseJobs(output), err
}

// OnNode returns the numbers of the jobs that hold a node, or have yet to run their
// epilog there. A heterogeneous job's component gives its leader's too.
func OnNode(ctx context.Context, node string) (ids []string, err error) {
	jobs, err := askInHook(ctx, "--nodelist="+node)
	for _, job := range jobs {
		ids = append(ids, job.ID)
		if leader, _, isComponent := strings.Cut(job.Shown, "+"); isComponent {
			ids = append(ids, leader)
		}
	}
	return ids, err
}

// ArrayTask returns the id by which users know a job, such as 12_3. It is empty
// if the job is no array's task, or if Slurm does not answer.
func ArrayTask(ctx context.Context, id string) string {
	// The number of an array's last task also stands for the whole array.
	jobs, _ := askInHook(ctx, "--states=all", "--jobs="+id)
	for _, job := range jobs {
		if job.ID == id && strings.Contains(job.Shown, "_") && idPattern.MatchString(job.Shown) {
			return job.Shown
		}
	}
	return ""
}

// FindIfConfigured is Find on a machine that has Slurm's configuration, and finds nothing on any other.
func FindIfConfigured(ctx context.Context, id string) ([]Job, error) {
	for _, path := range []string{os.Getenv("SLURM_CONF"), "/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"} {
		if _, err := os.Stat(path); err == nil {
			return Find(ctx, id)
		}
	}
	return nil, nil
}
