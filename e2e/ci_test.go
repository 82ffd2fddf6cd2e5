package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

func TestNodeExporterServesTheMetrics(t *testing.T) {
	t.Parallel()
	r := lab(t).run(`cp $(which ring) 'a"b\c'
		ibwrap --prometheus one.prom mpirun -H n1,n2` + overIB0 + `'./a"b\c' 50 10 &&
		ibwrap --prometheus two.prom true`).exits(0)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := free.Addr().String()
	must(t, free.Close())
	exporter := exec.Command("prometheus-node-exporter", "--web.listen-address="+address,
		"--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory="+r.dir)
	start(t, r.dir, exporter).await("Listening on")
	var response *http.Response
	eventually(t, "node_exporter", func() bool {
		response, err = http.Get("http://" + address + "/metrics") //nolint:bodyclose // Closed below.
		return err == nil
	})
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(t, err)
	textResult(t, string(page)).says(
		"node_textfile_scrape_error 0",
		`ibwrap_fallback{report="one"} 1`,
		`ibwrap_fallback{report="two"} 0`,
		`ibwrap_verdict{report="one",verdict="ipoib"} 1`,
		`program="a\"b\\c"`,
		`ibwrap_transferred_bytes{report="one",transport="ipoib"} 1.04`,
	)
}

// project is the lab with the files that the examples and the docs speak of.
func project(t *testing.T) *login {
	l := lab(t)
	must(t, execute(nil, "cp", "-r", "--no-preserve=mode", "../examples/.", l.home))
	write(t, l.home+"/hosts", "n1 slots=1\nn2 slots=1\n", 0o644)
	// The examples' ./app takes no arguments, so it is ring with fixed ones.
	const app = `#define main ring
#include "%s"
#undef main
int main(int argc, char **argv) { return ring(3, (char *[]){argv[0], "20", "10", 0}); }
`
	write(t, l.home+"/default.c", fmt.Sprintf(app, absolute(t, "lab/ring.c")), 0o644)
	must(t, execute(nil, "mpicc.openmpi", "-o", l.home+"/app", l.home+"/default.c"))
	return l
}

func TestCIExamplesFailOnAFallback(t *testing.T) {
	t.Parallel()
	var gitlab map[string]struct{ Script []string }
	must(t, yaml.Unmarshal([]byte(read(t, "../examples/gitlab-ci.yml")), &gitlab))
	var github struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	must(t, yaml.Unmarshal([]byte(read(t, "../examples/github-actions.yml")), &github))
	var steps []string
	for _, step := range github.Jobs["uses-verbs"].Steps {
		steps = append(steps, step.Run)
	}
	for script, status := range map[string]int{
		strings.Join(gitlab["uses-verbs"].Script, "\n"): 90,
		strings.Join(steps, "\n"):                       90,
		"cmake -B build .; ctest --test-dir build":      8,
	} {
		r := project(t).run("set -e\n" + script).exits(status)
		textResult(t, r.file("ibwrap.xml")).
			says(`tests="1" failures="1"`, `<failure type="fallback"`, "no RDMA device", "fix ")
	}
	l := project(t)
	id := strings.TrimSpace(l.run("sbatch --parsable job.sbatch").exits(0).stdout)
	l.settle()
	l.run("scontrol show job "+id).says("ExitCode=90:0").recordIn("ibwrap-"+id+".json").is("mixed", 2, 2)
}

// Each "$ " line of the manual runs in the lab, page by page, and must be understood.
// Attach needs a running job and the probe takes long, so those only have their flags checked.
func TestCommandsInTheDocs(t *testing.T) {
	t.Parallel()
	needLabs(t)
	pages, err := filepath.Glob("../docs/*.md")
	must(t, err)
	ran := 0
	for _, page := range append(pages, "../README.md") {
		commands := regexp.MustCompile(`(?m)^\$ (.*)$`).FindAllStringSubmatch(read(t, page), -1)
		if len(commands) == 0 {
			continue
		}
		l := project(t)
		l.run("cp -r " + stagedSpool(t) + " spool; echo 'MPI_Init failed' >job.log; cp /bin/true run.sh").exits(0)
		for _, command := range commands {
			if slow := regexp.MustCompile(`^ibwrap (attach|probe)( --\S+( [^- ]\S*)?)*`).FindString(command[1]); slow != "" {
				l.run(slow + " --help").exits(0)
				continue
			}
			// This lab has no adapter, without which Open MPI refuses UCX.
			line := strings.Replace(command[1], " --mca pml ucx", "", 1)
			r := l.run("unset IBWRAP_JSON; export IBWRAP_SPOOL=spool; " + line)
			if r.status != 0 && r.status != 90 && r.status != 91 && !strings.Contains(r.stderr, "--strict sets") {
				r.failf("%s: %s", page, command[1])
			}
			ran++
		}
	}
	if ran < 10 {
		t.Errorf("only %d commands were found", ran)
	}
}

// stagedSpool returns a sample spool that the lab's user can read.
func stagedSpool(t *testing.T) string {
	path := fmt.Sprint(scratch, "/sample-spool")
	must(t, execute(nil, "cp", "-rT", "--no-preserve=mode", "testdata/formats/spool-1-fixed", path))
	return path
}
