package report

import (
	"bytes"
	"encoding/xml"
	"flag"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"ibwrap/internal/faketree"
	"ibwrap/profiles"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// twoBadNodes is a job whose seventh and eighth nodes have no subnet manager.
func twoBadNodes(t testing.TB, count int) *Record {
	nodes := repeat(measure(t, 192, nil, onVerbs), count)
	nodes[6] = measure(t, 192, write(mlx4, "state=2: INIT"), onEthernet)
	nodes[7] = nodes[6]
	r := judgeWith(profiles.Default(), Job{Command: []string{"mpirun", "./app"}, Program: "app", Launcher: "openmpi", ExitCode: new(0)}, nodes...)
	r.Generator = "ibwrap"
	r.Timeline = []Point{{60, verdict.PerTransport[sampler.Bytes]{Verbs: r.AtLeast.Verbs / 2}}, {192, r.AtLeast}}
	return r
}

func formats(r *Record) map[string]func(io.Writer) error {
	return map[string]func(io.Writer) error{
		"txt":  func(w io.Writer) error { return r.WriteText(w, Style{Width: 80, Require: profiles.Verbs}) },
		"xml":  func(w io.Writer) error { return r.WriteJUnit(w, "") },
		"prom": func(w io.Writer) error { return r.WritePrometheus(w, "job") },
		"html": r.WriteHTML,
		"json": r.WriteJSON,
	}
}

func render(t testing.TB, r *Record, format string) string {
	var out strings.Builder
	if err := formats(r)[format](&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestGolden(t *testing.T) {
	r := twoBadNodes(t, 9)
	for _, format := range []string{"txt", "xml", "prom"} {
		path, got := "testdata/fallback."+format, render(t, r, format)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, _ := os.ReadFile(path); got != string(want) {
			t.Errorf("%s differs; see -update:\n%s", path, got)
		}
	}
}

func TestAnyReportFitsAScreenAndNamesTheOddNodes(t *testing.T) {
	nodes := repeat(measure(t, 192, nil, onVerbs), 10_000)
	nodes[4710] = measure(t, 192, nil, onEthernet)
	nodes[9001] = nodes[4710]
	for i := range 60 {
		nodes[97*i] = Node{Missing: strings.Repeat("reason ", i+1)}
	}
	out := render(t, judge(nodes...), "txt")
	tooWide := slices.ContainsFunc(strings.Split(out, "\n"), func(line string) bool { return utf8.RuneCountInString(line) > 80 })
	if strings.Count(out, "\n") >= 40 || tooWide || !strings.Contains(out, "n[4711,9002]") {
		t.Errorf("got:\n%s", out)
	}
}

func TestThePageMarksBadNodesAndLoadsNothing(t *testing.T) {
	page := render(t, twoBadNodes(t, 2000), "html")
	if strings.Count(page, `<i class="bad" title=`) != 2 || strings.Count(page, `<i class="good" title=`) != 1998 || !strings.Contains(page, "<polyline") {
		t.Error("the map or the chart is wrong")
	}
	if found := regexp.MustCompile(`<script|<link|src=|href=|url\(|@import`).FindString(page); found != "" {
		t.Errorf("the page has %s", found)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "<script>\"\x1b[2J\x00\xff\n]]>`{a}\\"
	node := measure(t, 4, nil, onEthernet)
	node.Software = &sampler.Software{Settings: set("UCX_NET_DEVICES", hostile, sampler.OriginEnvironment)}
	nodes := []Node{node, node, {Missing: hostile}}
	for i := range nodes {
		nodes[i].Host = hostile + strings.Repeat("x", i)
	}
	r := New(nodes, verdict.Listed, Job{Command: []string{hostile}, Program: hostile, LauncherVersion: hostile, SlurmID: hostile}, profiles.Default())
	for format := range formats(r) {
		if out := render(t, r, format); strings.ContainsAny(out, "\x1b\x00") || !utf8.ValidString(out) || format == "html" && strings.Contains(out, "<script") {
			t.Errorf("%s:\n%s", format, out)
		}
	}
	var suites junitSuites
	if err := xml.Unmarshal([]byte(render(t, r, "xml")), &suites); err != nil || len(suites.Suite.Cases) != 4 {
		t.Errorf("JUnit: %v", err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	if families, err := parser.TextToMetricFamilies(strings.NewReader(render(t, r, "prom"))); err != nil || len(families["ibwrap_node_info"].GetMetric()) != 3 {
		t.Errorf("Prometheus: %v", err)
	}
}

func TestUnknownIsNeverZeroOrAPass(t *testing.T) {
	r := judge(repeat(measure(t, 4, stuck, func(*faketree.Tree) {}), 2)...)
	var required strings.Builder
	if err := r.WriteJUnit(&required, profiles.Verbs); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(render(t, r, "json"), `"verbs": null`) || strings.Contains(render(t, r, "prom"), `transport="verbs"`) ||
		!strings.Contains(render(t, r, "xml"), `skipped="3"`) || !strings.Contains(required.String(), `failures="3"`) {
		t.Errorf("got:\n%s\n%s", render(t, r, "prom"), &required)
	}
}

func TestARecordIsReadBackWhole(t *testing.T) {
	r := twoBadNodes(t, 9)
	again, err := Read(strings.NewReader(render(t, r, "json")))
	if err != nil {
		t.Fatal(err)
	}
	if render(t, again, "json") != render(t, r, "json") || !reflect.DeepEqual(again.Findings, r.Findings) {
		t.Error("the record changed")
	}
	if _, err := Read(strings.NewReader(`{"schema": 2}`)); err == nil || !strings.Contains(err.Error(), "newer ibwrap") {
		t.Errorf("got %v", err)
	}
}

func FuzzAnyRecordCanBeShown(f *testing.F) {
	node := measure(f, 4, nil, all(onVerbs, onEthernet))
	node.Ranks, node.Software = &sampler.Ranks{Seen: 1}, &sampler.Software{Stack: "openmpi"}
	seed := judge(node, node)
	seed.Timeline = []Point{{4, seed.AtLeast}}
	f.Add([]byte(render(f, seed, "json")))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		for format := range formats(r) {
			render(t, r, format)
		}
		render(t, New(r.Nodes, r.Extent, r.Job, profiles.Default()), "txt")
	})
}
