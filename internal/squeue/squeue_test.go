package squeue

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ibwrap/internal/faketree"
	"ibwrap/internal/identity"
)

const heterogeneous = "12|12+0|RUNNING|1000|100|lab|n[1-2]\n13|12+1|RUNNING|1000|100|lab|gpu1\n"

func withSqueue(t *testing.T, script string) {
	tree := faketree.New(t)
	tree.Program("squeue", script)
	t.Setenv("PATH", tree.Root+"/bin")
}

func TestFindReadsEachComponent(t *testing.T) {
	withSqueue(t, "echo 'a site prints this'; printf '"+heterogeneous+"'")
	got, err := Find(t.Context(), "12")
	if err != nil {
		t.Fatal(err)
	}
	owner := identity.User{UID: 1000, GID: 100}
	want := []Job{
		{ID: "12", Shown: "12+0", State: Running, Owner: owner, User: "lab", NodeList: "n[1-2]"},
		{ID: "13", Shown: "12+1", State: Running, Owner: owner, User: "lab", NodeList: "gpu1"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAControllerThatIsDownIsNotAnEndedJob(t *testing.T) {
	withSqueue(t, "echo 'Unable to contact slurm controller' >&2; exit 1")
	_, err := Find(t.Context(), "12")
	if err == nil || errors.Is(err, ErrUnknownJob) || !strings.Contains(err.Error(), "Unable to contact") {
		t.Errorf("got %v, want Slurm's own message", err)
	}
}

func FuzzJobs(f *testing.F) {
	f.Add(heterogeneous)
	f.Fuzz(func(t *testing.T, output string) {
		for _, job := range parseJobs(output) {
			if !idPattern.MatchString(job.ID) || job.Owner.UID < 0 {
				t.Errorf("accepted %+v", job)
			}
		}
	})
}
