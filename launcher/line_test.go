package launcher

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestALineIsCutIntoItsParts(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for text, wantRest := range map[string]string{
		"env A=1 orterun -np 4 --mca pml ucx ./app -np 5": "./app -np 5",
		"mpiexec.hydra -genv A 1 -hosts n1,n2 ./app":      "./app",
		"srun -lN2 --mpi=pmi2 ./app":                      "./app",
		"./site-run -H n1,n2 ./app":                       "-H n1,n2 ./app",
	} {
		argv := strings.Fields(text)
		line := NewPlan(argv).Line()
		if diff := cmp.Diff(argv, line.Argv()); diff != "" {
			t.Errorf("%s is not put together again (-want +got):\n%s", text, diff)
		}
		if rest := strings.Join(line.Rest, " "); rest != wantRest {
			t.Errorf("%s: %q follows the options, want %q", text, rest, wantRest)
		}
	}
}
