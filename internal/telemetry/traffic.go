package telemetry

import (
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/turnout-gateway/turnout/internal/split"
)

// The metrics of this replica's traffic.
var (
	requestsMetric   = metric{"turnout.requests", "{request}", "Requests by assigned variant and outcome."}
	errorsMetric     = metric{"turnout.errors", "{request}", "Errors by assigned variant and kind."}
	fallbacksMetric  = metric{"turnout.fallbacks", "{request}", "Requests that the control answered in place of this variant."}
	refusalsMetric   = metric{"turnout.refusals", "{request}", "Requests that the gateway refused itself, by error code."}
	costMetric       = metric{"turnout.cost_usd", "{USD}", "Cost of the tokens that a variant served, at its backend's prices."}
	cachedMetric     = metric{"turnout.cached_tokens", "{token}", "Input tokens read from the provider's cache."}
	durationMetric   = metric{"http.server.request.duration", "s", "Time from a request's arrival to the end of its answer."}
	shadowMetric     = metric{"turnout.shadow.duration", "s", "Duration of shadow copies."}
	operationMetric  = metric{genAIDuration, "s", "Duration of successful LLM calls."}
	firstTokenMetric = metric{genAIFirstChunk, "s", "Time to the first real token, or without a stream to the whole answer."}
	tokensMetric     = metric{genAITokenUsage, "{token}", "Tokens per answer, as the backend reported them."}
)

func (t *Telemetry) collectRefusals(c *collection) {
	for code, n := range t.refusals.Range {
		c.counter(refusalsMetric, float64(n.(*atomic.Uint64).Load()), attribute.String("code", code.(string)))
	}
}

func (s *counts) collect(c *collection) {
	// The model is on every metric, or a variant's old and new series would collide.
	labels := slices.Clip(append(s.labels.route(), s.labels.genAI()...))
	s.collectRequests(c, labels)
	c.counter(fallbacksMetric, float64(s.fallbacks.Load()), labels...)
	c.counter(costMetric, float64(s.nanoUSD.Load())/1e9, labels...)
	if cached := s.cached.Load(); cached > 0 {
		c.counter(cachedMetric, float64(cached), labels...)
	}
	c.histogram(firstTokenMetric, durationScale, s.firstToken.read(), labels...)
	c.histogram(tokensMetric, tokenScale, s.input.read(), append(labels, genAITokenType.String("input"))...)
	c.histogram(tokensMetric, tokenScale, s.output.read(), append(labels, genAITokenType.String("output"))...)
}

func (s *counts) collectRequests(c *collection, labels []attribute.KeyValue) {
	var (
		outcomes  [split.Cancelled + 1]uint64
		failures  = map[split.Failure]uint64{}
		succeeded distribution
	)
	for _, d := range *s.durations.Load() {
		read, name := d.read(), shadowMetric
		if !d.ending.shadow {
			name = durationMetric
			outcomes[d.ending.outcome] += read.count
			if d.ending.outcome == split.Error {
				failures[d.ending.failure] += read.count
			}
		}
		if d.ending.outcome == split.Success && s.labels.Protocol.IsLLM() {
			succeeded.include(&d.histogram)
		}
		ended := append(d.ending.attributes(), outcomeLabel.String(d.ending.outcome.String()))
		c.histogram(name, durationScale, read, append(labels, ended...)...)
	}
	c.histogram(operationMetric, durationScale, succeeded, labels...)
	// Zeros are exported too, so that rate() sees the first error.
	for outcome := split.Success; outcome <= split.Cancelled; outcome++ {
		c.counter(requestsMetric, float64(outcomes[outcome]), append(labels, outcomeLabel.String(outcome.String()))...)
	}
	for failure, n := range failures {
		c.counter(errorsMetric, float64(n), append(labels, semconv.ErrorTypeKey.String(failure.String()))...)
	}
}
