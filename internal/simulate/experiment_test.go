package simulate_test

import (
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/simulate"
	"github.com/turnout-gateway/turnout/internal/split"
)

// coinFlips is two variants that succeed half the time, for 20 looks at 200 requests each.
func coinFlips() (*simulate.Scenario, simulate.Trial) {
	return &simulate.Scenario{
		Spec:    &split.Spec{Name: "s", Variants: []split.Variant{{Name: "a", Backend: "m"}, {Name: "b", Backend: "m"}}},
		Catalog: &split.Catalog{Backends: map[string]*split.Backend{"m": {}}},
		Truths:  []simulate.Truth{{ErrorRate: 0.5, Latency: time.Millisecond}, {ErrorRate: 0.5, Latency: time.Millisecond}},
		Rate:    200, Tick: time.Second, Duration: 20 * time.Second, Runs: 40, Seed: 1,
	}, simulate.Trial{Spec: split.ExperimentSpec{Name: "e", MinimumDetectableEffect: new(0.0)}, EveryTick: true}
}

func TestEqualVariantsRarelyGiveAWinner(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*simulate.Scenario, *simulate.Trial){
		"sticky": func(s *simulate.Scenario, t *simulate.Trial) {
			s.Spec.Sticky, s.Entities, t.WideEntities = true, 200, true
		},
		"ramp with drift": func(_ *simulate.Scenario, t *simulate.Trial) {
			t.Ramp, t.Drift = [][]float64{{0.9, 0.1}, {0.1, 0.9}}, -0.3
		},
		"bandit with drift": func(s *simulate.Scenario, t *simulate.Trial) {
			s.Spec.Bandit, t.Drift = &split.Bandit{RewardMetric: split.RewardSuccess}, -0.3
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario, trial := coinFlips()
			change(scenario, &trial)
			report, err := simulate.Experiment(t.Context(), scenario, trial)
			if err != nil || report.Undecided < 0.95 || report.Mismatched > 0 {
				t.Errorf("got %+v, %v", report, err)
			}
			if report.ZTestFired < 0.4 {
				t.Errorf("the scenario fools a z-test in only %g of the runs, so it tests little", report.ZTestFired)
			}
		})
	}
}

func TestALiftIsFoundWithinTwiceTheFixedSample(t *testing.T) {
	t.Parallel()
	scenario, trial := coinFlips()
	scenario.Truths[1].ErrorRate, scenario.Duration, scenario.Runs = 0.45, time.Minute, 50
	report, err := simulate.Experiment(t.Context(), scenario, trial)
	if err != nil || report.Winners["a"] > 0 || report.FourInFive == nil {
		t.Fatalf("got %+v, %v", report, err)
	}
	if got := report.FourInFive.Sample; got > 2*1562 || got < 1562 {
		t.Errorf("80%% power took %g per variant, against 1562 for one look", got)
	}
}
