package launcher

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"

	"ibwrap/internal/base/hostfs"
)

func TestHostfilesAsPeopleSaveThem(t *testing.T) {
	tree := isolate(t)
	for _, text := range []string{
		"a slots=2\r\nb slots=2\r\n", "\ufeffa\nb", "a\rb\r", "\n# nodes\n\t a  # first\n\nb\nA\n",
		"\xff\xfea\x00\r\x00\n\x00b\x00",
	} {
		if err := os.WriteFile(tree.Path("hosts"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		wantHosts(t, text, NewPlan([]string{"mpirun", "--hostfile", "hosts", "./app"}), []string{"a", "b"})
	}
}

func TestAHostfileThatIsAPipeIsLeftForTheLauncher(t *testing.T) {
	isolate(t)
	plan := NewPlan([]string{"mpirun", "--hostfile", "/dev/null", "./app"})
	wantWarning(t, plan, "not a regular file")
}

func TestAGiantHostfileIsNotRead(t *testing.T) {
	tree := isolate(t)
	tree.Write(".", "hosts=a")
	if err := os.Truncate(tree.Path("hosts"), maxFileSize+1); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	plan := NewPlan([]string{"mpirun", "--hostfile", "hosts", "./app"})
	runtime.ReadMemStats(&after)
	wantWarning(t, plan, "limit of 256 MiB")
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("planning allocated %d bytes, want at most 1 MiB", allocated)
	}
}

func TestHostfileGrammars(t *testing.T) {
	tree := isolate(t)
	for text, want := range map[string]string{
		"/* spare\nnodes: c\n*/\na\nb":     "a b",
		"a /* c */ b":                      "a b",
		"/* # */ a\n# /*\nb // c":          "a b",
		"/*/ c */ a\n/** c **/b/* c":       "a b",
		"a slots=2 # caf\xe9\nb":           "a b",
		"a:2 binding=user:0,1\nb:2:mlx5_0": "a b",
		"a*4,b\nn[1-2]*2":                  "a b n1 n2",
		"a\nb\nc\n^C":                      "a b",
	} {
		tree.Write(".", "hosts="+text)
		plan := NewPlan([]string{"orterun", "--hostfile", "hosts", "./app"})
		wantHosts(t, text, plan, strings.Fields(want))
	}
}

func TestAFileThatIsNoHostfileCostsLittle(t *testing.T) {
	const size = 4 * hostfs.MaxLine
	for _, c := range []struct{ name, unit, warning string }{
		{"0xFF", "\xff", "a line is longer than the limit of 8.0 MiB"},
		{"NUL", "\x00", "a line is longer than the limit of 8.0 MiB"},
		{"binary with line ends", "\x7fELF\x02\n", "is not a text file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tree := isolate(t)
			install(tree, "mpirun", OpenMPI)
			if err := os.WriteFile("hosts", bytes.Repeat([]byte(c.unit), size/len(c.unit)), 0o644); err != nil {
				t.Fatal(err)
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			plan := NewPlan([]string{"mpirun", "--hostfile", "hosts", "./app"})
			runtime.ReadMemStats(&after)
			wantWarning(t, plan, c.warning)
			wantHosts(t, c.name, plan, nil)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 3*hostfs.MaxLine {
				t.Errorf("planning allocated %d bytes, want no more than for the longest line", allocated)
			}
		})
	}
}
