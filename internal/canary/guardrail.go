package canary

import (
	"math"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Metric names what a guardrail measures.
type Metric string

// The guardrails. The last three apply only when their margin is set.
const (
	ErrorRate  Metric = "error_rate"
	Unanswered Metric = "unanswered_rate"
	LatencyP95 Metric = "latency_p95"
	FirstToken Metric = "first_token_p95"
	Cost       Metric = "cost"
	Reward     Metric = "reward"
)

const p95 = 0.95

// guardrail is one metric of both sides, in a form where higher is worse.
// Bounds are worked out on demand, since most checks need none.
type guardrail struct {
	metric             Metric
	margin             float64
	candidate, control side
	// difference is set where the sides' own bounds do not give that of their difference.
	difference func(boundary float64) stats.Interval
}

// side is one variant's estimate of a metric.
type side struct {
	value, count float64
	buckets      int
	bounds       func(boundary float64) stats.Interval
}

func (g *guardrail) measured() bool { return g.candidate.count > 0 && g.control.count > 0 }

func (g *guardrail) buckets() int { return min(g.candidate.buckets, g.control.buckets) }

// excess is how much worse the candidate looks.
func (g *guardrail) excess() float64 { return g.candidate.value - g.control.value }

func (g *guardrail) bounds(boundary float64) stats.Interval {
	if g.difference != nil {
		return g.difference(boundary)
	}
	return g.candidate.bounds(boundary).Minus(g.control.bounds(boundary))
}

// rateSide takes each observation to be worth so many coin flips, or fewer
// where those of one entity go together.
func rateSide(t *stats.Trials, clustered bool, worth float64) side {
	n, x := t.Totals()
	rate := min(max(x/n, 0), 1)
	return side{value: rate, count: n, buckets: t.Occupied(), bounds: func(boundary float64) stats.Interval {
		effect := 1 / worth
		if clustered {
			effect = max(effect, t.DesignEffect())
		}
		return stats.RateInterval(rate, n/effect, boundary)
	}}
}

func shortfallSide(a *tally.StageArm) side {
	n, sum := a.Shortfall.Totals()
	return rateSide(&a.Shortfall, a.Clustered, stats.Concentration(n, sum, a.ShortfallSquares))
}

func p95Side(t *tally.Times, clustered bool, buckets int) side {
	n, value := t.All.Sum(), t.All.Quantile(p95)
	return side{value: value, count: n, buckets: buckets, bounds: func(boundary float64) stats.Interval {
		effect := 1.0
		if clustered {
			slow := t.Above(value)
			effect = max(effect, slow.DesignEffect())
		}
		levels := stats.LevelInterval(p95, n/effect, boundary)
		bounds := stats.Interval{Estimate: value, High: math.Inf(1)}
		if levels.Low > 0 {
			bounds.Low = t.All.Quantile(levels.Low)
		}
		if levels.High < 1 {
			bounds.High = t.All.Quantile(levels.High)
		}
		return bounds
	}}
}

func costSide(s *stats.Sample) side {
	n, sum := s.Totals()
	return side{value: sum / n, count: n, buckets: s.Occupied(), bounds: func(float64) stats.Interval {
		return stats.Interval{Estimate: sum / n, Low: math.NaN(), High: math.NaN()}
	}}
}

// guardrails lists the metrics in the order in which they are blamed.
func (j *Judge) guardrails(e *Evidence) []guardrail {
	one, zero := &e.Candidate, &e.Control
	rates := func(metric Metric, margin float64, candidate, control *stats.Trials) guardrail {
		return guardrail{
			metric: metric, margin: margin,
			candidate: rateSide(candidate, one.Clustered, 1), control: rateSide(control, zero.Clustered, 1),
		}
	}
	errors := rates(ErrorRate, *j.settings.ErrorRateDelta, &one.Errors, &zero.Errors)
	unanswered := rates(Unanswered, errors.margin, &one.Unanswered, &zero.Unanswered)
	times := func(metric Metric, allowed split.Allowance, candidate, control *tally.Times) guardrail {
		g := guardrail{
			metric:    metric,
			candidate: p95Side(candidate, one.Clustered, unanswered.candidate.buckets),
			control:   p95Side(control, zero.Clustered, unanswered.control.buckets),
		}
		g.margin = allowed.Over(g.control.value)
		return g
	}
	latency := times(LatencyP95, j.latency, &one.Latency, &zero.Latency)
	// A candidate that is slower by the latency margin has that much more of the stage in flight.
	unanswered.margin = min(1, unanswered.margin+latency.margin/max(1, tally.Milliseconds(e.Age)))

	all := append(make([]guardrail, 0, 6), errors, latency, unanswered)
	if j.settings.FirstTokenP95Delta != "" {
		all = append(all, times(FirstToken, j.firstToken, &one.FirstToken, &zero.FirstToken))
	}
	if j.settings.CostDelta != "" {
		g := guardrail{metric: Cost, candidate: costSide(&one.Cost), control: costSide(&zero.Cost)}
		g.margin = j.cost.Over(g.control.value)
		g.difference = func(boundary float64) stats.Interval {
			return stats.Compare(&one.Cost, &zero.Cost).Interval(boundary)
		}
		all = append(all, g)
	}
	if margin := j.settings.RewardDelta; margin != nil {
		all = append(all, guardrail{metric: Reward, margin: *margin, candidate: shortfallSide(one), control: shortfallSide(zero)})
	}
	return all
}
