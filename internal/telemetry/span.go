package telemetry

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/turnout-gateway/turnout/internal/split"
)

func (t *Telemetry) startTraces(ctx context.Context, res *resource.Resource) (err error) {
	if !exported("TRACES") {
		return nil
	}
	if t.sampler, err = samplerFromEnvironment(); err != nil {
		return err
	}
	exporter, err := autoexport.NewSpanExporter(ctx)
	if err != nil {
		return fmt.Errorf("set up the export of traces (OTEL_TRACES_EXPORTER, OTEL_EXPORTER_OTLP_*): %w", err)
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(res),
		sdktrace.WithBatcher(exporter),
		sdktrace.WithSampler(sdktrace.AlwaysSample()), // StartSpan has decided
		sdktrace.WithIDGenerator(t.sampler),
	)
	t.tracer = provider.Tracer(scopeName, trace.WithInstrumentationVersion(t.version))
	t.stops = append(t.stops, provider.Shutdown)
	return nil
}

// Span is a sampled request: its server span and the client span of its
// current backend call. A nil Span does nothing.
type Span struct {
	tracer       trace.Tracer
	method       string
	server, call trace.Span
}

// Tracing reports whether spans are exported.
func (t *Telemetry) Tracing() bool { return t.tracer != nil }

// StartSpan starts the server span of a request that arrived at the given time.
// It returns nil when the request is not sampled, and the client's traceparent
// should then go on unchanged.
func (t *Telemetry) StartSpan(method, traceparent, tracestate []byte, at time.Time) *Span {
	if t.tracer == nil || !t.sampler.samples(traceparent) {
		return nil
	}
	parent := context.Background()
	if len(traceparent) > 0 {
		parent = propagation.TraceContext{}.Extract(parent,
			propagation.MapCarrier{"traceparent": string(traceparent), "tracestate": string(tracestate)})
	}
	s := &Span{tracer: t.tracer, method: knownMethod(method)}
	_, s.server = t.tracer.Start(parent, s.method, trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(at))
	return s
}

// knownMethod keeps a client's own words out of span names.
func knownMethod(method []byte) string {
	for _, known := range []string{
		http.MethodPost, http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodHead, http.MethodOptions, http.MethodConnect, http.MethodTrace,
	} {
		if string(method) == known {
			return known
		}
	}
	return "_OTHER"
}

// Call starts the client span of a backend call and returns the traceparent to
// send with it. An earlier call, which this one is the fallback of, ends as failed.
func (s *Span) Call(l Labels) (traceparent string) {
	if s == nil {
		return ""
	}
	if s.call != nil {
		s.call.SetStatus(codes.Error, "fell back to the control")
		s.call.End()
	}
	_, s.call = s.tracer.Start(trace.ContextWithSpan(context.Background(), s.server), s.method+" "+l.Backend,
		trace.WithSpanKind(trace.SpanKindClient))
	s.call.SetAttributes(append(l.genAI(), semconv.HTTPRequestMethodKey.String(s.method),
		attribute.String("turnout.backend", l.Backend), attribute.String("turnout.variant", l.Variant))...)
	id := s.call.SpanContext()
	return "00-" + id.TraceID().String() + "-" + id.SpanID().String() + "-" + id.TraceFlags().String()
}

// End ends the spans of a request with its labels, its record and its public
// id. For a request that the gateway refused, p needs only its Status.
func (s *Span) End(l Labels, p *split.Prediction, id []byte) {
	if s == nil {
		return
	}
	seen := endingOf(p)
	if p.FellBack() && p.Status > 0 && p.Status < http.StatusBadRequest {
		seen = ending{status: p.Status, outcome: split.Success} // the failure is on the first call's span
	}
	if s.call != nil {
		s.call.SetAttributes(append(spending(p), seen.attributes()...)...)
		if p.FirstToken > 0 {
			s.call.AddEvent("first token", trace.WithTimestamp(p.Time.Add(p.FirstToken)))
		}
		if seen.outcome == split.Error {
			s.call.SetStatus(codes.Error, "")
		}
		s.call.End()
	}
	attrs := append(seen.attributes(), semconv.HTTPRequestMethodKey.String(s.method))
	if p.Outcome != 0 {
		attrs = append(attrs, attribute.String("turnout.outcome", p.Outcome.String()))
	}
	if p.Plan != nil {
		assignment := flag(p)
		attrs = append(append(attrs, assignment...), predictionID.String(string(id)))
		s.server.SetName(s.method + " " + l.Split)
		s.server.AddEvent("feature_flag.evaluation", trace.WithTimestamp(p.Time), trace.WithAttributes(assignment...))
	}
	s.server.SetAttributes(attrs...)
	// By the HTTP conventions, a 4xx is not the server's error.
	if p.Status >= http.StatusInternalServerError || (seen.outcome == split.Error && p.Status < http.StatusBadRequest) {
		s.server.SetStatus(codes.Error, "")
	}
	s.server.End()
}
