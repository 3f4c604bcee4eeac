package telemetry

import (
	"context"
	"os"
	"strings"
	"sync"

	"go.opentelemetry.io/contrib/exporters/autoexport"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

// exported reports whether the environment asks for a signal: TRACES, METRICS
// or LOGS. The SDK's own default is to export to localhost unasked.
func exported(signal string) bool {
	if setting("OTEL_SDK_DISABLED") == "true" {
		return false
	}
	if exporter := setting("OTEL_" + signal + "_EXPORTER"); exporter != "" {
		return exporter != "none"
	}
	if setting("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT") != "" {
		return true
	}
	// Logs are a record per request and name entities, so a shared endpoint is not consent.
	return signal != "LOGS" && setting("OTEL_EXPORTER_OTLP_ENDPOINT") != ""
}

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// fallbackProducer guards the global through which autoexport takes a producer.
var fallbackProducer sync.Mutex

func newMetricReader(ctx context.Context, p sdkmetric.Producer) (sdkmetric.Reader, error) {
	fallbackProducer.Lock()
	defer fallbackProducer.Unlock()
	autoexport.WithFallbackMetricProducer(func(context.Context) (sdkmetric.Producer, error) { return p, nil })
	return autoexport.NewMetricReader(ctx)
}
