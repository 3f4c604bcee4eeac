package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/split"
)

func showAnalysis(p *printer, a control.ExperimentAnalysis) {
	p.fields(append([]string{
		"Experiment", fmt.Sprintf("%s (%s)", a.Name, a.ExperimentID),
		"Status", strings.TrimSuffix(string(a.Status)+". "+a.EndReason, ". "),
	}, verdictFields(&a.Analysis)...)...)

	primary := experiment.MetricResult{Metric: a.PrimaryMetric, Control: a.Control, Treatments: a.Treatments}
	var rows [][]string
	for _, m := range append([]experiment.MetricResult{primary}, a.OtherMetrics...) {
		rows = append(rows, metricRows(m)...)
	}
	p.line("")
	p.table([]string{"METRIC", "VARIANT", "SAMPLE", "MEAN", "INTERVAL", "IMPROVEMENT", "INTERVAL", "P"}, rows)

	rows = nil
	for _, t := range a.Traffic {
		rows = append(rows, []string{t.Variant, count(t.Requests), count(t.Errors), percent(t.FeedbackRate)})
	}
	p.line("")
	p.table([]string{"VARIANT", "REQUESTS", "ERRORS", "FEEDBACK"}, rows)

	notes := slices.Clone(a.Notes)
	for _, t := range a.Treatments {
		if t.Reason != "" {
			notes = append(notes, t.Variant+": "+t.Reason)
		}
		if z := t.ZTest; z != nil {
			notes = append(notes, fmt.Sprintf("Classic z-test of %s, valid for one look only: z = %.2f, p %s.",
				t.Variant, z.Z, strings.Replace("= "+pValueCell(&z.PValue), "= <", "< ", 1)))
		}
	}
	if len(notes) > 0 {
		p.line("\n%s", strings.Join(notes, "\n"))
	}
}

func verdictFields(a *experiment.Analysis) []string {
	fields := []string{"Recommendation", string(a.Recommendation)}
	if a.Winner != nil {
		fields = append(fields, "Winner", fmt.Sprintf("%s, with a confidence of %.2f%%", *a.Winner, min(99.99, 100**a.Confidence)))
	} else {
		fields = append(fields, "Leader", orEmpty(a.Leader))
	}
	fields = append(fields, "Reason", a.Reason)
	if a.Progress.Fraction < 1 {
		fields = append(fields, "Progress", progressText(a.Progress))
	}
	return fields
}

func progressText(p experiment.Progress) string {
	if p.SecondsLeft == nil || p.SampleNeeded == nil {
		return count(p.Sample) + " observations per variant"
	}
	return fmt.Sprintf("%.0f%%, %d of about %d observations per variant, about %s until %s",
		100*p.Fraction, p.Sample, *p.SampleNeeded, roughly(*p.SecondsLeft), strings.Replace(p.EndsBy, "verdict", "a verdict", 1))
}

// roughly spells seconds with no more precision than an estimate has.
func roughly(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	case d >= 10*time.Minute:
		return split.Duration(d.Round(time.Minute)).String()
	}
	return split.Duration(d.Round(time.Second)).String()
}

func metricRows(m experiment.MetricResult) [][]string {
	format := func(v float64) string { return experiment.Format(m.Metric, v) }
	var rows [][]string
	for _, r := range append([]experiment.VariantResult{m.Control}, m.Treatments...) {
		rows = append(rows, []string{
			string(m.Metric), r.Variant, count(r.SampleSize), figureCell(r.Mean, format), intervalCell(r.ConfidenceInterval, format),
			figureCell(r.RelativeImprovement, signedPercent), intervalCell(r.ImprovementInterval, signedPercent), pValueCell(r.PValue),
		})
	}
	return rows
}

func signedPercent(share float64) string { return fmt.Sprintf("%+.1f%%", 100*share) }

func figureCell(v *float64, format func(float64) string) string {
	if v == nil {
		return unknown
	}
	return format(*v)
}

func intervalCell(bounds []float64, format func(float64) string) string {
	if len(bounds) != 2 {
		return unknown
	}
	return format(bounds[0]) + " to " + format(bounds[1])
}

func pValueCell(p *float64) string {
	if p != nil && *p < 0.0001 {
		return "<0.0001"
	}
	return figureCell(p, func(p float64) string { return fmt.Sprintf("%.4f", p) })
}
