package simulate_test

import (
	"context"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/simulate"
	"github.com/turnout-gateway/turnout/internal/simulate/cases"
	"github.com/turnout-gateway/turnout/internal/split"
)

// These few seeded runs catch a broken rule. The benchmarks measure the rates.

func scenario(name string, runs int) *simulate.Scenario {
	all := slices.Concat(cases.Healthy(), cases.Regressions(), cases.Bandits())
	s := all[slices.IndexFunc(all, func(c cases.Case) bool { return c.Name == name })].Scenario
	s.Runs = runs
	return s
}

func rollOut(t *testing.T, s *simulate.Scenario, rule simulate.Rule) simulate.CanaryReport {
	t.Helper()
	report, err := simulate.Canary(t.Context(), s, rule)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func learn(t *testing.T, s *simulate.Scenario) simulate.BanditReport {
	t.Helper()
	report, err := simulate.Bandit(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestHealthyCanariesArePromotedWhereAThresholdIsNot(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"equal", "outage", "sticky"} {
		s := scenario(name, 3)
		s.Tick = 5 * time.Second
		if r := rollOut(t, s, (*canary.Judge).Decide); r.Promoted.Share != 1 || r.Promoted.Seconds.Median > 50*60 {
			t.Errorf("%s: %v promoted, after %+v s", name, r.Promoted.Share, r.Promoted.Seconds)
		}
	}
	if r := rollOut(t, scenario("equal", 5), (*canary.Judge).Threshold); r.RolledBack.Share < 0.5 {
		t.Errorf("the threshold rule rolled back only %v", r.RolledBack.Share)
	}
}

func TestRegressionsAreRolledBackEarly(t *testing.T) {
	t.Parallel()
	for name, exposed := range map[string]float64{
		"dead": 12, "errors-10": 70, "slower": 160, "hangs": 12, "hangs-left": 12, "tenth-hangs": 150, "wrong": 400, "dearer": 300,
	} {
		runs := 11
		if name == "slower" { // its exposure varies too much for the median of a few
			runs = 101
		}
		if r := rollOut(t, scenario(name, runs), (*canary.Judge).Decide); r.RolledBack.Share != 1 || r.RolledBack.Exposed.Median > exposed {
			t.Errorf("%s: %v rolled back, after %+v requests", name, r.RolledBack.Share, r.RolledBack.Exposed)
		}
	}
}

func TestBanditsLoseLittle(t *testing.T) {
	t.Parallel()
	for name, regret := range map[string]float64{"thompson": 450, "epsilon-greedy": 600, "ucb1": 750, "linucb-raw": 450} {
		if r := learn(t, scenario(name, 3)); r.Regret.Mean > regret || r.UniformRegret.Mean < 1490 {
			t.Errorf("%s: regret %v, and an even split's %v", name, r.Regret.Mean, r.UniformRegret.Mean)
		}
	}
}

func TestStickyBanditMovesOnlyExpiredEntities(t *testing.T) {
	t.Parallel()
	s := scenario("thompson", 1)
	s.Spec.Sticky, s.Entities = true, 200
	pinned := learn(t, s)
	s.Spec.StickyTTL = split.Duration(4 * time.Second)
	if expiring := learn(t, s); pinned.Regret.Mean < 1000 || expiring.Regret.Mean > 700 {
		t.Errorf("regret is %v without sticky_ttl and %v with it", pinned.Regret.Mean, expiring.Regret.Mean)
	}
}

func TestSeedFixesTheReport(t *testing.T) {
	t.Parallel()
	s := scenario("dead", 8)
	first, again := rollOut(t, s, (*canary.Judge).Decide), rollOut(t, s, (*canary.Judge).Decide)
	s.Seed++
	if other := rollOut(t, s, (*canary.Judge).Decide); !reflect.DeepEqual(first, again) || reflect.DeepEqual(first, other) {
		t.Error("the report does not follow the seed")
	}
}

func TestSimulationEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := simulate.Canary(ctx, scenario("busy", 0), (*canary.Judge).Decide); err == nil {
		t.Error("a cancelled simulation gave a report")
	}
}
