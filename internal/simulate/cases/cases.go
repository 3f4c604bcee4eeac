// Package cases holds the seeded scenarios by which the canary and the bandits
// are measured: in full by the benchmarks, and in part by the tests.
package cases

import (
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/simulate"
	"github.com/turnout-gateway/turnout/internal/split"
)

// Case is a named scenario.
type Case struct {
	Name, About string
	// Long marks a run of some 200,000 requests.
	Long bool
	*simulate.Scenario
}

type change func(*simulate.Scenario)

func newScenario(truths ...simulate.Truth) *simulate.Scenario {
	s := &simulate.Scenario{
		Spec:    &split.Spec{Name: "measured"},
		Catalog: &split.Catalog{Backends: map[string]*split.Backend{"model": {URL: "http://model.invalid"}}},
		Truths:  truths, Tick: time.Second,
	}
	for i := range truths {
		name := "v" + strconv.Itoa(i)
		s.Spec.Variants = append(s.Spec.Variants, split.Variant{Name: name, Backend: "model", Path: "/" + name})
	}
	return s
}

func newCase(name, about string, s *simulate.Scenario, changes []change) Case {
	s.Seed = xxhash.Sum64String(name) // with one seed for all, the rows would share their luck
	for _, apply := range changes {
		apply(s)
	}
	return Case{Name: name, About: about, Scenario: s}
}

func long(c Case) Case {
	c.Long = true
	return c
}

// rollout has the default settings at 10 requests a second, with 1% errors and a median of 400 ms.
func rollout(name, about string, changes ...change) Case {
	usual := simulate.Truth{ErrorRate: 0.01, Latency: 400 * time.Millisecond, Spread: 0.5, Reward: 0.8}
	s := newScenario(usual, usual)
	s.Spec.Canary, s.Rate, s.Duration = &split.Canary{}, 10, 6*time.Hour
	return newCase(name, about, s, changes)
}

func rate(perSecond float64) change { return func(s *simulate.Scenario) { s.Rate = perSecond } }

func all(edit func(*simulate.Truth)) change {
	return func(s *simulate.Scenario) {
		for i := range s.Truths {
			edit(&s.Truths[i])
		}
	}
}

func candidate(edit func(*simulate.Truth)) change {
	return func(s *simulate.Scenario) { edit(&s.Truths[1]) }
}

func errorRates(control, candidate float64) change {
	return func(s *simulate.Scenario) { s.Truths[0].ErrorRate, s.Truths[1].ErrorRate = control, candidate }
}

func sticky(s *simulate.Scenario) { s.Spec.Sticky, s.Entities = true, 5000 }

func noisy(variant int) change {
	return func(s *simulate.Scenario) {
		s.Noisy = simulate.NoisyEntity{Share: 0.02, ErrorRate: 0.5, Variant: variant}
	}
}

func rewarded(s *simulate.Scenario) {
	s.Spec.Canary.RewardDelta, s.FeedbackRate, s.FeedbackDelay = new(0.05), 0.3, 2*time.Minute
}

func priced(s *simulate.Scenario) {
	s.Spec.Canary.CostDelta, s.Truths[0].Cost, s.Truths[1].Cost = "20%", 0.002, 0.002
}

func hanging(share float64, patience time.Duration) change {
	return func(s *simulate.Scenario) { s.Truths[1].HangRate, s.Patience = share, patience }
}

// Healthy returns canaries whose candidate is as good as the control.
func Healthy() []Case {
	return []Case{
		rollout("equal", "10 requests/s, 1% errors, 400 ms"),
		long(rollout("busy", "100 requests/s", rate(100))),
		rollout("quiet", "0.5 requests/s", rate(0.5)),
		rollout("flawless", "no errors", errorRates(0, 0)),
		rollout("outage", "both sides fail 30% for three minutes", func(s *simulate.Scenario) {
			s.Outage = simulate.Outage{From: 4 * time.Minute, For: 3 * time.Minute, ErrorRate: 0.3}
		}),
		rollout("sticky", "5,000 uneven entities", sticky),
		long(rollout("noisy", "one entity on the candidate sends 2% and fails half", sticky, noisy(1))),
		rollout("fast", "a median of 0.3 ms", all(func(t *simulate.Truth) { t.Latency = 300 * time.Microsecond })),
		rollout("slow", "a median of 3 s, widely spread", all(func(t *simulate.Truth) { t.Latency, t.Spread = 3*time.Second, 1 })),
		rollout("guarded", "reward and cost guardrails on", rewarded, priced),
	}
}

// Regressions returns canaries whose candidate is worse.
func Regressions() []Case {
	return []Case{
		rollout("margin", "errors 1% to 2%, exactly the margin", errorRates(0.01, 0.02)),
		rollout("errors-3", "errors 1% to 3%", errorRates(0.01, 0.03)),
		rollout("errors-3-quiet", "the same at 0.5 requests/s", errorRates(0.01, 0.03), rate(0.5)),
		long(rollout("errors-3-masked", "the same, with a noisy entity on the control", errorRates(0.01, 0.03), sticky, noisy(0))),
		rollout("errors-10", "errors 1% to 10%", errorRates(0.01, 0.1)),
		rollout("dead", "errors 0.1% to 100%", errorRates(0.001, 1)),
		rollout("slower", "latency +30%", candidate(func(t *simulate.Truth) { t.Latency = 520 * time.Millisecond })),
		rollout("tail", "5% of requests take four times as long", candidate(func(t *simulate.Truth) { t.TailRate = 0.05 })),
		rollout("hangs", "all hang, and clients wait", hanging(1, 0)),
		rollout("hangs-left", "all hang, and clients leave after 1 s", hanging(1, time.Second)),
		rollout("tenth-hangs", "a tenth hang at 100 requests/s, and clients wait", hanging(0.1, 0), rate(100)),
		rollout("tenth-hangs-left", "the same, and clients leave after 1 s", hanging(0.1, time.Second), rate(100)),
		rollout("tenth-hangs-10", "a tenth hang at 10 requests/s, and clients wait", hanging(0.1, 0)),
		rollout("errors-10-outage", "errors 1% to 10%, behind 40 minutes in which both sides fail", errorRates(0.01, 0.1), func(s *simulate.Scenario) {
			s.Outage = simulate.Outage{For: 40 * time.Minute, ErrorRate: 1}
		}),
		rollout("wrong", "reward 0.8 to 0.6, with 30% feedback", rewarded, candidate(func(t *simulate.Truth) { t.Reward = 0.6 })),
		rollout("dearer", "cost +50%", priced, candidate(func(t *simulate.Truth) { t.Cost = 0.003 })),
	}
}

// learner has 20,000 requests, a refresh every 500, and 30% of feedback 1,000 requests late.
func learner(name, about, algorithm string, rewards []float64, changes ...change) Case {
	truths := make([]simulate.Truth, len(rewards))
	for i, reward := range rewards {
		truths[i] = simulate.Truth{Reward: reward, Latency: time.Millisecond}
	}
	s := newScenario(truths...)
	s.Spec.Bandit = &split.Bandit{Algorithm: algorithm}
	s.Rate, s.Requests, s.Duration = 500, 20_000, time.Hour
	s.FeedbackRate, s.FeedbackDelay, s.FixedDelay = 0.3, 2*time.Second, true
	return newCase(name, about, s, changes)
}

// contextual makes each of three variants the best in a part of two features' range.
func contextual(scales ...float64) change {
	return func(s *simulate.Scenario) {
		s.Spec.Bandit.ContextFeatures, s.FeatureScales = []split.Source{"body:u", "body:v"}, scales
		s.Truths[0].Slopes, s.Truths[1].Slopes, s.Truths[2].Slopes = []float64{-0.4}, []float64{0.4}, []float64{0, 0.4}
	}
}

// Bandits returns bandits with delayed feedback.
func Bandits() []Case {
	const coins = "rewards of 0 or 1 with means 0.45 to 0.6"
	means, corners := []float64{0.45, 0.5, 0.55, 0.6}, []float64{0.7, 0.3, 0.3}
	return []Case{
		learner("thompson", coins, split.ThompsonSampling, means),
		learner("epsilon-greedy", coins, split.EpsilonGreedy, means),
		learner("ucb1", coins, split.UCB1, means),
		learner("linucb", "two features from 0 to 1", split.LinUCB, corners, contextual()),
		learner("linucb-raw", "features up to 4,000 and 0.001", split.LinUCB, corners, contextual(4000, 0.001)),
		learner("thompson-scores", "scores with means 0.74 to 0.8", split.ThompsonSampling, []float64{0.74, 0.76, 0.78, 0.8},
			all(func(t *simulate.Truth) { t.Concentration = 16 })),
		learner("thompson-sparse", "0.8 with 2% errors against 0.7 with 0.5%, at 5% feedback", split.ThompsonSampling, []float64{0.8, 0.7},
			errorRates(0.02, 0.005), func(s *simulate.Scenario) { s.FeedbackRate = 0.05 }),
	}
}
