package experiment

import (
	"fmt"
	"slices"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Design is all that an analysis needs. Predictions count for it while its ID
// is among the Experiments of their plan.
type Design struct {
	ID       string                   `json:"id"`
	Settings split.ExperimentSettings `json:"settings"`
	// Arms are the control, then the treatments. They are unset until it starts.
	Arms []split.Arm `json:"arms,omitempty"`
	// ZeroAfter must equal the plan's.
	ZeroAfter split.Duration `json:"zero_after,omitempty"`
	Started   time.Time      `json:"started,omitzero"`
	Ended     time.Time      `json:"ended,omitzero"`
}

// Analysis is what an experiment's evidence shows. Nil means unknown.
type Analysis struct {
	Verdict
	PrimaryMetric       split.Metric    `json:"primary_metric"`
	Control             VariantResult   `json:"control"`
	Treatments          []VariantResult `json:"treatments"`
	OtherMetrics        []MetricResult  `json:"other_metrics" doc:"Every other metric that has data. They decide nothing."`
	Traffic             []Participation `json:"traffic" doc:"The control, then the treatments."`
	SampleRatioMismatch bool            `json:"sample_ratio_mismatch"`
	Progress            Progress        `json:"progress"`
	Notes               []string        `json:"notes" doc:"What to bear in mind when reading the figures."`
	// Due says why a running experiment should conclude now, or is empty.
	Due string `json:"-"`
}

// MetricResult compares the variants on one metric.
type MetricResult struct {
	Metric     split.Metric    `json:"metric"`
	Control    VariantResult   `json:"control"`
	Treatments []VariantResult `json:"treatments"`
}

// Participation is a variant's part in an experiment.
type Participation struct {
	Variant      string   `json:"variant"`
	Requests     int64    `json:"requests"`
	Errors       int64    `json:"errors"`
	CostUSD      *float64 `json:"cost_usd" doc:"What its requests cost, failed ones included. Null if none had a price."`
	FeedbackRate *float64 `json:"feedback_rate" doc:"The share of its requests, errors aside, with a reward or a scored label."`
	Assignments  int64    `json:"assignments" doc:"New random assignments: a sticky entity counts once."`
	Expected     float64  `json:"expected_assignments"`
}

// Keys lists the sheets that Analyse needs at the same now.
func (d *Design) Keys(now time.Time) []tally.Key {
	return tally.ExperimentKeys(d.ID, time.Duration(d.ZeroAfter), now)
}

// Analyse reads the sheets of Keys. Its cost does not depend on the number of predictions.
func (d *Design) Analyse(sheets []*tally.Sheet, now time.Time) *Analysis {
	s := newStudy(d, sheets)
	primary := s.measure(d.Settings.PrimaryMetric)
	a := primary.judge(now)
	for _, metric := range split.Metrics {
		if metric == primary.metric {
			continue
		}
		if m := s.measure(metric); m.withData() > 0 {
			a.OtherMetrics = append(a.OtherMetrics, m.result())
		}
	}
	a.Progress = primary.progress(a.Winner != nil, now)
	a.Notes = append(a.Notes, primary.notes(a.Traffic)...)
	return a
}

// Judge is Analyse without what decides nothing: other metrics, progress and notes.
func (d *Design) Judge(sheets []*tally.Sheet, now time.Time) *Analysis {
	return newStudy(d, sheets).measure(d.Settings.PrimaryMetric).judge(now)
}

func (m *measure) judge(now time.Time) *Analysis {
	result := m.result()
	a := &Analysis{
		PrimaryMetric: m.metric, Control: result.Control, Treatments: result.Treatments,
		OtherMetrics: []MetricResult{}, Notes: []string{},
	}
	a.Traffic, a.SampleRatioMismatch = m.traffic()
	a.Verdict = m.verdict(a.Traffic, a.SampleRatioMismatch)
	if limit := m.limitReached(now); a.Winner != nil {
		a.Due = "The sequential test found a winner."
	} else if limit != "" {
		a.Due, a.Reason = limit, limit+" "+a.Reason
	}
	return a
}

// study is a design with its evidence.
type study struct {
	*Design
	arms  []split.Arm
	pairs tally.Pairs
}

func newStudy(d *Design, sheets []*tally.Sheet) *study {
	s := &study{Design: d, arms: d.Arms, pairs: tally.ReadExperiment(sheets)}
	if s.arms == nil {
		for _, name := range d.Settings.Variants() {
			s.arms = append(s.arms, split.Arm{Name: name})
		}
	}
	return s
}

func (s *study) traffic() (traffic []Participation, mismatched bool) {
	var draws []stats.Draws
	for _, arm := range s.arms {
		e := s.pairs.Exposure(arm)
		draws = append(draws, e.Draws)
		traffic = append(traffic, Participation{
			Variant: arm.Name, Requests: e.Requests, Errors: e.Errors, CostUSD: e.Cost,
			FeedbackRate: tally.Known(float64(e.FedBack) / float64(e.Requests-e.Errors)),
			Assignments:  int64(e.Draws.Observed), Expected: e.Draws.Expected,
		})
	}
	return traffic, stats.Mismatched(draws)
}

// notes warns of feedback that may be missing for reasons tied to its value.
func (m *measure) notes(traffic []Participation) []string {
	const unevenRatio, unevenZ = 0.8, 4
	switch {
	case m.metric == split.MetricReward && m.ZeroAfter > 0:
		return []string{fmt.Sprintf("Silence counts as a reward of 0, so a prediction counts only once it is older than feedback_window (%s).", m.ZeroAfter)}
	case m.metric != split.MetricReward && m.metric != split.MetricAccuracy:
		return nil
	case slices.ContainsFunc(traffic, func(t Participation) bool { return t.FeedbackRate == nil }):
		return nil
	}
	var notes []string
	control := traffic[0]
	for _, t := range traffic[1:] {
		r1, r0 := *t.FeedbackRate, *control.FeedbackRate
		z, _ := stats.TwoProportions(r1, float64(t.Requests-t.Errors), r0, float64(control.Requests-control.Errors))
		if z*z > unevenZ*unevenZ && min(r1, r0) < unevenRatio*max(r1, r0) {
			notes = append(notes, fmt.Sprintf("%s gets feedback on %s of its answers and %s on %s. If whether feedback is sent depends on its value, the comparison is biased.",
				t.Variant, percent(r1), control.Variant, percent(r0)))
		}
	}
	return notes
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
