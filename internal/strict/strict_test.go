package strict

import (
	"strings"
	"testing"

	"ibwrap/internal/faketree"
	"ibwrap/launcher"
)

func TestStrict(t *testing.T) {
	for _, c := range []struct {
		env, options, sets, note string
		overruled                bool
	}{
		// UCX_TLS alone, a list of excluded providers and I_MPI_FALLBACK only look strict.
		{"", "", "OMPI_MCA_btl=^tcp,ofi,uct UCX_TLS=^tcp FI_PROVIDER=mlx,verbs,psm2,opx,efa,cxi", "", false},
		{"UCX_TLS=rc,cuda_copy,self", "", "UCX_TLS=rc,cuda_copy,self", "", false},
		{"UCX_TLS=^cma", "", "UCX_TLS=^cma,tcp", "", false},
		{"UCX_TLS=tcp", "", "UCX_TLS=^tcp", "overrides UCX_TLS=tcp (environment)", false},
		{"", "--mca btl tcp,self", "UCX_TLS=^tcp", "OMPI_MCA_btl=tcp,self (command line) allows TCP", true},
	} {
		t.Run(c.env+c.options, func(t *testing.T) {
			tree := faketree.New(t).Use()
			tree.Program("mpirun", "echo '(Open MPI) 5'")
			t.Setenv("HOME", tree.Root)
			for _, entry := range []string{"UCX_TLS=", "FI_PROVIDER=", "OMPI_MCA_btl=", c.env} {
				if name, value, ok := strings.Cut(entry, "="); ok {
					t.Setenv(name, value)
				}
			}
			s := For(launcher.NewPlan(strings.Fields("mpirun " + c.options + " ./app")))
			if !strings.Contains(strings.Join(s.Settings, " "), c.sets) || s.Overruled != c.overruled ||
				(c.note == "") != (len(s.Notes) == 1) || !strings.Contains(s.Notes[len(s.Notes)-1], c.note) {
				t.Errorf("got %+v", s)
			}
		})
	}
}
