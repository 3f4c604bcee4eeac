package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/turnout-gateway/turnout/internal/stats"
)

func init() {
	register("judging", "simulated verdicts of comparisons and of watched shadows", judgingSuite)
}

const judgingRuns = 20_000

// judgingDelta draws a scenario's two scores: 0.7, with noise from the scenario,
// the answer and the judge, clipped and rounded to 0.05.
func judgingDelta(random *rand.Rand, advantage float64) float64 {
	scenario := 0.7 + 0.1*random.NormFloat64()
	score := func(mean float64) float64 {
		return math.Round(20*min(1, max(0, mean+0.07*random.NormFloat64()+0.07*random.NormFloat64()))) / 20
	}
	return score(scenario+advantage) - score(scenario)
}

func judgingSuite(*bench) error {
	supported := func(p stats.Paired) bool { return p.Verdict(p.Interval()) == stats.Supported }
	var lines [][]string
	for _, c := range []struct {
		name      string
		advantage float64
		happens   func(stats.Paired) bool
	}{
		{"Equal: a winner is named", 0, func(p stats.Paired) bool { return !p.Tied() }},
		{"Equal: a large effect size", 0, func(p stats.Paired) bool { return math.Abs(p.EffectSize()) > 0.8 }},
		{"Equal: supported", 0, supported},
		{"Better by 0.05: supported", 0.05, supported},
	} {
		line := []string{c.name}
		for _, scenarios := range []int{3, 10, 30, 100} {
			line = append(line, judgingShare(func(random *rand.Rand) bool {
				var p stats.Paired
				for range scenarios {
					p.Add(judgingDelta(random, c.advantage))
				}
				return c.happens(p)
			}))
		}
		lines = append(lines, line)
	}
	printTable(fmt.Sprintf("Comparisons, in %d seeded runs", judgingRuns), []string{"Scenarios", "3", "10", "30", "100"}, lines)
	printTable("Shadows, looked at after every pair", []string{"Pairs", "30", "100", "300", "1,000"},
		[][]string{judgingWatched("Equal: ever supported", 0), judgingWatched("Better by 0.05: supported", 0.05)})
	return nil
}

func judgingWatched(name string, advantage float64) []string {
	line := []string{name}
	for _, pairs := range []int{30, 100, 300, 1000} {
		line = append(line, judgingShare(func(random *rand.Rand) bool {
			var p stats.Paired
			for range pairs {
				if p.Add(judgingDelta(random, advantage)); p.Verdict(p.WatchedInterval()) == stats.Supported {
					return true
				}
			}
			return false
		}))
	}
	return line
}

func judgingShare(run func(*rand.Rand) bool) string {
	random, times := rand.New(rand.NewPCG(1, 1)), 0
	for range judgingRuns {
		if run(random) {
			times++
		}
	}
	return fmt.Sprintf("%.1f%%", 100*float64(times)/judgingRuns)
}
