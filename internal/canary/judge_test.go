package canary_test

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

var (
	noon    = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	subject = canary.Subject{
		Control: split.Arm{Name: "old", Revision: "r1"}, Candidate: split.Arm{Name: "new", Revision: "r2"}, Serving: true,
	}
)

func judgeOf(t *testing.T, settings string) *canary.Judge {
	t.Helper()
	spec := &split.Spec{Variants: []split.Variant{{Name: "old"}, {Name: "new"}}}
	if err := json.Unmarshal([]byte("{"+settings+"}"), &spec.Canary); err != nil {
		t.Fatal(err)
	}
	return canary.NewJudge(spec)
}

// traffic is one side's requests. The first ones are its errors, which come at once, and the last ones hang.
type traffic struct {
	n, errors, hung, entities int
	latency, firstToken       time.Duration
	cost, reward              float64
}

func (f traffic) count(book *tally.Book, plan *split.Plan, arm int) {
	for i := range f.n {
		p := &split.Prediction{
			Plan: plan, Time: noon, Serial: split.Serial{Writer: uint64(arm), Seq: uint64(i)}, Arm: arm, ServedBy: arm,
			Outcome: split.Success, Latency: f.latency, FirstToken: f.firstToken, Cost: f.cost, CostKnown: f.cost > 0,
		}
		if f.entities > 0 {
			p.ByEntity, p.Entity = true, []byte(strconv.Itoa(arm*1000+i%f.entities))
		}
		if i < f.errors {
			p.Outcome, p.Latency = split.Error, 0
		}
		if book.Start(p); i < f.n-f.hung {
			book.Finish(p)
		}
		if f.reward > 0 {
			book.Revise(p, split.Feedback{}, split.Feedback{Reward: &f.reward})
		}
	}
}

func evidenceOf(candidate, control traffic, age time.Duration) *canary.Evidence {
	plan := &split.Plan{Arms: []split.Arm{subject.Control, subject.Candidate}, Counting: split.Counting{Stage: "s"}}
	book, e := tally.NewBook(), &canary.Evidence{Age: age}
	control.count(book, plan, 0)
	candidate.count(book, plan, 1)
	stage := tally.NewStage(plan, subject.Candidate, subject.Control)
	stage.Read(book.Sheets(stage.Keys(noon)...), &e.Candidate, &e.Control)
	return e
}

func TestVerdicts(t *testing.T) {
	const ms, baked, long = time.Millisecond, 10 * time.Minute, time.Hour
	good := traffic{n: 800}
	for name, c := range map[string]struct {
		settings           string
		candidate, control traffic
		age                time.Duration
		action             canary.Action
		reason             string
	}{
		"no traffic":      {"", traffic{}, traffic{}, long, canary.Hold, "no traffic in this stage"},
		"no candidate":    {"", traffic{}, good, long, canary.Hold, "has reached the candidate"},
		"no control":      {"", traffic{n: 800, errors: 800}, traffic{}, long, canary.Hold, "has reached the control"},
		"baking":          {"", good, good, 90 * time.Second, canary.Hold, "baking for another 8m30s"},
		"few requests":    {"", traffic{n: 99}, good, long, canary.Hold, "99 of the 100 requests"},
		"proven":          {"", good, good, baked, canary.Advance, "within its margin after 800"},
		"unproven":        {"", traffic{n: 150}, good, baked, canary.Hold, "not yet proven within the margin of 1%"},
		"provisional":     {"", traffic{n: 150}, good, 2 * baked, canary.Advance, "a larger stage will give the proof"},
		"never on time":   {`"start": 50`, traffic{n: 150}, good, 100 * long, canary.Hold, "not yet proven"},
		"final stage":     {`"stages": [30]`, good, good, baked, canary.Stay, "30% is the final stage"},
		"noise":           {"", traffic{n: 100, errors: 3}, traffic{n: 800, errors: 8}, long, canary.Hold, "noise or a few entities"},
		"dead":            {"", traffic{n: 8, errors: 8}, good, time.Second, canary.Rollback, "error rate is 100% (n = 8)"},
		"outage":          {"", traffic{n: 200, errors: 200}, traffic{n: 800, errors: 800}, time.Minute, canary.Hold, "while most requests fail"},
		"long outage":     {`"start": 50`, traffic{n: 5000, errors: 4999}, traffic{n: 5000, errors: 4999}, long, canary.Hold, "while most requests fail"},
		"dead control":    {"", traffic{n: 200, hung: 40, latency: 400 * ms}, traffic{n: 800, errors: 800}, time.Minute, canary.Hold, "no successful answer"},
		"sick control":    {"", traffic{n: 800, latency: 400 * ms}, traffic{n: 8000, errors: 7700, latency: 400 * ms}, baked, canary.Advance, ""},
		"slow":            {"", traffic{n: 50, latency: 200 * ms}, traffic{n: 800, latency: 100 * ms}, time.Minute, canary.Rollback, "p95 latency"},
		"below the floor": {"", traffic{n: 800, latency: 20 * ms}, traffic{n: 800, latency: ms}, baked, canary.Advance, ""},
		"hanging":         {"", traffic{n: 10, hung: 10}, good, time.Minute, canary.Rollback, "unanswered requests is 100%"},
		"a few hanging":   {"", traffic{n: 800, hung: 10}, good, long, canary.Hold, "unanswered requests is 1.25%"},
		"few entities":    {`"start": 50`, traffic{n: 800, entities: 8}, traffic{n: 800, entities: 8}, long, canary.Hold, "too few entities"},
		"one entity":      {"", traffic{}, traffic{n: 800, entities: 1}, long, canary.Hold, "too few entities"},
		"few and failing": {"", traffic{n: 30, errors: 30, entities: 2}, good, time.Minute, canary.Hold, "error rate is 100%"},
		"few and broken":  {"", traffic{n: 30, errors: 30, entities: 2}, good, baked, canary.Rollback, "error rate"},
		"few and hanging": {"", traffic{n: 30, hung: 30, entities: 2}, good, baked, canary.Rollback, "unanswered"},
		"no rewards":      {`"reward_delta": 0.05`, good, good, long, canary.Hold, "no rewards yet: send feedback"},
		"no costs":        {`"cost_delta": "20%"`, good, good, long, canary.Hold, "no costs yet"},
		"no tokens":       {`"first_token_p95_delta": "20%"`, good, good, long, canary.Hold, "no first tokens yet"},
		"wrong": {`"reward_delta": 0.05`, traffic{n: 50, reward: 0.5}, traffic{n: 800, reward: 0.9},
			time.Minute, canary.Rollback, "mean reward is 0.5 (n = 50) against the control's 0.9"},
		"better": {`"reward_delta": 0.05`, traffic{n: 800, reward: 0.9}, traffic{n: 800, reward: 0.5}, baked, canary.Advance, ""},
		"dear": {`"cost_delta": 0.001`, traffic{n: 50, cost: 0.004}, traffic{n: 800, cost: 0.002},
			time.Minute, canary.Rollback, "worse by $0.002, and the margin is $0.001"},
		"late to start": {`"first_token_p95_delta": "50ms"`, traffic{n: 50, firstToken: 300 * ms}, traffic{n: 800, firstToken: 100 * ms},
			time.Minute, canary.Rollback, "time to first token"},
	} {
		judge, e := judgeOf(t, c.settings), evidenceOf(c.candidate, c.control, c.age)
		state := judge.Follow(canary.State{}, subject, noon)
		check := judge.Check(&state, e, noon)
		if check.Action != c.action || judge.Decide(&state, e) != c.action || !strings.Contains(check.Reason, c.reason) {
			t.Errorf("%s: %s because %q, want %s because %q", name, check.Action, check.Reason, c.action, c.reason)
		}
		if _, err := json.Marshal(check); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCheckCarriesItsEvidence(t *testing.T) {
	judge := judgeOf(t, "")
	state := judge.Follow(canary.State{}, subject, noon)
	g := judge.Check(&state, evidenceOf(traffic{n: 400, errors: 16}, traffic{n: 7600, errors: 76}, time.Minute), noon).Guardrails[0]
	if g.Metric != canary.ErrorRate || g.Status != canary.Failed || g.Margin != 0.01 || g.Candidate.Count != 400 || g.Control.Count != 7600 ||
		*g.Candidate.Value != 0.04 || *g.Control.Value != 0.01 || math.Abs(*g.WorseBy.Low-0.0038) > 1e-4 {
		text, _ := json.Marshal(g)
		t.Errorf("got %s", text)
	}
}

func TestPausedCanaryOnlyRollsBack(t *testing.T) {
	judge := judgeOf(t, "")
	state, _ := judge.Obey(judge.Follow(canary.State{}, subject, noon), canary.CommandPause, nil, noon)
	for errors, want := range map[int]canary.Action{0: canary.Hold, 400: canary.Rollback} {
		if got := judge.Decide(&state, evidenceOf(traffic{n: 800, errors: errors}, traffic{n: 800}, time.Hour)); got != want {
			t.Errorf("%d errors give %s, want %s", errors, got, want)
		}
	}
}

func TestAYoungStageAllowsNoMoreThanEveryRequestToBeUnanswered(t *testing.T) {
	judge := judgeOf(t, "")
	state := judge.Follow(canary.State{}, subject, noon)
	g := judge.Check(&state, evidenceOf(traffic{}, traffic{}, 0), noon).Guardrails[2]
	if g.Metric != canary.Unanswered || g.Margin != 1 {
		t.Errorf("the margin of %s is %g, want 1", g.Metric, g.Margin)
	}
}
