package judge

import (
	"fmt"
	"math"

	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Tie is the winner when the mean scores differ by less than [stats.TieMargin].
const Tie = "tie"

// PairedVerdict is what the scores of pairs of answers say.
type PairedVerdict struct {
	Winner      *string       `json:"winner" doc:"A variant's name, or tie when delta is within 0.02. Null when nothing was scored."`
	Verdict     stats.Support `json:"verdict" enum:"supported,equivalent,inconclusive" doc:"Whether the evidence bears the winner out."`
	Summary     string        `json:"summary"`
	ControlName string        `json:"control_name"`
	VariantName string        `json:"variant_name"`
	ControlAvg  *float64      `json:"control_avg"`
	VariantAvg  *float64      `json:"variant_avg"`
	Delta       *float64      `json:"delta" doc:"The variant's mean score less the control's."`
	Interval    []float64     `json:"interval" doc:"The low and high end of delta's 95% interval. Null when the deltas do not vary."`
	EffectSize  *float64      `json:"effect_size" doc:"Cohen's d over the pairs' deltas."`
	Effect      *string       `json:"effect" doc:"The effect size as a word: negligible, small, medium or large."`

	Pairs          int64    `json:"pairs" doc:"Pairs of answers that were both scored."`
	Wins           int64    `json:"wins" doc:"Pairs in which the variant scored higher."`
	Ties           int64    `json:"ties"`
	Losses         int64    `json:"losses"`
	ControlWinRate *float64 `json:"control_win_rate"`
	VariantWinRate *float64 `json:"variant_win_rate"`
	PairsNeeded    *float64 `json:"pairs_needed" doc:"How many pairs would show a difference of this size four times in five."`
}

// WatchedVerdict reads pairs that keep coming, as a shadow's do. It may be looked at any number of times.
func WatchedVerdict(control, variant string, pairs tally.JudgedPairs) PairedVerdict {
	v := newVerdict(control, variant, pairs, stats.Paired.WatchedInterval)
	v.PairsNeeded = nil // that figure is for a single look
	v.Summary = v.summary()
	return v
}

func newVerdict(control, variant string, pairs tally.JudgedPairs, bound func(stats.Paired) stats.Interval) PairedVerdict {
	v := PairedVerdict{
		Verdict: stats.Inconclusive, ControlName: control, VariantName: variant,
		Pairs: pairs.Count, Wins: pairs.Wins, Losses: pairs.Losses, Ties: pairs.Count - pairs.Wins - pairs.Losses,
	}
	if pairs.Count == 0 {
		return v
	}
	p := stats.Paired{N: float64(pairs.Count), Sum: pairs.DeltaSum, SumSquares: pairs.DeltaSquaredSum}
	v.ControlAvg, v.VariantAvg, v.Delta = rounded(pairs.LiveSum/p.N), rounded((pairs.LiveSum+p.Sum)/p.N), rounded(p.Mean())
	v.ControlWinRate, v.VariantWinRate = rounded(float64(v.Losses)/p.N), rounded(float64(v.Wins)/p.N)
	if v.EffectSize = rounded(p.EffectSize()); v.EffectSize != nil {
		interval := bound(p)
		v.Interval, v.Verdict = []float64{*rounded(interval.Low), *rounded(interval.High)}, p.Verdict(interval)
		v.Effect, v.PairsNeeded = new(stats.EffectWord(*v.EffectSize)), rounded(p.Needed())
	}
	switch {
	case p.Tied():
		v.Winner = new(Tie)
	case p.Mean() > 0:
		v.Winner = &variant
	default:
		v.Winner = &control
	}
	return v
}

// rounded drops the noise of floating point, as in 0.9 - 0.7. It is nil for NaN.
func rounded(x float64) *float64 { return tally.Known(math.Round(x*1e12)/1e12 + 0) }

// tied goes by the scores, since a variant may itself be named "tie".
func (v *PairedVerdict) tied() bool { return stats.Paired{N: 1, Sum: *v.Delta}.Tied() }

func (v *PairedVerdict) summary() string {
	if v.Winner == nil {
		return "No pair of answers was scored."
	}
	figures := fmt.Sprintf("%s %.3f, %s %.3f over %s; delta %+.3f", v.ControlName, *v.ControlAvg, v.VariantName, *v.VariantAvg, count(v.Pairs, "pair"), *v.Delta)
	if v.Interval != nil {
		figures += fmt.Sprintf(", 95%% interval %+.3f to %+.3f, %s effect", v.Interval[0], v.Interval[1], *v.Effect)
	}
	lead := *v.Winner + " leads"
	if v.tied() {
		lead = "A tie"
	}
	switch {
	case v.Verdict == stats.Supported:
		return fmt.Sprintf("%s is better (%s).", *v.Winner, figures)
	case v.Verdict == stats.Equivalent:
		return fmt.Sprintf("The two are equivalent (%s).", figures)
	case v.Pairs < stats.MinPairs:
		return fmt.Sprintf("%s, but a verdict takes at least %d pairs (%s).", lead, stats.MinPairs, figures)
	case v.Interval == nil:
		return fmt.Sprintf("%s, with the same difference in every pair, which gives no interval (%s).", lead, figures)
	case v.PairsNeeded != nil && *v.PairsNeeded > float64(v.Pairs):
		return fmt.Sprintf("%s, but inconclusive: a verdict takes about %.0f pairs (%s).", lead, *v.PairsNeeded, figures)
	}
	return fmt.Sprintf("%s, but inconclusive (%s).", lead, figures)
}

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
