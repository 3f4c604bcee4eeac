package experiment

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
)

// Recommendation says which side the evidence favours.
type Recommendation string

// The recommendations.
const (
	Treatment    Recommendation = "treatment"
	Control      Recommendation = "control"
	Inconclusive Recommendation = "inconclusive"
)

// minBuckets is how many of the 64 buckets each arm must occupy for its variance to be trusted.
const minBuckets = 20

// Verdict is the outcome of an analysis.
type Verdict struct {
	Recommendation Recommendation `json:"recommendation" enum:"treatment,control,inconclusive" doc:"treatment: the leader beats the control. control: it beats every treatment."`
	Winner         *string        `json:"winner" doc:"Set only when one variant beats every other."`
	Leader         *string        `json:"leader" doc:"The best variant so far."`
	Confidence     *float64       `json:"confidence" doc:"One less the winner's largest p-value."`
	Reason         string         `json:"reason"`
}

func (m *measure) verdict(traffic []Participation, mismatched bool) Verdict {
	v := Verdict{Recommendation: Inconclusive}
	if m.withData() < 2 {
		v.Reason = m.whyNoData(traffic)
		return v
	}
	leader := m.leader()
	v.Leader = new(m.arms[leader].Name)
	if mismatched {
		v.Reason = whyMismatched(traffic)
		return v
	}
	worst := 0.0
	for other := range m.arms { // the control first
		if other == leader {
			continue
		}
		if obstacle := m.obstacle(leader, other); obstacle != "" {
			v.Reason += obstacle
			return v
		}
		worst = max(worst, m.pValue(m.duel(leader, other)))
		if other == 0 {
			v.Recommendation = Treatment
			v.Reason = fmt.Sprintf("%s beats the control, but not yet every other treatment. ", *v.Leader)
		}
	}
	if leader == 0 {
		v.Recommendation = Control
	}
	v.Winner, v.Confidence, v.Reason = v.Leader, new(1-worst), m.whyWon(leader)
	return v
}

// leader returns the arm that is ahead of the most others. A tie goes to the earlier.
func (m *measure) leader() int {
	leader, most := 0, -1
	for arm := range m.arms {
		ahead := 0
		for other := range m.arms {
			if other != arm && m.lead(arm, other) > 0 {
				ahead++
			}
		}
		if ahead > most && m.all[arm].Count > 0 {
			leader, most = arm, ahead
		}
	}
	return leader
}

// lead is how much better arm has been than other, or NaN if either has no data.
func (m *measure) lead(arm, other int) float64 {
	if d := m.duel(arm, other); d.sample() > 0 {
		return m.gain(d.Estimate)
	}
	return m.gain(m.all[arm].Mean() - m.all[other].Mean())
}

// leastEffect is the smallest difference in a duel that makes a winner.
func (m *measure) leastEffect(arm, other int) float64 {
	control := m.control()
	if other == 0 {
		control = m.duel(arm, other).other
	} else if arm == 0 {
		control = m.duel(arm, other).own
	}
	return m.Settings.MinimumDetectableEffect * math.Abs(control.Mean())
}

// obstacle says why arm does not beat other, or returns "" if it does.
func (m *measure) obstacle(arm, other int) string {
	d, set := m.duel(arm, other), &m.Settings
	name, rival := m.arms[arm].Name, m.arms[other].Name
	switch {
	case d.sample() == 0 && m.all[other].Count > 0:
		return fmt.Sprintf("No request could have gone to either %s or %s by chance, as under rules or a weight of 0, so their figures give no causal verdict.", name, rival)
	case d.sample() < int64(set.MinSamplePerVariant):
		if d.other.Count < d.own.Count {
			name = rival
		}
		return fmt.Sprintf("%s has %d of the %d observations that min_sample_per_variant asks for.", name, d.sample(), set.MinSamplePerVariant)
	case min(d.own.Occupied(), d.other.Occupied()) < minBuckets:
		return fmt.Sprintf("There are too few entities: %s and %s each need some %d independent ones. Wait for more, use a finer entity, or set sticky: false.", name, rival, minBuckets+5)
	case !d.testable():
		return fmt.Sprintf("Every %s of %s and %s is the same, so there is no variance to test.", m.noun(), name, rival)
	case !d.significant() || m.lead(arm, other) < 0:
		return fmt.Sprintf("The difference in %s between %s and %s is not significant at a confidence_level of %g.", m.label(), name, rival, set.ConfidenceLevel)
	case m.lead(arm, other) < m.leastEffect(arm, other):
		return fmt.Sprintf("%s is better than %s, but by less than the minimum_detectable_effect of %s.", name, rival, percent(set.MinimumDetectableEffect))
	case m.metric.LowerIsBetter():
		return cmp.Or(m.failsMore(arm, other), m.answersLess(arm, other))
	}
	return m.answersLess(arm, other)
}

// suspicious is how many standard errors of a fault hold a winner back.
const suspicious = 2

// answersLess keeps a variant from winning by the requests that it leaves out of
// the sample: those that hang, and those that clients gave up on. One that is
// merely slower is held only until those in flight are a small part of all.
func (m *measure) answersLess(arm, other int) string {
	if m.metric == split.MetricReward && m.ZeroAfter > 0 {
		return "" // silence counts, whatever its cause
	}
	own, rival := m.pairs.Exposure(m.arms[arm]), m.pairs.Exposure(m.arms[other])
	harmless := 0.01
	if d := m.duel(arm, other); !m.metric.LowerIsBetter() {
		harmless = d.interval.Low / d.own.Mean() // as zeros, so many would use up the proven lead
	}
	z, _ := stats.TwoProportions(own.Unanswered(), float64(own.Started), rival.Unanswered(), float64(rival.Started))
	if z > suspicious && own.Unanswered()-rival.Unanswered() > harmless {
		return fmt.Sprintf("%s leads, but %s of its requests are still open or were given up on, against %s of %s's, and its %s leaves those out.",
			m.arms[arm].Name, percent(own.Unanswered()), percent(rival.Unanswered()), m.arms[other].Name, m.label())
	}
	return ""
}

// failsMore keeps a variant from being fast or cheap by failing. A large saving
// is proved long before a rise in errors is, so a suspicion holds it back too.
func (m *measure) failsMore(arm, other int) string {
	a, b := m.arms[arm], m.arms[other]
	for _, check := range []struct {
		fault string
		*duel
	}{
		{"errors", m.compare(m.pairs.Observed(split.MetricSuccessRate, a, b), m.pairs.Observed(split.MetricSuccessRate, b, a))},
		{"requests that end without an answer", m.compare(m.pairs.Completed(a, b), m.pairs.Completed(b, a))},
	} {
		if !check.testable() || check.Estimate > -suspicious*math.Sqrt(check.Variance) {
			continue
		}
		proof := "seems to have"
		if check.significant() {
			proof = "has provably"
		}
		return fmt.Sprintf("%s %s more %s than %s (%s against %s), so it cannot win on %s, which is measured on successes.",
			a.Name, proof, check.fault, b.Name, percent(1-check.own.Mean()), percent(1-check.other.Mean()), m.label())
	}
	return ""
}

func (m *measure) whyWon(winner int) string {
	name := m.arms[winner].Name
	if len(m.arms) > 2 {
		return fmt.Sprintf("%s beats every other variant on %s.", name, m.label())
	}
	d := m.duel(winner, 1-winner)
	return fmt.Sprintf("%s beats %s on %s, with a mean of %s against %s.",
		name, m.arms[1-winner].Name, m.label(), Format(m.metric, d.own.Mean()), Format(m.metric, d.other.Mean()))
}

func (m *measure) whyNoData(traffic []Participation) string {
	if m.Started.IsZero() {
		return "The experiment has not started."
	}
	lacking := 0
	for m.all[lacking].Count > 0 {
		lacking++
	}
	reason := fmt.Sprintf("%s has no data: 0 of the %d observations that min_sample_per_variant asks for.", m.arms[lacking].Name, m.Settings.MinSamplePerVariant)
	if t := traffic[lacking]; t.Requests > 0 && t.Requests == t.Errors {
		return reason + " All of its requests have failed."
	} else if t.Requests == 0 {
		return reason
	}
	return reason + map[split.Metric]string{
		split.MetricAccuracy: " Accuracy needs labels, sent as feedback, and an answer at the split's prediction source.",
		split.MetricReward:   " Rewards come from feedback or the live judge.",
		split.MetricTokens:   " Its answers report no token usage.",
		split.MetricCost:     " Cost needs token usage, and the model among the backend's prices.",
	}[m.metric]
}

func whyMismatched(traffic []Participation) string {
	worst := traffic[0]
	for _, t := range traffic[1:] {
		if t.Expected-float64(t.Assignments) > worst.Expected-float64(worst.Assignments) {
			worst = t
		}
	}
	return fmt.Sprintf("There is a sample-ratio mismatch, so no winner is named: %s has %d assignments where %.0f were expected. Requests are being lost before they are counted.",
		worst.Variant, worst.Assignments, worst.Expected)
}

func (m *measure) label() string { return strings.ReplaceAll(string(m.metric), "_", " ") }

func (m *measure) noun() string {
	switch m.metric {
	case split.MetricSuccessRate:
		return "outcome"
	case split.MetricTokens:
		return "token count"
	default:
		return string(m.metric)
	}
}

// Format spells a mean or a difference of the metric for people.
func Format(metric split.Metric, v float64) string {
	switch metric {
	case split.MetricSuccessRate, split.MetricAccuracy:
		return percent(v)
	case split.MetricLatency:
		return significant(v) + " ms"
	case split.MetricCost:
		return strings.Replace("$"+significant(v), "$-", "-$", 1)
	default:
		return significant(v)
	}
}

// significant keeps three digits, without an exponent.
func significant(v float64) string {
	if math.Abs(v) < 1e-12 {
		return "0"
	}
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(math.Abs(v))))), v)
}
