package report

import (
	"io"
	"maps"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"ibwrap/internal/base/screen"
	"ibwrap/internal/model/gate"
	"ibwrap/report/verdict"
)

// metrics collects gauges that all carry the report label.
type metrics struct {
	report   string
	families []*dto.MetricFamily
}

// gauge is one family of metrics.
type gauge struct {
	report string
	family *dto.MetricFamily
}

func (m *metrics) gauge(name, help string) gauge {
	family := &dto.MetricFamily{Name: new("ibwrap_" + name), Help: &help, Type: dto.MetricType_GAUGE.Enum()}
	m.families = append(m.families, family)
	return gauge{report: m.report, family: family}
}

// set adds a sample. labels holds names and values in turn.
func (g gauge) set(value float64, labels ...string) {
	metric := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for pair := range slices.Chunk(append([]string{"report", g.report}, labels...), 2) {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &pair[0], Value: new(screen.Printable(pair[1]))})
	}
	g.family.Metric = append(g.family.Metric, metric)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// WritePrometheus writes gauges for node_exporter's textfile collector. name
// becomes their report label, which keeps two files in one directory apart. An
// unknown value has no sample.
func (r *Record) WritePrometheus(w io.Writer, name string) error {
	m := &metrics{report: name}
	m.gauge("job_info", "What ran; always 1.").set(1,
		"program", r.Job.Program, "launcher", r.Job.Launcher, "slurm_job", r.Job.SlurmID,
		"expected", string(r.Profile.Expect))
	verdicts := m.gauge("verdict", "1 for the job's verdict and 0 for the others.")
	for _, v := range allVerdicts {
		verdicts.set(oneIf(v == r.Verdict), "verdict", string(v))
	}
	m.gauge("fallback", "1 if traffic was proved to take a slower transport than expected.").set(oneIf(r.Fallback))
	bytes := m.gauge("transferred_bytes", "Bytes that moved between the job's nodes.")
	for transport, amount := range r.Bytes.All() {
		if amount.Known {
			bytes.set(float64(amount.Value), "transport", string(transport))
		}
	}
	m.gauge("sampled_nodes", "Nodes that reported.").set(float64(r.Coverage.Sampled))
	m.gauge("expected_nodes", "Nodes that should have reported.").set(float64(r.Coverage.Expected))
	if r.Coverage.Sampled > 0 {
		m.gauge("duration_seconds", "How long the nodes were watched.").set(r.Seconds)
		m.gauge("end_timestamp_seconds", "When the last sample was taken.").set(float64(r.End.Unix()))
	}
	if code := r.Job.ExitCode; code != nil {
		m.gauge("job_exit_code", "The job's own exit code.").set(float64(*code))
	}
	if r.Gate != nil {
		passed := oneIf(r.Gate.Answer == gate.Passed)
		m.gauge("gate_passed", "1 if the job met every condition that the user set.").set(passed)
	}
	r.addPeakMetrics(m)
	r.addProbeMetrics(m)
	r.addFindingMetrics(m)
	r.addNodeMetrics(m)

	for _, family := range m.families {
		if len(family.GetMetric()) == 0 {
			continue
		}
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}

func (r *Record) addPeakMetrics(m *metrics) {
	peaks := r.peakBytesPerSecond()
	if peaks == nil {
		return
	}
	rates := m.gauge("peak_bytes_per_second", "The highest rate between the job's nodes, over a second or more.")
	for transport, peak := range peaks.All() {
		if peak.Known {
			rates.set(float64(peak.Value), "transport", string(transport))
		}
	}
}

func (r *Record) addFindingMetrics(m *metrics) {
	counts := map[string]int{}
	for _, f := range r.Findings {
		counts[f.ID]++
	}
	findings := m.gauge("findings", "Findings with this id.")
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		findings.set(float64(counts[id]), "id", id)
	}
}

func (r *Record) addNodeMetrics(m *metrics) {
	info := m.gauge("node_info", "A node's verdict; always 1.")
	fallback := m.gauge("node_fallback", "1 if the node was proved to fall back.")
	bytes := m.gauge("node_transferred_bytes", "A node's bytes to or from the job's other nodes, whichever is more.")
	for i := range r.Nodes {
		n := &r.Nodes[i]
		info.set(1, "node", n.Host, "verdict", string(n.Verdict))
		if n.Verdict != verdict.Unknown {
			fallback.set(oneIf(n.Fallback), "node", n.Host)
		}
		for transport, amount := range n.Bytes.All() {
			if amount.Known {
				bytes.set(float64(amount.Value), "node", n.Host, "transport", string(transport))
			}
		}
	}
}
