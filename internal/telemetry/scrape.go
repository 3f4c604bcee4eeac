package telemetry

import (
	"bufio"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// scrapeHandler serves the process's metrics and then the gateway's, in
// Prometheus's text format. The gateway's are written here because the exporter
// takes several times as long over a thousand splits. A test holds the two equal.
func (t *Telemetry) scrapeHandler(process prometheus.Gatherer) http.Handler {
	opening := promhttp.HandlerFor(process, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		opening.ServeHTTP(w, &http.Request{}) // asks for no other format or encoding
		p := page{Writer: bufio.NewWriterSize(w, 64<<10), labelNames: map[attribute.Key]string{}}
		p.write(t.collect(r.Context()))
		_ = p.Flush() // the scraper has left
	}))
}

// page writes data points as text.
type page struct {
	*bufio.Writer
	labelNames map[attribute.Key]string
	labels     []byte // of the current data point
}

func (p *page) write(c *collection) {
	p.numbers(c.counters, "_total", "counter")
	p.numbers(c.gauges, "", "gauge")
	for _, m := range byName(c.histograms) {
		p.histograms(p.family(m, "", "histogram"), c.histograms[m])
	}
}

func byName[P any](families map[metric]P) []metric {
	return slices.SortedFunc(maps.Keys(families), func(a, b metric) int { return cmp.Compare(a.name, b.name) })
}

var unitSuffixes = map[string]string{"s": "_seconds", "By": "_bytes", "1": "_ratio"}

// family introduces a metric and returns its name, as OpenTelemetry translates it.
func (p *page) family(m metric, suffix, kind string) string {
	name := strings.ReplaceAll(m.name, ".", "_") + unitSuffixes[m.unit] + suffix
	_, _ = p.WriteString("# HELP " + name + " " + m.description + "\n# TYPE " + name + " " + kind + "\n")
	return name
}

func (p *page) numbers(families points, suffix, kind string) {
	for _, m := range byName(families) {
		name := p.family(m, suffix, kind)
		for _, point := range families[m] {
			p.setLabels(point.Attributes)
			p.sample(name, "", point.Value)
		}
	}
}

// histograms writes the points of one metric, which all have the same bounds.
func (p *page) histograms(name string, all []metricdata.HistogramDataPoint[float64]) {
	var bounds []string
	for _, bound := range all[0].Bounds {
		bounds = append(bounds, `,le="`+strconv.FormatFloat(bound, 'g', -1, 64)+`"`)
	}
	bounds = append(bounds, `,le="+Inf"`)
	bucket, sum, count := name+"_bucket", name+"_sum", name+"_count"
	for _, point := range all {
		p.setLabels(point.Attributes)
		var within uint64
		for i, n := range point.BucketCounts {
			within += n
			p.sample(bucket, bounds[i], float64(within))
		}
		p.sample(sum, "", point.Sum)
		p.sample(count, "", float64(point.Count))
	}
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (p *page) setLabels(attrs attribute.Set) {
	p.labels = p.labels[:0]
	for i := range attrs.Len() {
		attr, _ := attrs.Get(i)
		name, known := p.labelNames[attr.Key]
		if !known {
			name = strings.ReplaceAll(string(attr.Key), ".", "_") + `="`
			p.labelNames[attr.Key] = name
		}
		if i > 0 {
			p.labels = append(p.labels, ',')
		}
		p.labels = append(append(append(p.labels, name...), labelEscapes.Replace(attr.Value.String())...), '"')
	}
}

func (p *page) sample(name, bound string, value float64) {
	line := append(p.AvailableBuffer(), name...)
	if len(p.labels) > 0 {
		line = append(append(append(append(line, '{'), p.labels...), bound...), '}')
	}
	line = strconv.AppendFloat(append(line, ' '), value, 'g', -1, 64)
	_, _ = p.Write(append(line, '\n')) // an error lasts until Flush
}
