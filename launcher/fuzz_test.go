package launcher

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func checkHosts(t *testing.T, plan *Plan) {
	seen := map[string]bool{}
	for _, name := range hostNames(plan.Hosts) {
		if seen[strings.ToLower(name)] {
			t.Errorf("%q is listed twice", name)
		}
		seen[strings.ToLower(name)] = true
	}
}

func FuzzCommandLine(f *testing.F) {
	for _, line := range []string{
		"mpirun -H a:2,u@b --mca x y -x A=b ./a : -np 1 ./b", "mpiexec.hydra -genv A b -hosts n[1-3] ./a",
		"mpirun_rsh -np 2 a b K=V ./a", "srun -lN2 -w n[1,3] --export=A=b ./a", "env A=b timeout 3 mpirun --",
		"mpiexec --no-vni -n 2 --hosts a,b --env A=b ./a : -n 1 ./b", "aprun -n4 -L a,b -e A=b ./a",
	} {
		f.Add(line)
	}
	isolate(f)
	f.Fuzz(func(t *testing.T, line string) {
		// Without a slash or a PATH, no word leads out of the test's empty directory.
		if strings.Contains(strings.ReplaceAll(line, " ./", " "), "/") || strings.Contains(line, "..") ||
			strings.Contains(line, "PATH") || strings.Contains(line, "env -") {
			return
		}
		argv := strings.Split(line, " ")
		plan := NewPlan(slices.Clone(argv))
		checkHosts(t, plan)
		plan.Handover()
		if got, _ := plan.Command(nil); !slices.Equal(got, argv) {
			t.Errorf("the line became %q", got)
		}
	})
}

func FuzzHostfile(f *testing.F) {
	for _, text := range []string{
		"a slots=2 # c\r\nb:4:mlx5_0\n^a", "rank 0=a slot=1\nu@n[1-3] port=22", "-n 2 : ./a", "-H a ./x",
	} {
		f.Add([]byte(text))
	}
	isolate(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := os.WriteFile("file", text, 0o600); err != nil {
			t.Fatal(err)
		}
		checkHosts(t, NewPlan([]string{"orterun", "--hostfile", "file", "./a"}))
		checkHosts(t, NewPlan([]string{"mpirun_rsh", "-config", "file", "a", "b"}))
	})
}

func FuzzVersion(f *testing.F) {
	for _, text := range versionTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := parseVersion(text); !strings.Contains(text, got.release) {
			t.Errorf("the release %q is not in the text %q", got.release, text)
		}
	})
}
