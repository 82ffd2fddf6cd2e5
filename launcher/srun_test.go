package launcher

import (
	"slices"
	"strings"
	"testing"
)

// An unknown option's value is guessed, and these lines defeat the guess.
func TestSrunsRarerOptionsAreNotTakenForTheProgram(t *testing.T) {
	for _, line := range []string{
		"srun --whole app input",
		"srun --wait-for-children app input",
		"srun --bbf ./buffers app",
		"srun --prefer srun app",
	} {
		install(isolate(t), "srun", Srun)
		if got := NewPlan(strings.Fields(line)).Programs; !slices.Equal(got, []string{"app"}) {
			t.Errorf("%s: the programs are %q", line, got)
		}
	}
}
