package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestArrange(t *testing.T) {
	for line, want := range map[string]string{
		"--json f mpirun --json g help":  "run --json f -- mpirun --json g help",
		"--quiet doctor mpirun --help":   "doctor --quiet -- mpirun --help",
		"-- doctor":                      "run -- doctor",
		"--profile report ./app":         "run --profile report -- ./app",
		"diff a --require=verbs b":       "diff --require=verbs -- a b",
		"--spool d slurm report 5 --run": "slurm report --spool d --run",
		"report -":                       "report -- -",
		"help":                           "--help",
	} {
		if got := strings.Join(arrange(App(), strings.Fields(line)), " "); got != want {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func FuzzTheJobsWordsAreUntouched(f *testing.F) {
	f.Add("--json - -- doctor help")
	app := App()
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		arrange(app, words)
		job := append([]string{"mpirun"}, words...)
		if got := arrange(app, append([]string{"--quiet"}, job...)); !slices.Equal(got, append([]string{"run", "--quiet", "--"}, job...)) {
			t.Errorf("got %q", got)
		}
	})
}
