package experiment

import (
	"math"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// tuning fixes where the sequential boundary is tightest: at some thousands of observations.
const tuning = 500

// VariantResult is one variant's figures on one metric. Those that compare it
// with the control are null for the control itself.
type VariantResult struct {
	Variant             string    `json:"variant"`
	Mean                *float64  `json:"mean" doc:"Weighted so that the variants stand for the same mix of periods."`
	SampleSize          int64     `json:"sample_size"`
	ConfidenceInterval  []float64 `json:"confidence_interval" doc:"Of the mean: low, high. Valid at every look."`
	Difference          *float64  `json:"difference" doc:"Its mean less the control's."`
	DifferenceInterval  []float64 `json:"difference_interval" doc:"Low, high. Valid at every look, for all treatments at once."`
	RelativeImprovement *float64  `json:"relative_improvement" doc:"As a share of the control's mean. Above 0 is better, whatever the metric."`
	ImprovementInterval []float64 `json:"relative_improvement_interval"`
	PValue              *float64  `json:"p_value" doc:"Valid at every look."`
	Significant         bool      `json:"significant" doc:"The interval of the difference excludes 0."`
	ZTest               *ZTest    `json:"z_test,omitempty" doc:"For rates only."`
	Reason              string    `json:"reason,omitempty" doc:"Why a figure is null."`
}

// ZTest is the classic two-proportion test against the control.
type ZTest struct {
	Z      float64 `json:"z"`
	PValue float64 `json:"p_value"`
	Note   string  `json:"note"`
}

// measure is a study's evidence on one metric. Arms go by their index in the study.
type measure struct {
	*study
	metric split.Metric
	all    []*tally.Observed // unweighted
	duels  map[[2]int]*duel
}

func (s *study) measure(metric split.Metric) *measure {
	m := &measure{study: s, metric: metric, duels: map[[2]int]*duel{}}
	for _, arm := range s.arms {
		m.all = append(m.all, s.pairs.Observed(metric, arm, arm))
	}
	return m
}

// withData counts the arms that have an observation.
func (m *measure) withData() int {
	n := 0
	for _, o := range m.all {
		if o.Count > 0 {
			n++
		}
	}
	return n
}

// gain turns a difference into an improvement.
func (m *measure) gain(difference float64) float64 {
	if m.metric.LowerIsBetter() {
		return 0 - difference // not -0
	}
	return difference
}

// alpha is the error that each comparison may make.
func (s *study) alpha() float64 { return (1 - s.Settings.ConfidenceLevel) / float64(len(s.arms)-1) }

// duel compares one arm with another over the requests that either could have got.
type duel struct {
	own, other *tally.Observed
	stats.Difference
	interval stats.Interval
}

func (m *measure) duel(arm, other int) *duel {
	d := m.duels[[2]int{arm, other}]
	if d == nil {
		a, b := m.arms[arm], m.arms[other]
		d = m.compare(m.pairs.Observed(m.metric, a, b), m.pairs.Observed(m.metric, b, a))
		m.duels[[2]int{arm, other}] = d
	}
	return d
}

func (s *study) compare(own, other *tally.Observed) *duel {
	d := &duel{own: own, other: other, Difference: stats.Compare(&own.Sample, &other.Sample)}
	d.interval = d.Interval(stats.Boundary(d.N, tuning, s.alpha()))
	return d
}

func (d *duel) sample() int64 { return min(d.own.Count, d.other.Count) }

func (d *duel) testable() bool { return d.sample() > 0 && varies(d.Difference, d.other.Mean()) }

func (d *duel) significant() bool {
	return d.testable() && (d.interval.Low > 0 || d.interval.High < 0)
}

// varies reports whether a variance is finite, and more than the rounding that constant values leave.
func varies(d stats.Difference, mean float64) bool {
	return d.Variance*d.N > 1e-10*mean*mean && !math.IsInf(d.Variance, 1)
}

func (m *measure) pValue(d *duel) float64 {
	return min(1, float64(len(m.arms)-1)*d.PValue(tuning))
}

func (m *measure) result() MetricResult {
	r := MetricResult{Metric: m.metric, Control: m.level(0, m.control())}
	for arm := 1; arm < len(m.arms); arm++ {
		r.Treatments = append(r.Treatments, m.treatment(arm))
	}
	return r
}

// control returns the control's sample as weighted against the first treatment that it can be compared with.
func (m *measure) control() *tally.Observed {
	for arm := 1; arm < len(m.arms); arm++ {
		if d := m.duel(arm, 0); d.sample() > 0 {
			return d.other
		}
	}
	return m.all[0]
}

// level gives the figures that an arm has by itself.
func (m *measure) level(arm int, o *tally.Observed) VariantResult {
	r := VariantResult{Variant: m.arms[arm].Name, SampleSize: m.all[arm].Count}
	if o.Count == 0 {
		r.Reason = "It has no data."
		return r
	}
	level := o.Level()
	r.Mean = tally.Known(m.possible(level.Estimate))
	if !varies(level, level.Estimate) {
		r.Reason = whyNoVariance(level)
		return r
	}
	interval := level.Interval(stats.Boundary(level.N, tuning, 1-m.Settings.ConfidenceLevel))
	r.ConfidenceInterval = bounds(m.possible(interval.Low), m.possible(interval.High))
	return r
}

func whyNoVariance(d stats.Difference) string {
	if math.IsInf(d.Variance, 1) {
		return "There are too few independent observations for an interval."
	}
	return "Every value is the same, so there is no variance for an interval."
}

// possible keeps a mean within the metric's range.
func (m *measure) possible(mean float64) float64 {
	if m.metric.LowerIsBetter() {
		return max(0, mean)
	}
	return min(1, max(0, mean))
}

func (m *measure) treatment(arm int) VariantResult {
	d := m.duel(arm, 0)
	if d.sample() == 0 {
		return m.uncompared(arm)
	}
	r := m.level(arm, d.own)
	r.Difference, r.ZTest = tally.Known(d.Estimate), m.zTest(arm)
	if d.testable() {
		r.DifferenceInterval = bounds(d.interval.Low, d.interval.High)
		r.PValue, r.Significant = tally.Known(m.pValue(d)), d.significant()
	} else {
		r.Reason = whyNoVariance(d.Difference)
	}
	base := d.other.Mean()
	if base < 1e-15 { // what replaced feedback can leave of a 0
		r.Reason = "The control's mean is 0, so there is no relative improvement."
		return r
	}
	r.RelativeImprovement = tally.Known(m.gain(d.Estimate) / base)
	if d.testable() {
		ratio := stats.Ratio(&d.own.Sample, &d.other.Sample, stats.Boundary(d.N, tuning, m.alpha()))
		if r.ImprovementInterval = bounds(m.gain(max(0, ratio.Low)-1), m.gain(ratio.High-1)); r.ImprovementInterval == nil {
			r.Reason = "The control's mean could still be 0, so the relative improvement has no bounds."
		}
	}
	return r
}

func (m *measure) uncompared(arm int) VariantResult {
	r := m.level(arm, m.all[arm])
	switch {
	case m.all[arm].Count == 0:
	case m.all[0].Count == 0:
		r.Reason = "The control has no data."
	default:
		r.Reason = "Its requests were not assigned at random against the control, so the two cannot be compared."
	}
	return r
}

func (m *measure) zTest(arm int) *ZTest {
	own, control := m.all[arm], m.all[0]
	if m.metric.LowerIsBetter() || m.metric == split.MetricReward && (!binary(own) || !binary(control)) {
		return nil
	}
	z, p := stats.TwoProportions(own.Mean(), float64(own.Count), control.Mean(), float64(control.Count))
	if tally.Known(z) == nil {
		return nil
	}
	return &ZTest{Z: z, PValue: p, Note: "Valid for one look only, at independent requests under fixed shares. It never decides."}
}

// binary reports whether values from 0 to 1 are all 0 or 1, which alone equal their squares.
func binary(o *tally.Observed) bool {
	_, sum := o.Totals()
	return sum-o.Q < 1e-6
}

func bounds(a, b float64) []float64 {
	if tally.Known(a) == nil || tally.Known(b) == nil {
		return nil
	}
	return []float64{min(a, b), max(a, b)}
}
