package report

import (
	"strings"
	"testing"

	"ibwrap/profiles"
	"ibwrap/report/diagnose"
	"ibwrap/sampler"
)

func set(name, value, origin string) []sampler.Setting {
	return []sampler.Setting{{Name: name, Value: value, Origin: origin}}
}

func TestCauses(t *testing.T) {
	const env, line = sampler.OriginEnvironment, sampler.OriginCommandLine
	ucx, ofi := []string{"ucx"}, []string{"ofi"}
	type software = sampler.Software
	for _, c := range []struct {
		launcher string
		software software
		ids, fix string
	}{
		{"openmpi", software{Stack: "openmpi", Built: ucx, Settings: set("OMPI_MCA_pml", "^ucx", "/etc/x.conf:9")}, "disabled-by-setting", "add `--mca pml ucx`"},
		{"srun", software{Stack: "openmpi", Built: ucx, Settings: set("OMPI_MCA_pml", "ob1", env)}, "disabled-by-setting", "`export OMPI_MCA_pml=ucx`"},
		{
			"openmpi", software{Stack: "openmpi", Built: []string{"openib"}, Settings: set("OMPI_MCA_btl", "tcp,vader,self", line)},
			"disabled-by-setting", "with `--mca pml ob1 --mca btl openib,self,vader",
		},
		{"openmpi", software{Stack: "openmpi", Built: []string{"ucx", "openib"}, Settings: set("OMPI_MCA_btl", "^openib", env)}, "cause-unknown", "pml_base_verbose"},
		{"hydra", software{Stack: "mpich", Built: ucx, Settings: set("UCX_NET_DEVICES", "ib0", env)}, "disabled-by-setting", "-genv UCX_NET_DEVICES all"},
		{"hydra", software{Stack: "mpich", Built: ucx, Settings: set("UCX_NET_DEVICES", "mlx4_0:1", env)}, "cause-unknown", "UCX_LOG_LEVEL"},
		{"hydra", software{Stack: "mpich", Built: ucx, Settings: set("OMPI_MCA_pml", "^ucx", "/etc/x.conf:9")}, "cause-unknown", ""},
		{"intel", software{Stack: "intel", Built: ofi, Settings: set("FI_PROVIDER", "TCP", env)}, "disabled-by-setting", "FI_PROVIDER verbs"},
		{"intel", software{Stack: "intel", Built: ofi, Settings: set("I_MPI_FABRICS", "shm:dapl", env)}, "cause-unknown setting-ignored", "I_MPI_DEBUG"},
		{"mpirun_rsh", software{Stack: "mvapich", Built: ucx, Settings: set("MV2_IBA_HCA", "mlx5_0", line)}, "disabled-by-setting", "MV2_IBA_HCA=mlx4_0"},
		{"srun", software{Loaded: []string{"nccl"}, Settings: set("NCCL_IB_DISABLE", "1", "/etc/nccl.conf:1")}, "disabled-by-setting", "NCCL_IB_DISABLE=0"},
		{"openmpi", software{Stack: "openmpi"}, "mpi-built-without-rdma", "--with-ucx"},
		{"hydra", software{Stack: "mpich", Built: ucx, UCXWithoutVerbs: "/lib/libucp.so.0"}, "mpi-built-without-rdma", "--with-verbs"},
		{"hydra", software{MissingLibraries: []string{"libibverbs.so.1"}}, "verbs-library-missing", "rdma-core"},
		{"srun", software{Memlock: sampler.Known[sampler.Bytes](65536)}, "memlock-low", "ulimit -l unlimited"},
		{"srun", software{Memlock: sampler.Known[sampler.Bytes](8 << 20), MemlockHard: sampler.Known[sampler.Bytes](8 << 20)}, "memlock-low", "LimitMEMLOCK"},
		{"intel", software{Loaded: ofi, IPoIBWithoutAddress: true}, "ipoib-no-address", "UCX"},
	} {
		node := measure(t, 4, nil, onEthernet)
		node.Software = &c.software
		r := judgeWith(profiles.Default(), Job{Launcher: c.launcher}, node, node)
		if findingIDs(r.Findings) != c.ids || !strings.Contains(r.Findings[0].Fix, c.fix) || !r.Findings[0].Cause {
			t.Errorf("%+v: want %s and %q, got:\n%s", c.software, c.ids, c.fix, text(t, r, Style{Verbose: true}))
		}
	}
}

func TestAHealthyJobGetsNoAdvice(t *testing.T) {
	node := measure(t, 4, nil, onVerbs)
	node.Software = &sampler.Software{
		Stack: "openmpi", Built: []string{"ucx", "openib"}, Memlock: sampler.Known[sampler.Bytes](8 << 20), Settings: set("OMPI_MCA_pml", "ob1", "/etc/x.conf:1"),
	}
	if out := text(t, judge(node, node), Style{}); strings.Count(out, "\n") > 3 {
		t.Errorf("got:\n%s", out)
	}
}

// With 64 KiB a job hangs. With 8 MiB small jobs run, so doctor only warns.
func TestOnlyATinyMemlockFailsDoctor(t *testing.T) {
	for _, c := range []struct {
		limit    sampler.Bytes
		severity diagnose.Severity
		result   Check
	}{
		{64 << 10, diagnose.Error, Violated},
		{8 << 20, diagnose.Warning, Met},
	} {
		node := measure(t, 1, nil, all())
		node.Software = &sampler.Software{Memlock: sampler.Known(c.limit)}
		checkup := NewCheckup([]Node{node}, Job{}, false, profiles.Default())
		if findingIDs(checkup.Findings) != "memlock-low" || checkup.Findings[0].Severity != c.severity || checkup.Result() != c.result {
			t.Errorf("a limit of %d bytes: want a memlock-low %s, got %+v", c.limit, c.severity, checkup.Findings)
		}
	}
}
