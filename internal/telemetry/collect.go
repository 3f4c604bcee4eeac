package telemetry

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// metric describes what is exported under one name.
type metric struct{ name, unit, description string }

// producer hands the SDK's readers what the gateway has counted.
type producer struct{ t *Telemetry }

func (p producer) Produce(ctx context.Context) ([]metricdata.ScopeMetrics, error) {
	c := &collection{
		now: time.Now(), since: p.t.started,
		counters: points{}, gauges: points{}, histograms: map[metric][]metricdata.HistogramDataPoint[float64]{},
	}
	p.t.collectRefusals(c)
	if state := p.t.state.Load(); state != nil {
		(*state)(ctx).collect(c)
	}
	for _, counts := range p.t.series.all() {
		c.since = counts.started
		counts.collect(c)
	}
	return []metricdata.ScopeMetrics{{
		Scope:   instrumentation.Scope{Name: scopeName, Version: p.t.version},
		Metrics: c.metrics(),
	}}, nil
}

type points map[metric][]metricdata.DataPoint[float64]

// collection gathers the data points of one export.
type collection struct {
	now, since       time.Time
	counters, gauges points
	histograms       map[metric][]metricdata.HistogramDataPoint[float64]
}

func (c *collection) counter(m metric, value float64, attrs ...attribute.KeyValue) {
	c.counters[m] = append(c.counters[m],
		metricdata.DataPoint[float64]{Attributes: setOf(attrs), StartTime: c.since, Time: c.now, Value: value})
}

func (c *collection) gauge(m metric, value float64, attrs ...attribute.KeyValue) {
	c.gauges[m] = append(c.gauges[m], metricdata.DataPoint[float64]{Attributes: setOf(attrs), Time: c.now, Value: value})
}

// histogram leaves out an empty distribution, which would be 19 series that say nothing.
func (c *collection) histogram(m metric, s *scale, d distribution, attrs ...attribute.KeyValue) {
	if d.count == 0 {
		return
	}
	bounds := make([]float64, boundCount)
	for i, bound := range s.bounds {
		bounds[i] = float64(bound) / s.perUnit
	}
	c.histograms[m] = append(c.histograms[m], metricdata.HistogramDataPoint[float64]{
		Attributes: setOf(attrs), StartTime: c.since, Time: c.now,
		Count: d.count, Sum: float64(d.sum) / s.perUnit, Bounds: bounds, BucketCounts: d.buckets[:],
	})
}

// setOf copies attrs because NewSet sorts its argument.
func setOf(attrs []attribute.KeyValue) attribute.Set { return attribute.NewSet(slices.Clone(attrs)...) }

func (c *collection) metrics() (all []metricdata.Metrics) {
	add := func(m metric, data metricdata.Aggregation) {
		all = append(all, metricdata.Metrics{Name: m.name, Unit: m.unit, Description: m.description, Data: data})
	}
	for m, p := range c.counters {
		add(m, metricdata.Sum[float64]{DataPoints: p, Temporality: metricdata.CumulativeTemporality, IsMonotonic: true})
	}
	for m, p := range c.gauges {
		add(m, metricdata.Gauge[float64]{DataPoints: p})
	}
	for m, p := range c.histograms {
		add(m, metricdata.Histogram[float64]{DataPoints: p, Temporality: metricdata.CumulativeTemporality})
	}
	return all
}
