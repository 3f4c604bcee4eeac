package telemetry

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	collectlogs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	collectmetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	collecttraces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	metrics "go.opentelemetry.io/proto/otlp/metrics/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// setenv leaves only the given OTEL_* variables set.
func setenv(t *testing.T, env ...string) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// collector is an OTLP receiver. Read it once the sender has shut down.
type collector struct {
	url string

	mu       sync.Mutex
	resource []*common.KeyValue
	spans    []*traces.Span
	metrics  []*metrics.Metric
	logs     []*logs.LogRecord
}

func listen(t *testing.T, protocol string) *collector {
	t.Helper()
	c := &collector{}
	if protocol != "grpc" {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if err := c.receive(r.URL.Path, func(m proto.Message) error { return proto.Unmarshal(body, m) }); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		}))
		t.Cleanup(server.Close)
		c.url = server.URL
		return c
	}
	l, err := (&net.ListenConfig{}).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		if err := c.receive(method, func(m proto.Message) error { return stream.RecvMsg(m) }); err != nil {
			return err
		}
		return stream.SendMsg(&collectlogs.ExportLogsServiceResponse{}) // empty, as are those of the other signals
	}))
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	c.url = "http://" + l.Addr().String()
	return c
}

func (c *collector) receive(path string, decode func(proto.Message) error) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case strings.Contains(path, "trace"):
		var request collecttraces.ExportTraceServiceRequest
		err = decode(&request)
		for _, r := range request.GetResourceSpans() {
			c.spans = append(c.spans, r.GetScopeSpans()[0].GetSpans()...)
		}
	case strings.Contains(path, "metrics"):
		var request collectmetrics.ExportMetricsServiceRequest
		err = decode(&request)
		for _, r := range request.GetResourceMetrics() {
			c.resource = r.GetResource().GetAttributes()
			for _, scope := range r.GetScopeMetrics() {
				c.metrics = append(c.metrics, scope.GetMetrics()...)
			}
		}
	default:
		var request collectlogs.ExportLogsServiceRequest
		err = decode(&request)
		for _, r := range request.GetResourceLogs() {
			c.logs = append(c.logs, r.GetScopeLogs()[0].GetLogRecords()...)
		}
	}
	return err
}

// wantAttributes checks attributes, whose values are strings, ints or float64s. Nil means absent.
func wantAttributes(t *testing.T, attrs []*common.KeyValue, want map[string]any) {
	t.Helper()
	got := map[string]any{}
	for _, attr := range attrs {
		switch v := attr.GetValue().GetValue().(type) {
		case *common.AnyValue_IntValue:
			got[attr.GetKey()] = int(v.IntValue)
		case *common.AnyValue_DoubleValue:
			got[attr.GetKey()] = v.DoubleValue
		default:
			got[attr.GetKey()] = attr.GetValue().GetStringValue()
		}
	}
	for key, value := range want {
		if got[key] != value {
			t.Errorf("%s = %v, want %v", key, got[key], value)
		}
	}
}
