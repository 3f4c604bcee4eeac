package canary

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// wording holds how each metric is spoken of, and what to do when it has no data.
var wording = map[Metric]struct{ name, unit, missing string }{
	ErrorRate:  {"error rate", "ratio", "no answers yet"},
	LatencyP95: {"p95 latency", "ms", "one side has no successful answer yet, so there is nothing to compare: wait, or decide by hand"},
	Unanswered: {"share of unanswered requests", "ratio", "one side has only errors so far: wait, or decide by hand"},
	FirstToken: {"p95 time to first token", "ms", "no first tokens yet: send streamed requests, or remove first_token_p95_delta"},
	Cost:       {"cost per request", "usd", "no costs yet: give the backends prices for these models, or remove cost_delta"},
	Reward:     {"mean reward", "ratio", "no rewards yet: send feedback with a reward to /_gateway/feedback, add a judge, or remove reward_delta"},
}

// Format writes a value of the guardrail's metric for people.
func (g *Guardrail) Format(value *float64) string {
	if value == nil {
		return "-"
	}
	// Three significant digits, without an exponent.
	round := func(v float64) string {
		v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64) // it has just been formatted
		return strconv.FormatFloat(math.Round(v*1e9)/1e9, 'f', -1, 64)
	}
	switch {
	case g.Metric == Reward:
		return round(*value)
	case g.Metric == Cost:
		return "$" + round(*value)
	case g.Unit == "ms":
		return round(*value) + " ms"
	}
	return round(*value*100) + "%"
}

func (g *Guardrail) summary() string {
	return fmt.Sprintf("%s is %s (n = %d) against the control's %s (n = %d)", wording[g.Metric].name,
		g.Format(g.Candidate.Value), g.Candidate.Count, g.Format(g.Control.Value), g.Control.Count)
}

func (c *Check) find(match func(*Guardrail) bool) *Guardrail {
	if i := slices.IndexFunc(c.Guardrails, func(g Guardrail) bool { return match(&g) }); i >= 0 {
		return &c.Guardrails[i]
	}
	return nil
}

func (j *Judge) explain(s *State, e *Evidence, c *Check) string {
	switch {
	case c.Action == Rollback:
		g := c.find(func(g *Guardrail) bool { return g.Status == Failed })
		return fmt.Sprintf("%s: worse by %s, and the margin is %s", g.summary(), g.Format(g.WorseBy.Value), g.Format(&g.Margin))
	case c.Action == Stay:
		return fmt.Sprintf("every guardrail is within its margin, and %g%% is the final stage", s.Percentage)
	case c.Provisional:
		return "nothing looks worse than its margin after twice the bake time, and a larger stage will give the proof"
	case c.Action == Advance:
		return fmt.Sprintf("every guardrail is within its margin after %d requests", c.Requests)
	case s.Phase == Paused:
		return "paused: resume to let it advance; it still rolls back on evidence"
	}
	return cmp.Or(missingTraffic(e, c), j.waiting(e, c), unproven(c))
}

func missingTraffic(e *Evidence, c *Check) string {
	started := func(a *tally.StageArm) float64 {
		others, _ := a.Unanswered.Totals()
		_, failed := a.Errors.Totals()
		return others + failed
	}
	switch candidate, control := started(&e.Candidate), started(&e.Control); {
	case candidate+control == 0:
		return "no traffic in this stage: send requests that match the split, or promote by hand"
	case min(candidate, control) == 0 && (e.Candidate.Clustered || e.Control.Clustered) && candidate+control >= 100:
		return "too few entities: all of them are on one side; " + fewEntities
	case candidate == 0:
		return "no traffic has reached the candidate yet: wait, or begin with a larger stage"
	case control == 0:
		return "no traffic has reached the control yet, so there is nothing to compare with"
	case e.outage():
		return c.Guardrails[0].summary() + ": no stage passes while most requests fail; wait for the outage to end, or decide by hand"
	}
	return ""
}

const fewEntities = "set sticky: false, choose a finer entity, or promote by hand"

// waiting names what has to happen before the guardrails can pass.
func (j *Judge) waiting(e *Evidence, c *Check) string {
	if g := c.find(func(g *Guardrail) bool { return g.Status == NoData }); g != nil {
		return wording[g.Metric].missing
	}
	if left := time.Duration(j.settings.Bake) - e.Age; left > 0 {
		return fmt.Sprintf("baking for another %s", split.Duration((left + time.Second - 1).Truncate(time.Second)))
	}
	if c.Requests < j.settings.MinRequests {
		return fmt.Sprintf("the candidate has answered %d of the %d requests needed: wait, or lower min_requests", c.Requests, j.settings.MinRequests)
	}
	errors := c.Guardrails[0]
	if buckets := min(errors.Candidate.Buckets, errors.Control.Buckets); buckets < advanceBuckets && e.Candidate.Clustered {
		return fmt.Sprintf("too few entities: one side has about %d, and a verdict needs %d or more; %s", buckets, advanceBuckets, fewEntities)
	}
	return ""
}

func unproven(c *Check) string {
	if g := c.find(func(g *Guardrail) bool { return g.WorseBy.Value != nil && *g.WorseBy.Value > g.Margin }); g != nil {
		return fmt.Sprintf("%s: beyond the margin of %s, but noise or a few entities could explain it; wait, or roll back by hand",
			g.summary(), g.Format(&g.Margin))
	}
	if g := c.find(func(g *Guardrail) bool { return g.Status == Undecided }); g != nil {
		return fmt.Sprintf("%s: not yet proven within the margin of %s; wait for more traffic, widen the margin, or promote by hand",
			g.summary(), g.Format(&g.Margin))
	}
	return ""
}
