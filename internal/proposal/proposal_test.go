package proposal_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/proposal"
	"github.com/turnout-gateway/turnout/internal/split"
)

// Any sequence of moves must follow this table, and a refused one change nothing.
func TestOnlyTheDesignedMovesHappen(t *testing.T) {
	const grace, duration = 30 * time.Minute, 2 * time.Hour
	running := []proposal.Status{proposal.Active, proposal.Monitoring}
	var now time.Time
	var p proposal.Proposal
	moves := []struct {
		make func() error
		from []proposal.Status
		to   proposal.Status
	}{
		{func() error { return p.Start(now) }, []proposal.Status{proposal.Proposed}, proposal.GracePeriod},
		{func() error { return p.Activate(now) }, []proposal.Status{proposal.GracePeriod}, proposal.Active},
		{func() error { return p.Measure(proposal.Measurement{MetricB: 1, CostUSD: 0.1}) }, running, proposal.Monitoring},
		{func() error { return p.Conclude("why", now) }, running, proposal.Concluded},
		{func() error { return p.Revert("why", now) }, append(running, proposal.GracePeriod), proposal.Reverted},
		{func() error { return p.Veto("why", now) }, append(running, proposal.GracePeriod, proposal.Proposed), proposal.Vetoed},
	}
	random, reached := rand.New(rand.NewPCG(7, 7)), map[proposal.Status]bool{}
	for range 2000 {
		now = time.Unix(1e9, 0)
		p = proposal.Proposal{Status: proposal.Proposed, Limits: proposal.Limits{
			GracePeriod: split.Duration(grace), MaxCostUSD: 0.3, MaxDuration: split.Duration(duration),
		}}
		for range 20 {
			now = now.Add(time.Duration(random.IntN(4)) * 10 * time.Minute)
			move, before := moves[min(random.IntN(6), random.IntN(6))], p
			allowed := slices.Contains(move.from, p.Status) && (move.to != proposal.Active || now.Sub(p.Started) >= grace)
			switch err := move.make(); {
			case allowed && (err != nil || p.Status != move.to):
				t.Fatalf("%s to %s: %v, and it is %s", before.Status, move.to, err, p.Status)
			case !allowed && (err == nil || !strings.Contains(err.Error(), string(before.Status)) || !reflect.DeepEqual(p, before)):
				t.Fatalf("%s to %s: %v, and it is %+v", before.Status, move.to, err, p)
			}
			over := p.Status.Running() && (p.Pairs.N > 3 || now.Sub(p.Activated) >= duration)
			if (p.Exceeded(now) != "") != over || p.Status.Ended() != (p.Verdict != "") {
				t.Fatalf("exceeded %q: %+v", p.Exceeded(now), p)
			}
			reached[p.Status] = true
		}
	}
	if len(reached) != 7 {
		t.Errorf("only %v were reached", reached)
	}
}

func TestForbiddenInAnySpelling(t *testing.T) {
	for _, c := range []struct {
		param, value string
		forbidden    bool
	}{
		{"safety_gate", `1`, true},
		{"Safety Gate", `1`, true},
		{"agent.costLimit.usd", `1`, true},
		{"RATE-LIMIT", `1`, true},
		{"OAuthScope", `1`, true},
		{"ｓｅｃｕｒｉｔｙ", `1`, true},
		{"córrigi\u200bbility", `1`, true},
		{"Billing-Plan", `1`, true},
		{"settings", `{"a": [{"evidenceRetention": 0}]}`, true},
		{"settings", `{"\u0061uth": 0}`, true},
		{"settings", `{"a": {"security": 0}, "a": 1}`, true},
		{"settings", `{"rate": [{"limit": 0}]}`, true},
		{"cost", `{"limit": 0}`, true},
		{"settings", strings.Repeat("[", 40) + strings.Repeat("]", 40), true},
		{"system_prompt", `"Mind security and the rate_limit. {\"auth\": 1}"`, false},
		{"settings", `{"topics": ["security"], "rate": 1, "limit": 2}`, false},
		{"temperature", `0.2`, false},
	} {
		idea := proposal.Idea{Param: c.param, VariantA: json.RawMessage(`0`), VariantB: json.RawMessage(c.value), Hypothesis: "h"}
		if ps := idea.Check([]string{"billing_plan"}); (len(ps) > 0) != c.forbidden {
			t.Errorf("%s = %s: %v", c.param, c.value, ps)
		}
	}
}

func TestTrialLeavesTheSplitAlone(t *testing.T) {
	spec := func() *split.Spec {
		return &split.Spec{Name: "s", Variants: []split.Variant{{
			Name: "v", Model: "m", Set: map[string]json.RawMessage{"seed": []byte("1")}, Unset: []string{"top_p", "user"},
		}}}
	}
	base := spec()
	trial, ps := (&proposal.Idea{Param: "top_p", VariantA: []byte("null"), VariantB: []byte("0.5")}).Trial(base)
	got, _ := json.Marshal(trial.Variants)
	const want = `[{"name":"variant_a","backend":"","model":"m","set":{"seed":1},"unset":["top_p","user"]},` +
		`{"name":"variant_b","backend":"","model":"m","set":{"seed":1,"top_p":0.5},"unset":["user"]}]`
	if len(ps) > 0 || string(got) != want || !reflect.DeepEqual(base, spec()) {
		t.Errorf("trial %s (%v) of %+v", got, ps, base)
	}
}

func TestHarm(t *testing.T) {
	type arms = [2]proposal.Outcomes
	failed := func(errors, of int64) proposal.Outcomes { return proposal.Outcomes{Requests: of, Errors: errors} }
	for _, c := range []struct {
		a    string
		seen arms
		want string
	}{
		{"null", arms{}, ""},
		{"null", arms{failed(0, 5), failed(5, 5)}, ""},
		{"null", arms{failed(0, 20), failed(20, 20)}, "Its variant_b failed 20 of 20 requests."},
		{"null", arms{failed(0, 1000), failed(400, 1000)}, ""},
		{"null", arms{failed(900, 1000), failed(700, 1000)}, ""},
		{"null", arms{failed(1000, 1000), failed(1000, 1000)}, ""},
		{"1", arms{failed(1000, 1000), failed(1000, 1000)}, "Its variant_a failed 1000 of 1000 requests."},
	} {
		idea := proposal.Idea{VariantA: []byte(c.a), VariantB: []byte("2")}
		if got := idea.Harm(c.seen); got != c.want {
			t.Errorf("%s against 2, with %v: got %q, want %q", c.a, c.seen, got, c.want)
		}
	}
}
