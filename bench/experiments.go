package main

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/turnout-gateway/turnout/internal/simulate"
	"github.com/turnout-gateway/turnout/internal/split"
)

func init() {
	register("experiments", "false winners, power and sample-ratio alarms, in seeded simulations", simulated(func(b *bench) error {
		if err := experimentsFalseWinners(b); err != nil {
			return err
		}
		return experimentsPower(b)
	}))
}

// experimentsCase is a simulated experiment. It starts as two equal variants
// that succeed half the time, with 200 looks that each add 100 requests per variant.
type experimentsCase struct {
	simulate.Scenario
	simulate.Trial
}

func experimentsNewCase(variants int, seed uint64) *experimentsCase {
	c := &experimentsCase{
		Scenario: simulate.Scenario{
			Spec:    &split.Spec{Name: "simulated"},
			Catalog: &split.Catalog{Backends: map[string]*split.Backend{"model": {}}},
			Rate:    100 * float64(variants), Tick: time.Second, Duration: 200 * time.Second, Runs: runsOf(false), Seed: seed,
		},
		Trial: simulate.Trial{Spec: split.ExperimentSpec{Name: "simulated", MinimumDetectableEffect: new(0.0)}, EveryTick: true},
	}
	for i := range variants {
		c.Scenario.Spec.Variants = append(c.Scenario.Spec.Variants, split.Variant{Name: string(rune('a' + i)), Backend: "model"})
		c.Truths = append(c.Truths, simulate.Truth{ErrorRate: 0.5, Latency: time.Millisecond})
	}
	return c
}

func (c *experimentsCase) fail(rate float64) {
	for i := range c.Truths {
		c.Truths[i].ErrorRate = rate
	}
}

func (c *experimentsCase) sticky() {
	c.Scenario.Spec.Sticky, c.Entities, c.WideEntities = true, 2000, true
}

// drift raises the success rate from 0.45 to 0.55.
func (c *experimentsCase) drift() {
	c.fail(0.55)
	c.Drift = -0.1
}

func (c *experimentsCase) ramp() {
	c.drift()
	c.Ramp = [][]float64{{0.9, 0.1}, {0.5, 0.5}, {0.1, 0.9}}
}

var experimentsEqualCases = []struct {
	row, title string
	variants   int
	change     func(*experimentsCase)
}{
	{"rate", "Success rate 0.5", 2, func(*experimentsCase) {}},
	{"looks", "2,000 looks", 2, func(c *experimentsCase) { c.Duration, c.Runs = 2000*time.Second, runsOf(true) }},
	{"treatments", "Four treatments", 5, func(c *experimentsCase) { c.Runs = runsOf(true) }},
	{"lognormal", "Lognormal latency, σ 1", 2, func(c *experimentsCase) {
		c.Trial.Spec.PrimaryMetric = split.MetricLatency
		c.fail(0)
		c.Truths[0].Spread, c.Truths[1].Spread = 1, 1
	}},
	{"skewed", "99% success, 5/95 split", 2, func(c *experimentsCase) {
		c.fail(0.01)
		c.Ramp = [][]float64{{0.95, 0.05}}
	}},
	{"sticky", "Sticky: 2,000 unlike entities", 2, (*experimentsCase).sticky},
	{"ramp", "Ramp 10/50/90%, drift", 2, (*experimentsCase).ramp},
	{"sticky-ramp", "Sticky, ramp, drift", 2, func(c *experimentsCase) { c.sticky(); c.ramp() }},
	{"thompson", "Thompson sampling, drift", 2, func(c *experimentsCase) {
		c.drift()
		c.Scenario.Spec.Bandit = &split.Bandit{RewardMetric: split.RewardSuccess}
	}},
}

func experimentsFalseWinners(b *bench) error {
	var rows [][]string
	runs, alarms := 0, 0.0
	for i, e := range experimentsEqualCases {
		if !b.wants(e.row) {
			continue
		}
		c := experimentsNewCase(e.variants, uint64(i)+1)
		e.change(c)
		report, err := simulate.Experiment(b.ctx, &c.Scenario, c.Trial)
		if err != nil {
			return fmt.Errorf("%s: %w", e.row, err)
		}
		zTest := experimentsPercent(report.ZTestFired)
		if c.Trial.Spec.PrimaryMetric == split.MetricLatency {
			zTest = "not a rate"
		}
		rows = append(rows, []string{e.title, strconv.Itoa(report.Runs), experimentsPercent(1 - report.Undecided), zTest, experimentsPercent(report.Mismatched)})
		runs, alarms = runs+report.Runs, alarms+report.Mismatched*float64(report.Runs)
	}
	if runs > 0 {
		printTable("Experiments between identical variants", []string{"Scenario", "Runs", "False winners", "Repeated z-test", "Sample-ratio alarms"}, rows)
		fmt.Printf("\nSample-ratio alarms in all: %.0f of %d runs (%.2f%%).\n", alarms, runs, 100*alarms/float64(runs))
	}
	return nil
}

// experimentsOneLook is the sample per arm with which one look at 5% tells two rates apart four times in five.
func experimentsOneLook(p1, p0 float64) float64 {
	z := distuv.UnitNormal.Quantile(0.975) + distuv.UnitNormal.Quantile(0.8)
	return math.Ceil(z * z * (p1*(1-p1) + p0*(1-p0)) / ((p1 - p0) * (p1 - p0)))
}

func experimentsPower(b *bench) error {
	if !b.wants("power") {
		return nil
	}
	var rows [][]string
	for i, rate := range []float64{0.525, 0.55, 0.6} {
		c := experimentsNewCase(2, uint64(i)+100)
		c.Truths[1].ErrorRate = 1 - rate
		report, err := simulate.Experiment(b.ctx, &c.Scenario, c.Trial)
		if err != nil {
			return err
		}
		if report.FourInFive == nil {
			return fmt.Errorf("a rate of %g was found in under 80%% of the runs", rate)
		}
		fixed := experimentsOneLook(rate, 0.5)
		rows = append(rows, []string{
			fmt.Sprint(rate), strconv.Itoa(report.Runs), figure(fixed), figure(report.Half.Sample), figure(report.FourInFive.Sample),
			figure(report.FourInFive.Sample/fixed) + "x", experimentsPercent(report.Winners["a"]),
		})
	}
	printTable("Sample per variant to find a better success rate",
		[]string{"0.5 against", "Runs", "One look, 80% power", "Median stop", "80% power", "Against one look", "Wrong winner"}, rows)
	return nil
}

func experimentsPercent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
