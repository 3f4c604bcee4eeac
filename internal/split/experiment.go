package split

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Metric is a quantity that an experiment compares.
type Metric string

// The metrics.
const (
	MetricSuccessRate Metric = "success_rate"
	MetricAccuracy    Metric = "accuracy"
	MetricReward      Metric = "reward"
	MetricLatency     Metric = "latency"
	MetricTokens      Metric = "tokens"
	MetricCost        Metric = "cost"

	metricCustom Metric = "custom" // another spelling of reward
)

// Metrics lists every metric.
var Metrics = []Metric{MetricSuccessRate, MetricAccuracy, MetricReward, MetricLatency, MetricTokens, MetricCost}

// LowerIsBetter reports whether the metric is something spent, and so measured on successes only.
func (m Metric) LowerIsBetter() bool {
	return m == MetricLatency || m == MetricTokens || m == MetricCost
}

// MaxExperimentDays leaves a week of the predictions' 90 days for late feedback.
const MaxExperimentDays = 83

const maxExperimentName, maxHypothesis = 200, 10_000

// ExperimentSpec holds the settings of an experiment as its author wrote them.
type ExperimentSpec struct {
	Name                    string   `json:"name"`
	Hypothesis              string   `json:"hypothesis,omitempty"`
	Control                 string   `json:"control,omitempty" doc:"Default: the split's control."`
	Treatments              []string `json:"treatments,omitempty" doc:"Default: every other live variant."`
	PrimaryMetric           Metric   `json:"primary_metric,omitempty" enum:"success_rate,accuracy,reward,custom,latency,tokens,cost" doc:"Default success_rate."`
	ConfidenceLevel         *float64 `json:"confidence_level,omitempty" doc:"Default 0.95."`
	MinimumDetectableEffect *float64 `json:"minimum_detectable_effect,omitempty" doc:"Relative to the control's mean. Default 0.05."`
	MinSamplePerVariant     *int     `json:"min_sample_per_variant,omitempty" doc:"Default 100."`
	MaxSamplePerVariant     *int     `json:"max_sample_per_variant,omitempty" doc:"Default: no limit."`
	MaxDurationDays         *float64 `json:"max_duration_days,omitempty" doc:"83 by default and at most."`
}

// ExperimentSettings are an [ExperimentSpec] with every default filled in.
type ExperimentSettings struct {
	Name                    string   `json:"name"`
	Hypothesis              string   `json:"hypothesis"`
	Control                 string   `json:"control"`
	Treatments              []string `json:"treatments"`
	PrimaryMetric           Metric   `json:"primary_metric"`
	ConfidenceLevel         float64  `json:"confidence_level"`
	MinimumDetectableEffect float64  `json:"minimum_detectable_effect"`
	MinSamplePerVariant     int      `json:"min_sample_per_variant"`
	MaxSamplePerVariant     *int     `json:"max_sample_per_variant"`
	MaxDurationDays         float64  `json:"max_duration_days"`
}

// Variants lists the control, then the treatments.
func (e *ExperimentSettings) Variants() []string {
	return append([]string{e.Control}, e.Treatments...)
}

// MaxDuration is how long the experiment may run.
func (e *ExperimentSettings) MaxDuration() time.Duration {
	return time.Duration(e.MaxDurationDays * 24 * float64(time.Hour))
}

// Settings fills in the defaults for an experiment on s.
func (e *ExperimentSpec) Settings(s *Spec) ExperimentSettings {
	set := ExperimentSettings{
		Name:                    e.Name,
		Hypothesis:              e.Hypothesis,
		Control:                 e.Control,
		Treatments:              slices.Clone(e.Treatments),
		PrimaryMetric:           e.PrimaryMetric,
		ConfidenceLevel:         givenOr(e.ConfidenceLevel, 0.95),
		MinimumDetectableEffect: givenOr(e.MinimumDetectableEffect, 0.05),
		MinSamplePerVariant:     givenOr(e.MinSamplePerVariant, 100),
		MaxSamplePerVariant:     e.MaxSamplePerVariant,
		MaxDurationDays:         givenOr(e.MaxDurationDays, MaxExperimentDays),
	}
	switch set.PrimaryMetric {
	case "":
		set.PrimaryMetric = MetricSuccessRate
	case metricCustom:
		set.PrimaryMetric = MetricReward
	}
	if set.Control == "" && len(s.Variants) > 0 {
		set.Control = s.Variants[s.Control()].Name
	}
	if len(set.Treatments) == 0 {
		for i := range s.Variants {
			if v := &s.Variants[i]; v.Live() && v.Name != set.Control {
				set.Treatments = append(set.Treatments, v.Name)
			}
		}
	}
	return set
}

func givenOr[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

// Validate returns every mistake in an experiment on s, with paths from the experiment's root.
func (e *ExperimentSpec) Validate(s *Spec) Problems {
	set := e.Settings(s)
	var ps Problems
	need := func(ok bool, field, format string, args ...any) {
		if !ok {
			ps.Addf(field, format, args...)
		}
	}
	need(strings.TrimSpace(set.Name) != "", "name", "an experiment needs a name")
	need(len(set.Name) <= maxExperimentName && !strings.ContainsFunc(set.Name, unicode.IsControl),
		"name", "must be one line of at most %d bytes", maxExperimentName)
	need(len(set.Hypothesis) <= maxHypothesis, "hypothesis", "must be at most %d bytes", maxHypothesis)
	need(slices.Contains(Metrics, set.PrimaryMetric), "primary_metric",
		"%q is not a metric: use success_rate, accuracy, reward, latency, tokens or cost", set.PrimaryMetric)
	need(set.PrimaryMetric != MetricAccuracy || s.Prediction != "", "primary_metric",
		"accuracy needs the split's prediction source, such as prediction: body:predictions.0")
	need(set.ConfidenceLevel >= 0.5 && set.ConfidenceLevel < 1, "confidence_level",
		"must be at least 0.5 and below 1, such as 0.95, not %g", set.ConfidenceLevel)
	need(set.MinimumDetectableEffect >= 0 && set.MinimumDetectableEffect <= 1, "minimum_detectable_effect",
		"must be a share of the control's mean from 0 to 1, such as 0.05 for 5%%, not %g", set.MinimumDetectableEffect)
	need(set.MinSamplePerVariant >= 1, "min_sample_per_variant", "must be at least 1, not %d", set.MinSamplePerVariant)
	if limit := set.MaxSamplePerVariant; limit != nil {
		need(*limit >= set.MinSamplePerVariant, "max_sample_per_variant",
			"%d is below min_sample_per_variant, which is %d", *limit, set.MinSamplePerVariant)
	}
	need(set.MaxDurationDays > 0 && set.MaxDurationDays <= MaxExperimentDays, "max_duration_days",
		"must be above 0 and at most %d, not %g", MaxExperimentDays, set.MaxDurationDays)
	need(len(set.Treatments) > 0, "treatments", "the split has no live variant beside the control to compare with it")
	return append(ps, set.validateVariants(s)...)
}

func (e *ExperimentSettings) validateVariants(s *Spec) Problems {
	var ps Problems
	names := e.Variants()
	for i, name := range names {
		path := []string{"control"}
		if i > 0 {
			path = []string{"treatments", strconv.Itoa(i - 1)}
		}
		var fault string
		switch at := s.Index(name); {
		case at < 0:
			fault = "is not a variant of this split: " + Hint(name, s.VariantNames())
		case s.Variants[at].Shadow > 0:
			fault = "is a shadow variant, which gets no live traffic"
		case i > 0 && name == e.Control:
			fault = "is the control, so it cannot be a treatment too"
		case slices.Contains(names[:i], name):
			fault = "is listed twice"
		default:
			continue
		}
		ps = append(ps, Problem{Path: path, Message: strconv.Quote(name) + " " + fault})
	}
	return ps
}
