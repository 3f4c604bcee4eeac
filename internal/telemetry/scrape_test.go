package telemetry

import (
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	promexporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/turnout-gateway/turnout/internal/split"
)

// withEveryMetric gives each metric a value, and one label every character that needs an escape.
func withEveryMetric(t *testing.T) *Telemetry {
	t.Helper()
	tel := start(t)
	all := []*Series{tel.Series(current), tel.Series(concise), tel.Series(Labels{Backend: "b", Model: "é\"\n\\"})}
	t.Cleanup(func() { runtime.KeepAlive(all) })
	for _, s := range all {
		s.Observe(answered())
		s.Observe(&split.Prediction{Outcome: split.Error, Failure: split.BadStatus, Status: 429, Latency: time.Hour})
		s.Observe(&split.Prediction{Outcome: split.Cancelled})
		s.Observe(&split.Prediction{Outcome: split.Success, Status: 200, Reason: split.ReasonShadow})
	}
	tel.Refused("missing_entity")
	tel.Watch(func(context.Context) State {
		return State{BudgetSpent: new(0.5), BudgetLeft: new(4.5), Dropped: 1 << 40, Splits: []SplitState{{
			Name: "chat", Canary: &CanaryState{State: "paused"},
			Variants: []VariantState{{Name: "current", Share: new(1.0 / 3), Rewards: 3, RewardMean: new(1e-7)}},
		}}}
	})
	return tel
}

// gatewayLines sorts the lines of a page, without those about the process.
func gatewayLines(page string) []string {
	return slices.DeleteFunc(slices.Sorted(strings.Lines(page)), func(line string) bool {
		name := strings.TrimPrefix(strings.TrimPrefix(line, "# HELP "), "# TYPE ")
		return strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_") || strings.HasPrefix(name, "target_info")
	})
}

func TestAScrapeHasTheLinesThatOpenTelemetrysExporterWrites(t *testing.T) {
	tel := withEveryMetric(t)
	registry := prometheus.NewRegistry()
	exporter, err := promexporter.New(
		promexporter.WithRegisterer(registry), promexporter.WithProducer(producer{tel}), promexporter.WithoutScopeInfo())
	if err != nil {
		t.Fatal(err)
	}
	sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))
	want := gatewayLines(scrape(t, &Telemetry{handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}))
	if got := gatewayLines(scrape(t, tel)); len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, ""), strings.Join(want, ""))
	}
}

func TestAScraperThatPrefersAnotherFormatGetsOneCompressedText(t *testing.T) {
	tel := withEveryMetric(t)
	r, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	r.Header.Set("Accept", "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited,text/plain;q=0.5")
	r.Header.Set("Accept-Encoding", "gzip")
	tel.Handler().ServeHTTP(w, r)
	if kind := w.Header().Get("Content-Type"); !strings.HasPrefix(kind, "text/plain; version=0.0.4") {
		t.Errorf("the content type is %q", kind)
	}
	text, err := gzip.NewReader(w.Body)
	if err != nil {
		t.Fatal(err)
	}
	page, err := io.ReadAll(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, query := range []string{"go_goroutines", `target_info service_name="turnout"`, "turnout_requests_total"} {
		if _, found := sum(string(page), query); !found {
			t.Errorf("the page lacks %s", query)
		}
	}
}
