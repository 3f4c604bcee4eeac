// Package telemetry reports to OpenTelemetry: metrics at /metrics and over
// OTLP, spans, and logs of predictions, feedback and decisions. It is set up by
// the standard OTEL_* variables and sends nothing anywhere without them.
//
// The SDK's instruments cost hundreds of nanoseconds a call, so requests add to
// plain atomics, which are converted when a reader collects them.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	promexporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

const (
	scopeName = "github.com/turnout-gateway/turnout"
	// flushTimeout bounds the last export, so that a dead collector cannot hold up a stop.
	flushTimeout = 2 * time.Second
)

// Telemetry is one gateway's metrics, spans and logs.
type Telemetry struct {
	version string
	started time.Time
	handler http.Handler
	stops   []func(context.Context) error

	series   registry
	refusals sync.Map // code → *atomic.Uint64
	state    atomic.Pointer[func(context.Context) State]

	tracer  trace.Tracer // nil when no span is exported
	sampler sampler
	logger  log.Logger // nil when no log is exported
}

// Start sets up what the environment asks for. It waits for no collector.
func Start(ctx context.Context, version string) (*Telemetry, error) {
	if err := checkEndpoints(); err != nil {
		return nil, err
	}
	reportSDKProblems()
	t := &Telemetry{version: version, started: time.Now(), series: newRegistry()}
	res, err := resource.New(ctx,
		resource.WithAttributes(
			semconv.ServiceName("turnout"),
			semconv.ServiceVersion(version),
			// Without it, replicas would overwrite each other's series.
			semconv.ServiceInstanceID(uuid.NewString()),
		),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(),
	)
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	for _, start := range []func(context.Context, *resource.Resource) error{t.startMetrics, t.startTraces, t.startLogs} {
		if err := start(ctx, res); err != nil {
			t.Shutdown(ctx)
			return nil, err
		}
	}
	return t, nil
}

func (t *Telemetry) startMetrics(ctx context.Context, res *resource.Resource) error {
	scraped := prometheus.NewRegistry()
	scraped.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	t.handler = promhttp.HandlerFor(scraped, promhttp.HandlerOpts{})
	pull, err := promexporter.New(
		promexporter.WithRegisterer(scraped), promexporter.WithProducer(producer{t}), promexporter.WithoutScopeInfo())
	if err != nil {
		return fmt.Errorf("set up /metrics: %w", err)
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(res), sdkmetric.WithReader(pull)}
	if exported("METRICS") {
		push, err := newMetricReader(ctx, producer{t})
		if err != nil {
			return fmt.Errorf("set up the export of metrics (OTEL_METRICS_EXPORTER, OTEL_EXPORTER_OTLP_*): %w", err)
		}
		options = append(options, sdkmetric.WithReader(push))
	}
	t.stops = append(t.stops, sdkmetric.NewMeterProvider(options...).Shutdown)
	return nil
}

// Handler serves /metrics.
func (t *Telemetry) Handler() http.Handler { return t.handler }

// Shutdown sends what is buffered, for two seconds at most. A failure is logged
// and is not the gateway's, so the stop still counts as clean.
func (t *Telemetry) Shutdown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	failures := make([]error, len(t.stops))
	var stopping sync.WaitGroup
	for i, stop := range t.stops {
		stopping.Go(func() { failures[i] = stop(ctx) })
	}
	stopping.Wait()
	if err := errors.Join(failures...); err != nil {
		sdkProblems.report(err.Error())
	}
}
