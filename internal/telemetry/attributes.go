package telemetry

import (
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/turnout-gateway/turnout/internal/split"
)

// The GenAI conventions are unstable and have left the semconv package, so
// their names are kept here, as of version 1.41.
const (
	genAIDuration   = "gen_ai.client.operation.duration"
	genAIFirstChunk = "gen_ai.client.operation.time_to_first_chunk"
	genAITokenUsage = "gen_ai.client.token.usage"

	genAIProvider     = attribute.Key("gen_ai.provider.name")
	genAIModel        = attribute.Key("gen_ai.request.model")
	genAITokenType    = attribute.Key("gen_ai.token.type")
	genAIInput        = attribute.Key("gen_ai.usage.input_tokens")
	genAIOutput       = attribute.Key("gen_ai.usage.output_tokens")
	genAICacheRead    = attribute.Key("gen_ai.usage.cache_read.input_tokens")
	genAICacheWritten = attribute.Key("gen_ai.usage.cache_creation.input_tokens")
)

// The labels of metrics are short, because people type them.
const (
	splitLabel   = attribute.Key("split")
	variantLabel = attribute.Key("variant")
	backendLabel = attribute.Key("backend")
	outcomeLabel = attribute.Key("outcome")
)

const predictionID = attribute.Key("turnout.prediction.id")

// Labels name where a request went. Each comes from the configuration, never from a client.
type Labels struct {
	// Split is empty for the default backend, and Model when the client's is passed on.
	Split, Variant, Backend, Model string
	Protocol                       split.Protocol
}

func (l Labels) route() []attribute.KeyValue {
	return []attribute.KeyValue{splitLabel.String(l.Split), variantLabel.String(l.Variant), backendLabel.String(l.Backend)}
}

func (l Labels) genAI() (attrs []attribute.KeyValue) {
	if l.Protocol.IsLLM() {
		attrs = append(attrs, genAIProvider.String(string(l.Protocol)))
	}
	if l.Model != "" {
		attrs = append(attrs, genAIModel.String(l.Model))
	}
	return attrs
}

// ending is how a request ended.
type ending struct {
	status  int
	outcome split.Outcome
	failure split.Failure
	shadow  bool
}

func endingOf(p *split.Prediction) ending {
	e := ending{p.Status, p.Outcome, p.Failure, p.Reason == split.ReasonShadow}
	if e.outcome == split.Cancelled {
		e.failure = 0
	}
	return e
}

func (e ending) attributes() []attribute.KeyValue {
	attrs := make([]attribute.KeyValue, 0, 2)
	if e.status != 0 {
		attrs = append(attrs, semconv.HTTPResponseStatusCode(e.status))
	}
	if kind := e.errorType(); kind != "" {
		attrs = append(attrs, semconv.ErrorTypeKey.String(kind))
	}
	return attrs
}

// errorType is the backend's status where the client saw it, as the HTTP conventions ask.
func (e ending) errorType() string {
	if e.failure == split.BadStatus && e.status >= 400 {
		return strconv.Itoa(e.status)
	}
	return e.failure.String()
}

// flag describes an assignment as the evaluation of a feature flag.
func flag(p *split.Prediction) []attribute.KeyValue {
	return []attribute.KeyValue{
		semconv.FeatureFlagKey(p.Plan.Split),
		semconv.FeatureFlagResultVariant(p.Variant()),
		semconv.FeatureFlagResultReasonKey.String(string(p.Reason)),
		semconv.FeatureFlagVersion(p.Plan.Arms[p.Arm].Revision),
		semconv.FeatureFlagProviderName("turnout"),
	}
}

// spending lists the tokens and cost of p, as far as they are known.
func spending(p *split.Prediction) (attrs []attribute.KeyValue) {
	if u := p.Usage; u.Known {
		attrs = append(attrs, genAIInput.Int64(u.Input), genAIOutput.Int64(u.Output),
			genAICacheRead.Int64(u.Cached), genAICacheWritten.Int64(u.CacheWrite))
	}
	if p.CostKnown {
		attrs = append(attrs, attribute.Float64("turnout.cost_usd", p.Cost))
	}
	return attrs
}
