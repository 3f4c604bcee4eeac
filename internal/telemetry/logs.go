package telemetry

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/turnout-gateway/turnout/internal/split"
)

// logQueue holds the burst of one flush of a busy gateway, which the SDK's 2,048 would not.
const logQueue = 32768

func (t *Telemetry) startLogs(ctx context.Context, res *resource.Resource) error {
	if !exported("LOGS") {
		return nil
	}
	exporter, err := autoexport.NewLogExporter(ctx)
	if err != nil {
		return fmt.Errorf("set up the export of logs (OTEL_LOGS_EXPORTER, OTEL_EXPORTER_OTLP_*): %w", err)
	}
	var options []sdklog.BatchProcessorOption
	if setting("OTEL_BLRP_MAX_QUEUE_SIZE") == "" {
		options = append(options, sdklog.WithMaxQueueSize(logQueue))
	}
	provider := sdklog.NewLoggerProvider(
		sdklog.WithResource(res), sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter, options...)))
	t.logger = provider.Logger(scopeName, log.WithInstrumentationVersion(t.version))
	t.stops = append(t.stops, provider.Shutdown)
	return nil
}

// Logging reports whether logs are exported. The Log methods do nothing when
// they are not. They never block, but allocate: keep them off the request path.
func (t *Telemetry) Logging() bool { return t.logger != nil }

// LogPrediction exports the record of a request, without its bodies or answer.
func (t *Telemetry) LogPrediction(id string, p *split.Prediction) {
	if !t.Logging() {
		return
	}
	attrs := append(flag(p),
		predictionID.String(id),
		attribute.String("turnout.served_by", p.Plan.Arms[p.ServedBy].Name),
		attribute.String("turnout.outcome", p.Outcome.String()),
		attribute.Float64("turnout.latency_ms", p.Latency.Seconds()*1e3),
	)
	if len(p.Entity) > 0 {
		attrs = append(attrs, semconv.FeatureFlagContextID(text(p.Entity)))
	}
	if p.Odds != nil {
		attrs = append(attrs, attribute.Float64("turnout.probability", p.Odds.Of(p.Variant())))
	}
	if p.FirstToken > 0 {
		attrs = append(attrs, attribute.Float64("turnout.first_token_ms", p.FirstToken.Seconds()*1e3))
	}
	attrs = append(append(attrs, endingOf(p).attributes()...), spending(p)...)
	t.emit("turnout.prediction", p.Time, p.Outcome.String(), attrs)
}

// LogFeedback exports feedback on the prediction with this id. A later record for the id replaces it.
func (t *Telemetry) LogFeedback(id string, f split.Feedback) {
	if !t.Logging() {
		return
	}
	attrs := []attribute.KeyValue{predictionID.String(id), attribute.Bool("turnout.judged", f.Judged)}
	if f.Reward != nil {
		attrs = append(attrs, attribute.Float64("turnout.reward", *f.Reward))
	}
	if len(f.Label) > 0 && len(f.Label) <= split.MaxPlainAnswer {
		attrs = append(attrs, attribute.String("turnout.label", text(f.Label)))
	}
	t.emit("turnout.feedback", time.Now(), "feedback", attrs)
}

// Decision is a change to a split, made by the gateway or by a person.
type Decision struct {
	Time                 time.Time
	Split, Kind, Message string
	// Evidence is the JSON that the decision is stored with, if any.
	Evidence []byte
}

// LogDecision exports a decision. Call it on the one replica that stored it.
func (t *Telemetry) LogDecision(d Decision) {
	if !t.Logging() {
		return
	}
	attrs := []attribute.KeyValue{semconv.FeatureFlagKey(d.Split), attribute.String("turnout.decision.kind", d.Kind)}
	if len(d.Evidence) > 0 {
		attrs = append(attrs, attribute.String("turnout.decision.evidence", text(d.Evidence)))
	}
	t.emit("turnout.decision", d.Time, d.Message, attrs)
}

func (t *Telemetry) emit(event string, at time.Time, body string, attrs []attribute.KeyValue) {
	var record log.Record
	record.SetEventName(event)
	record.SetTimestamp(at)
	record.SetSeverity(log.SeverityInfo)
	record.SetBody(attribute.StringValue(body))
	record.AddAttributes(attrs...)
	t.logger.Emit(context.Background(), record)
}

// text makes a client's bytes fit for protobuf, where one invalid string fails the whole batch.
func text(b []byte) string { return strings.ToValidUTF8(string(b), "\uFFFD") }
