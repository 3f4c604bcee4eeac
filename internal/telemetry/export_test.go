package telemetry

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	metrics "go.opentelemetry.io/proto/otlp/metrics/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	parentTrace     = "0af7651916cd43dd8448eb211c80319c"
	sampledParent   = "00-" + parentTrace + "-b7ad6b7169203331-01"
	unsampledParent = "00-" + parentTrace + "-b7ad6b7169203331-00"
)

func TestEverySignalReachesACollector(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			c := listen(t, protocol)
			tel := start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.url, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol,
				"OTEL_LOGS_EXPORTER=otlp", "OTEL_SERVICE_NAME=edge")
			p := answered()
			p.Entity = []byte("ada\xff")
			span := tel.StartSpan([]byte("POST"), []byte(sampledParent), []byte("vendor=1"), p.Time)
			sent := span.Call(concise)
			span.End(concise, p, []byte("id-1"))
			tel.Series(concise).Observe(p)
			tel.LogPrediction("id-1", p)
			tel.LogFeedback("id-1", split.Feedback{Reward: new(0.5), Label: bytes.Repeat([]byte("1"), split.MaxPlainAnswer+1)})
			tel.LogDecision(Decision{Time: p.Time, Split: "chat", Kind: "rolled_back", Message: "Rolled back."})
			tel.Shutdown(t.Context())

			if len(c.spans) != 2 || len(c.logs) != 3 {
				t.Fatalf("got %d spans and %d logs, want 2 and 3", len(c.spans), len(c.logs))
			}
			wantAttributes(t, c.resource, map[string]any{"service.name": "edge", "service.version": "1.2.3"})
			checkSpans(t, c.spans[1], c.spans[0], sent)
			wantAttributes(t, c.logs[0].GetAttributes(), map[string]any{
				"turnout.prediction.id": "id-1", "feature_flag.context.id": "ada\uFFFD", "turnout.probability": 0.25, "turnout.latency_ms": 250.0,
			})
			wantAttributes(t, c.logs[1].GetAttributes(), map[string]any{"turnout.reward": 0.5, "turnout.label": nil})
			wantAttributes(t, c.logs[2].GetAttributes(), map[string]any{"feature_flag.key": "chat", "turnout.decision.kind": "rolled_back"})
			i := slices.IndexFunc(c.metrics, func(m *metrics.Metric) bool { return m.GetName() == "http.server.request.duration" })
			if i < 0 || c.metrics[i].GetHistogram().GetDataPoints()[0].GetSum() != 0.25 {
				t.Errorf("no duration of 0.25 s among %v", c.metrics)
			}
		})
	}
}

func checkSpans(t *testing.T, server, client *traces.Span, sent string) {
	t.Helper()
	if hex.EncodeToString(server.GetParentSpanId()) != "b7ad6b7169203331" || !bytes.Equal(client.GetParentSpanId(), server.GetSpanId()) {
		t.Error("the spans do not descend from the client's")
	}
	if want := fmt.Sprintf("00-%s-%x-01", parentTrace, client.GetSpanId()); sent != want {
		t.Errorf("the backend got traceparent %s, want %s", sent, want)
	}
	if server.GetName() != "POST chat" || server.GetTraceState() != "vendor=1" || server.GetEvents()[0].GetName() != "feature_flag.evaluation" {
		t.Errorf("server span: %v", server)
	}
	wantAttributes(t, server.GetAttributes(), map[string]any{
		"feature_flag.key": "chat", "feature_flag.result.variant": "concise", "feature_flag.version": "r1",
		"http.response.status_code": 200, "turnout.prediction.id": "id-1", "feature_flag.context.id": nil,
	})
	wantAttributes(t, client.GetAttributes(), map[string]any{
		"gen_ai.request.model": "small", "gen_ai.usage.output_tokens": 20, "turnout.cost_usd": 0.0005,
	})
}

func TestSpansFailWhereTheFailureWas(t *testing.T) {
	for name, c := range map[string]struct {
		p     split.Prediction
		calls int
		want  []bool // the calls, then the server span
	}{
		"fallback":    {split.Prediction{Plan: plan, Arm: 1, Outcome: split.Error, Failure: split.BadStatus, Status: 200}, 2, []bool{true, false, false}},
		"backend 401": {split.Prediction{Outcome: split.Error, Failure: split.BadStatus, Status: 401}, 1, []bool{true, false}},
		"cut stream":  {split.Prediction{Outcome: split.Error, Failure: split.CutShort, Status: 200}, 1, []bool{true, true}},
		"client left": {split.Prediction{Outcome: split.Cancelled}, 1, []bool{false, false}},
		"refused":     {split.Prediction{Status: 503}, 0, []bool{true}},
	} {
		t.Run(name, func(t *testing.T) {
			collector := listen(t, "http/protobuf")
			tel := start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.url)
			span := tel.StartSpan([]byte("SECRET"), nil, nil, time.Now())
			for range c.calls {
				span.Call(concise)
			}
			span.End(concise, &c.p, nil)
			tel.Shutdown(t.Context())
			var failed []bool
			for _, s := range collector.spans {
				failed = append(failed, s.GetStatus().GetCode() == traces.Status_STATUS_CODE_ERROR)
				if strings.Contains(s.String(), "SECRET") {
					t.Errorf("the client's own method is in %v", s)
				}
			}
			if !slices.Equal(failed, c.want) {
				t.Errorf("failed spans: %v, want %v", failed, c.want)
			}
		})
	}
}

func TestOnlyWhatIsAskedForIsExported(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://collector.invalid"
	for env, want := range map[string][]string{
		"OTEL_SERVICE_NAME=edge":                     nil,
		endpoint:                                     {"TRACES", "METRICS"},
		endpoint + " OTEL_SDK_DISABLED=TRUE":         nil,
		endpoint + " OTEL_TRACES_EXPORTER=none":      {"METRICS"},
		endpoint + " OTEL_LOGS_EXPORTER=otlp":        {"TRACES", "METRICS", "LOGS"},
		"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=http://c/": {"LOGS"},
	} {
		setenv(t, strings.Fields(env)...)
		got := slices.DeleteFunc([]string{"TRACES", "METRICS", "LOGS"}, func(signal string) bool { return !exported(signal) })
		if !slices.Equal(got, want) {
			t.Errorf("%s exports %v, want %v", env, got, want)
		}
	}
	if tel := start(t); tel.Tracing() || tel.Logging() || tel.StartSpan(nil, []byte(sampledParent), nil, time.Now()) != nil {
		t.Error("something is exported by default")
	}
}

func TestAMistakenVariableIsNamed(t *testing.T) {
	endpoint := "OTEL_EXPORTER_OTLP_ENDPOINT=" + listen(t, "http/protobuf").url
	for _, mistake := range []string{
		"OTEL_TRACES_SAMPLER=sometimes", "OTEL_TRACES_SAMPLER_ARG=1%", "OTEL_TRACES_SAMPLER_ARG=NaN", "OTEL_LOGS_EXPORTER=otpl",
		"OTEL_EXPORTER_OTLP_ENDPOINT=collector.invalid:4317", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=collector.invalid",
	} {
		setenv(t, endpoint, "OTEL_TRACES_SAMPLER=traceidratio", mistake)
		name, _, _ := strings.Cut(mistake, "=")
		if _, err := Start(t.Context(), ""); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got error %v", mistake, err)
		}
	}
}

func TestSamplingAgreesWithTheSDK(t *testing.T) {
	setenv(t, "OTEL_TRACES_SAMPLER=traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.1")
	s, err := samplerFromEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	sdkSamples := func(id trace.TraceID) bool {
		return sdktrace.TraceIDRatioBased(0.1).ShouldSample(sdktrace.SamplingParameters{TraceID: id}).Decision == sdktrace.RecordAndSample
	}
	roots := 0
	for range 10000 {
		id, _ := sampler{bound: 1 << 63}.NewIDs(t.Context())
		if got := s.samples([]byte("00-" + id.String() + "-b7ad6b7169203331-01")); got != sdkSamples(id) {
			t.Fatalf("trace %s: sampled is %v, unlike in the SDK", id, got)
		}
		if own, _ := s.NewIDs(t.Context()); !sdkSamples(own) {
			t.Fatalf("a service further down would drop our trace %s", own)
		}
		if s.samples([]byte("not a traceparent")) {
			roots++
		}
	}
	if roots < 800 || roots > 1200 { // over six standard deviations
		t.Errorf("sampled %d of 10,000 new traces, want about 1,000", roots)
	}
	if s.followParent = true; !s.samples([]byte(sampledParent)) || s.samples([]byte(unsampledParent)) {
		t.Error("a parent-based sampler overrules the parent")
	}
}

// captureProblems returns the log, with the rate limit reset.
func captureProblems(t *testing.T) func() string {
	t.Helper()
	var log bytes.Buffer
	before := slog.Default()
	t.Cleanup(func() { slog.SetDefault(before) })
	sdkProblems.mu.Lock()
	defer sdkProblems.mu.Unlock()
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	sdkProblems.last = time.Time{}
	return func() string {
		sdkProblems.mu.Lock()
		defer sdkProblems.mu.Unlock()
		return log.String()
	}
}

func TestAFrozenCollectorHoldsUpNothing(t *testing.T) {
	frozen := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(frozen.Close)
	log := captureProblems(t)
	// With these timeouts, anything that waited for the collector would hang the test.
	tel := start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+frozen.URL, "OTEL_LOGS_EXPORTER=otlp", "OTEL_EXPORTER_OTLP_TIMEOUT=3600000",
		"OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_BLRP_EXPORT_TIMEOUT=3600000", "OTEL_METRIC_EXPORT_TIMEOUT=3600000",
		"OTEL_BSP_MAX_QUEUE_SIZE=16", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=4", "OTEL_BLRP_MAX_QUEUE_SIZE=16", "OTEL_BLRP_MAX_EXPORT_BATCH_SIZE=4")
	for p := range slices.Values(slices.Repeat([]*split.Prediction{answered()}, 500)) {
		tel.StartSpan([]byte("POST"), nil, nil, p.Time).End(concise, p, nil)
		tel.LogPrediction("id", p)
	}
	tel.Shutdown(t.Context())
	if lines := strings.Count(log(), "\n"); lines != 1 {
		t.Errorf("logged %d lines, want 1:\n%s", lines, log())
	}
}

func TestAMalformedHeaderIsReportedWithoutItsValue(t *testing.T) {
	log := captureProblems(t)
	start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+listen(t, "http/protobuf").url, "OTEL_EXPORTER_OTLP_HEADERS=Authorization: Bearer hunter2")
	if got := log(); got == "" || strings.Contains(got, "hunter2") {
		t.Errorf("logged %q", got)
	}
}
