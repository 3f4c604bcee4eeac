package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Comparison is the result of running scenarios through two variants.
type Comparison struct {
	Split string `json:"split"`
	PairedVerdict
	ScoredBy string `json:"scored_by" enum:"judge,expected"`
	Rubric   string `json:"rubric,omitempty"`

	Scenarios     int    `json:"scenarios"`
	Finished      int    `json:"finished"`
	Stopped       string `json:"stopped,omitempty" doc:"Why the run ended before its last scenario."`
	JudgeFailures int    `json:"judge_failures" doc:"Pairs left out because a judgement failed or was unreadable."`
	ControlErrors int    `json:"control_errors" doc:"Scenarios to which the control gave no valid answer. Their pairs are left out."`
	VariantErrors int    `json:"variant_errors"`
	Regression    bool   `json:"regression" doc:"The control is the supported winner or won every pair, or the variant failed more scenarios."`

	CostUSD         *float64     `json:"cost_usd" doc:"Of all calls whose cost is known. Null if that is none."`
	UnpricedCalls   int          `json:"unpriced_calls" doc:"Calls that cost_usd lacks, as their usage or price is unknown."`
	ControlCostUSD  *float64     `json:"control_cost_usd"`
	VariantCostUSD  *float64     `json:"variant_cost_usd"`
	JudgeCostUSD    *float64     `json:"judge_cost_usd"`
	TotalDurationMS int64        `json:"total_duration_ms"`
	TurnResults     []TurnResult `json:"turn_results,omitzero"`
}

// TurnResult is how one scenario went.
type TurnResult struct {
	Scenario         string   `json:"scenario"`
	Expected         string   `json:"expected,omitempty"`
	ControlOutput    string   `json:"control_output"`
	VariantOutput    string   `json:"variant_output"`
	ControlScore     *float64 `json:"control_score"`
	VariantScore     *float64 `json:"variant_score"`
	ControlReasoning string   `json:"control_reasoning"`
	VariantReasoning string   `json:"variant_reasoning"`
	Delta            *float64 `json:"delta" doc:"Null when the pair is left out."`
	ControlLatencyMS float64  `json:"control_latency_ms"`
	VariantLatencyMS float64  `json:"variant_latency_ms"`
	ControlError     string   `json:"control_error,omitempty"`
	VariantError     string   `json:"variant_error,omitempty"`
	JudgeError       string   `json:"judge_error,omitempty"`
}

func newTurnResult(s *Scenario, control, variant attempt) *TurnResult {
	t := &TurnResult{
		Scenario: clip(s.title(), maxExhibit), Expected: clip(s.Expected, maxExhibit),
		ControlOutput: clip(control.output, maxExhibit), VariantOutput: clip(variant.output, maxExhibit),
		ControlLatencyMS: tally.Milliseconds(control.latency), VariantLatencyMS: tally.Milliseconds(variant.latency),
		ControlError: message(control.failed), VariantError: message(variant.failed),
		JudgeError: message(cmp.Or(control.notGraded, variant.notGraded)),
	}
	if g := control.grade; g != nil {
		t.ControlScore, t.ControlReasoning = &g.Score, g.Reasoning
	}
	if g := variant.grade; g != nil {
		t.VariantScore, t.VariantReasoning = &g.Score, g.Reasoning
	}
	if control.grade != nil && variant.grade != nil {
		t.Delta = rounded(variant.grade.Score - control.grade.Score)
	}
	return t
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Outline returns the result as it stands before any scenario is run.
func (r *Run) Outline() *Comparison {
	c := &Comparison{Split: r.setup.Spec.Name, ScoredBy: "expected", Scenarios: len(r.turns)}
	c.ControlName, c.VariantName, c.Verdict = r.sides[0].variant.Name, r.sides[1].variant.Name, stats.Inconclusive
	if r.judge != nil {
		c.ScoredBy, c.Rubric = "judge", r.setup.Rubric
	}
	return c
}

func (r *Run) conclude(stopped error, took time.Duration) *Comparison {
	c := r.Outline()
	c.Finished, c.TotalDurationMS, c.TurnResults = r.finished, took.Milliseconds(), make([]TurnResult, 0, r.finished)
	var pairs tally.JudgedPairs
	for _, t := range r.turns {
		if t != nil {
			c.add(t, &pairs)
		}
	}
	if errors.Is(stopped, context.Canceled) {
		c.Stopped = "interrupted"
	} else if c.Finished < c.Scenarios {
		c.Stopped = message(stopped)
	}
	c.PairedVerdict = newVerdict(c.ControlName, c.VariantName, pairs, stats.Paired.Interval)
	controlWon := c.Delta != nil && !c.tied() && *c.Delta < 0
	c.Regression = (controlWon && (c.Verdict == stats.Supported || c.Losses == c.Pairs)) || c.VariantErrors > c.ControlErrors
	c.Summary = c.summary() + c.caveats()

	control, variant := r.sides[0].spending(), r.sides[1].spending()
	total := control.Plus(variant)
	if r.judge != nil {
		c.JudgeCostUSD, total = r.judge.spending().Known(), total.Plus(r.judge.spending())
	}
	c.ControlCostUSD, c.VariantCostUSD, c.CostUSD, c.UnpricedCalls = control.Known(), variant.Known(), total.Known(), total.Unpriced
	return c
}

func (c *Comparison) add(t *TurnResult, pairs *tally.JudgedPairs) {
	c.TurnResults = append(c.TurnResults, *t)
	if t.ControlError != "" {
		c.ControlErrors++
	}
	if t.VariantError != "" {
		c.VariantErrors++
	}
	if t.JudgeError != "" {
		c.JudgeFailures++
	}
	if t.Delta == nil {
		return
	}
	delta := *t.Delta
	pairs.Count++
	pairs.LiveSum += *t.ControlScore
	pairs.DeltaSum += delta
	pairs.DeltaSquaredSum += delta * delta
	if delta > 0 {
		pairs.Wins++
	} else if delta < 0 {
		pairs.Losses++
	}
}

// caveats says what the scores leave out.
func (c *Comparison) caveats() string {
	text := ""
	for _, kind := range []struct {
		who    string
		times  int
		reason func(*TurnResult) string
	}{
		{c.ControlName, c.ControlErrors, func(t *TurnResult) string { return t.ControlError }},
		{c.VariantName, c.VariantErrors, func(t *TurnResult) string { return t.VariantError }},
		{"The judge", c.JudgeFailures, func(t *TurnResult) string { return t.JudgeError }},
	} {
		for i := range c.TurnResults {
			if reason := kind.reason(&c.TurnResults[i]); reason != "" {
				text += fmt.Sprintf(" %s failed on %s, left out: %s.", kind.who, count(kind.times, "scenario"), reason)
				break
			}
		}
	}
	if c.Stopped != "" {
		text += fmt.Sprintf(" Stopped after %d of %d scenarios: %s.", c.Finished, c.Scenarios, c.Stopped)
	}
	return text
}

// Shorten clips the texts of the turns, if need be, until they take about size bytes.
func (c *Comparison) Shorten(size int) {
	const shortest = 200
	var texts []*string
	total := 0
	for i := range c.TurnResults {
		t := &c.TurnResults[i]
		for _, text := range []*string{&t.Scenario, &t.Expected, &t.ControlOutput, &t.VariantOutput, &t.ControlReasoning, &t.VariantReasoning} {
			texts, total = append(texts, text), total+len(*text)
		}
	}
	if total <= size {
		return
	}
	for _, text := range texts {
		*text = clip(*text, max(shortest, size/len(texts)))
	}
}
