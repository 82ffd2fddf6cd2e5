// Package gauges writes a file for node_exporter's textfile collector.
package gauges

import (
	"io"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"ibwrap/internal/base/screen"
)

// File collects gauges.
type File struct {
	// Report is a label on all of them, which keeps two files in one directory apart.
	Report   string
	families []*dto.MetricFamily
}

// Gauge is one family of metrics.
type Gauge struct {
	report string
	family *dto.MetricFamily
}

// Gauge adds a family, whose name gets the prefix "ibwrap_".
func (f *File) Gauge(name, help string) Gauge {
	family := &dto.MetricFamily{Name: new("ibwrap_" + name), Help: &help, Type: dto.MetricType_GAUGE.Enum()}
	f.families = append(f.families, family)
	return Gauge{report: f.Report, family: family}
}

// Set adds a sample. labels holds names and values in turn.
func (g Gauge) Set(value float64, labels ...string) {
	metric := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for pair := range slices.Chunk(append([]string{"report", g.report}, labels...), 2) {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &pair[0], Value: new(screen.Printable(pair[1]))})
	}
	g.family.Metric = append(g.family.Metric, metric)
}

// Write leaves out the families that have no sample.
func (f *File) Write(w io.Writer) error {
	for _, family := range f.families {
		if len(family.GetMetric()) == 0 {
			continue
		}
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}
