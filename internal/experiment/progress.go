package experiment

import (
	"fmt"
	"math"
	"time"

	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Progress says how far an experiment has come, if traffic and the effect stay as they are.
type Progress struct {
	Fraction       float64  `json:"fraction" doc:"From 0 to 1. It can fall as the estimate changes."`
	Sample         int64    `json:"sample_per_variant" doc:"The smallest sample of any variant."`
	SampleNeeded   *int64   `json:"sample_needed_per_variant" doc:"An estimate of that sample at the end."`
	ElapsedSeconds float64  `json:"elapsed_seconds"`
	SecondsLeft    *float64 `json:"estimated_seconds_left" doc:"Until it concludes by itself."`
	EndsBy         string   `json:"ends_by,omitempty" enum:"verdict,max_sample_per_variant,max_duration_days" doc:"What is expected to end it."`
}

func (m *measure) smallestSample() int64 {
	smallest := m.all[0].Count
	for _, o := range m.all {
		smallest = min(smallest, o.Count)
	}
	return smallest
}

func (d *Design) elapsed(now time.Time) time.Duration {
	switch {
	case d.Started.IsZero():
		return 0
	case !d.Ended.IsZero():
		return d.Ended.Sub(d.Started)
	}
	return max(0, now.Sub(d.Started))
}

// limitReached names the limit that ends the experiment, or returns "".
func (m *measure) limitReached(now time.Time) string {
	if limit := m.Settings.MaxSamplePerVariant; limit != nil && m.smallestSample() >= int64(*limit) {
		return fmt.Sprintf("Every variant has reached max_sample_per_variant (%d).", *limit)
	}
	if !m.Started.IsZero() && m.elapsed(now) >= m.Settings.MaxDuration() {
		return fmt.Sprintf("The experiment has reached max_duration_days (%g).", m.Settings.MaxDurationDays)
	}
	return ""
}

func (m *measure) progress(won bool, now time.Time) Progress {
	p := Progress{Sample: m.smallestSample(), ElapsedSeconds: m.elapsed(now).Seconds()}
	if won || !m.Ended.IsZero() {
		p.Fraction, p.SecondsLeft = 1, new(0.0)
		return p
	}
	if p.Sample == 0 || p.ElapsedSeconds == 0 {
		return p
	}
	// Growth is the factor by which the evidence, and so the time, must grow.
	growth := m.Settings.MaxDuration().Seconds() / p.ElapsedSeconds
	p.EndsBy = "max_duration_days"
	if limit := m.Settings.MaxSamplePerVariant; limit != nil && float64(*limit)/float64(p.Sample) < growth {
		growth, p.EndsBy = float64(*limit)/float64(p.Sample), "max_sample_per_variant"
	}
	if g := m.growthToVerdict(); g < growth {
		growth, p.EndsBy = g, "verdict"
	}
	growth = max(1, growth)
	p.Fraction, p.SecondsLeft = 1/growth, tally.Known(math.Round((growth-1)*p.ElapsedSeconds))
	p.SampleNeeded = new(int64(math.Round(growth * float64(p.Sample))))
	return p
}

// growthToVerdict is how many times today's evidence it takes to show the
// leader's lead, or the least effect if that is more. It is infinite when the
// evidence already suffices, since then no winner is in sight.
func (m *measure) growthToVerdict() float64 {
	leader, growth := m.leader(), 0.0
	for other := range m.arms {
		if other == leader {
			continue
		}
		d := m.duel(leader, other)
		growth = max(growth, float64(m.Settings.MinSamplePerVariant)/float64(d.sample()))
		if d.testable() {
			growth = max(growth, m.growthToShow(d, max(m.lead(leader, other), m.leastEffect(leader, other))))
		}
	}
	if growth <= 1 {
		return math.Inf(1)
	}
	return growth
}

func (m *measure) growthToShow(d *duel, effect float64) float64 {
	const step, most = 1.02, 1e9
	for growth := 1.0; growth < most; growth *= step {
		if d.Variance/growth*stats.Boundary(growth*d.N, tuning, m.alpha()) <= effect*effect {
			return growth
		}
	}
	return math.Inf(1)
}
