package telemetry

import (
	"context"
	"fmt"
	"net/url"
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

// checkEndpoints refuses an address that the SDK would pass over, to export to localhost or nowhere.
func checkEndpoints() error {
	for _, signal := range []string{"METRICS", "TRACES", "LOGS"} {
		name := "OTEL_EXPORTER_OTLP_" + signal + "_ENDPOINT"
		if setting(name) == "" {
			name = "OTEL_EXPORTER_OTLP_ENDPOINT"
		}
		if !exported(signal) || setting(name) == "" {
			continue
		}
		if u, err := url.Parse(setting(name)); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return fmt.Errorf("%s must be a URL that starts with http:// or https://, also for gRPC", name)
		}
	}
	return nil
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
