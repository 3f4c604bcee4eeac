package tally

import (
	"math"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Metrics are the figures of a variant or a split. Nil means unknown.
type Metrics struct {
	Requests    int64            `json:"requests"`
	Successes   int64            `json:"successes"`
	Errors      int64            `json:"errors"`
	Cancelled   int64            `json:"cancelled"`
	Fallbacks   int64            `json:"fallbacks" doc:"Errors that the control then answered."`
	Failures    map[string]int64 `json:"failures" doc:"Errors by kind."`
	SuccessRate *float64         `json:"success_rate" doc:"Successes over successes and errors."`

	Latency    Timing `json:"latency_ms"`
	FirstByte  Timing `json:"first_byte_ms"`
	FirstToken Timing `json:"first_token_ms"`

	InputTokens      *int64   `json:"input_tokens" doc:"Includes cached and cache-write tokens."`
	CachedTokens     *int64   `json:"cached_tokens"`
	CacheWriteTokens *int64   `json:"cache_write_tokens"`
	OutputTokens     *int64   `json:"output_tokens"`
	TokensMean       *float64 `json:"tokens_mean" doc:"Input and output tokens per request that reported them."`
	WithoutUsage     int64    `json:"requests_without_usage" doc:"Requests that the token totals lack."`
	Cost             *float64 `json:"cost_usd"`
	CostMean         *float64 `json:"cost_usd_mean" doc:"Per request whose cost is known."`
	WithoutCost      int64    `json:"requests_without_cost" doc:"Requests that the cost lacks, for want of usage or a price."`

	Rewards       int64    `json:"rewards"`
	JudgedRewards int64    `json:"judged_rewards" doc:"The rewards that came from the LLM judge."`
	RewardMean    *float64 `json:"reward_mean"`
	Labels        int64    `json:"labels"`
	Accuracy      *float64 `json:"accuracy"`
}

// Timing summarises durations in milliseconds. Quantiles are within 5%.
type Timing struct {
	Mean *float64 `json:"mean"`
	P50  *float64 `json:"p50"`
	P95  *float64 `json:"p95"`
	P99  *float64 `json:"p99"`
}

// Known returns v, or nil if it is not a finite number.
func Known(v float64) *float64 {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return nil
	}
	return &v
}

// Mean returns the figure by which variants are ranked on a metric, or nil.
func (m *Metrics) Mean(metric split.Metric) *float64 {
	switch metric {
	case split.MetricAccuracy:
		return m.Accuracy
	case split.MetricReward:
		return m.RewardMean
	case split.MetricLatency:
		return m.Latency.Mean
	case split.MetricTokens:
		return m.TokensMean
	case split.MetricCost:
		return m.CostMean
	default:
		return m.SuccessRate
	}
}

func (a *armSums) metrics() Metrics {
	s := &a.sums
	return Metrics{
		Requests:    a.requests(),
		Successes:   int64(s[sumSuccesses]),
		Errors:      int64(s[sumErrors]),
		Cancelled:   int64(s[sumCancelled]),
		Fallbacks:   int64(s[sumFallbacks]),
		Failures:    a.failures(),
		SuccessRate: Known(s[sumSuccesses] / (s[sumSuccesses] + s[sumErrors])),

		Latency:    timing(&a.latency, s[sumLatency]),
		FirstByte:  timing(&a.firstByte, s[sumFirstByte]),
		FirstToken: timing(&a.firstToken, s[sumFirstToken]),

		InputTokens:      a.tokens(sumInput),
		CachedTokens:     a.tokens(sumCached),
		CacheWriteTokens: a.tokens(sumCacheWrite),
		OutputTokens:     a.tokens(sumOutput),
		TokensMean:       Known((s[sumInput] + s[sumOutput]) / s[sumWithUsage]),
		WithoutUsage:     int64(s[sumWithoutUsage]),
		Cost:             a.cost(),
		CostMean:         Known(s[sumCost] / s[sumWithCost]),
		WithoutCost:      int64(s[sumWithoutCost]),

		Rewards:       int64(s[sumRewards]),
		JudgedRewards: int64(s[sumJudged]),
		RewardMean:    a.share(sumReward, sumRewards),
		Labels:        int64(s[sumLabels]),
		Accuracy:      a.share(sumAccuracy, sumScored),
	}
}

func (a *armSums) requests() int64 {
	return int64(a.sums[sumSuccesses] + a.sums[sumErrors] + a.sums[sumCancelled])
}

func (a *armSums) failures() map[string]int64 {
	failures := map[string]int64{}
	for kind := split.BadStatus; kind <= split.Overloaded; kind++ {
		if n := a.sums[sumFailures+int(kind)]; n > 0 {
			failures[kind.String()] = int64(n)
		}
	}
	return failures
}

func (a *armSums) tokens(sum int) *int64 {
	if a.sums[sumWithUsage] == 0 {
		return nil
	}
	return new(int64(a.sums[sum]))
}

func (a *armSums) cost() *float64 {
	if a.sums[sumWithCost] == 0 {
		return nil
	}
	return Known(a.sums[sumCost])
}

// share is a mean of values from 0 to 1, kept there despite the rounding of replacements.
func (a *armSums) share(sum, count int) *float64 {
	if a.sums[count] <= 0 {
		return nil
	}
	return Known(min(1, max(0, a.sums[sum]/a.sums[count])))
}

func timing(histogram *Row, sum float64) Timing {
	return Timing{
		Mean: Known(sum / histogram.Sum()),
		P50:  Known(histogram.Quantile(0.5)),
		P95:  Known(histogram.Quantile(0.95)),
		P99:  Known(histogram.Quantile(0.99)),
	}
}
