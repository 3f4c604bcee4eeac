package main

import (
	"fmt"
	"runtime/debug"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/simulate"
	"github.com/turnout-gateway/turnout/internal/simulate/cases"
)

var verdictRuns = pflag.Int("runs", 1000, "seeded runs of each simulated canary, bandit or experiment; the longest scenarios make a quarter")

func init() {
	register("canaries", "simulated false rollbacks, missed regressions and exposure", simulated(canarySuite))
	register("bandits", "simulated regret of each algorithm", simulated(banditSuite))
}

// simulated lets the heap grow during a suite: runs keep so little alive that the collector would never rest.
func simulated(run func(*bench) error) func(*bench) error {
	return func(b *bench) error {
		defer debug.SetGCPercent(debug.SetGCPercent(1000))
		return run(b)
	}
}

// runsOf gives fewer runs to a scenario of 100,000 requests or more.
func runsOf(long bool) int {
	if long {
		return max(1, *verdictRuns/4)
	}
	return max(1, *verdictRuns)
}

const thresholdNote = "\nThreshold is our own rendering of a plain threshold rule: the same margins, applied to the raw figures at every check. It makes a quarter of --runs.\n"

func canarySuite(b *bench) error {
	healthy, err := canaryRows(b, cases.Healthy(), func(r simulate.CanaryReport) []string {
		return []string{verdictShare(r.RolledBack), verdictShare(r.Held), verdictMedian(r.Promoted.Seconds, 60)}
	})
	if err != nil {
		return err
	}
	printTable("Healthy canaries", []string{
		"Row", "Scenario", "Runs", "Rolled back", "Held", "Median minutes", "Threshold: rolled back", "held", "minutes",
	}, healthy)
	regressions, err := canaryRows(b, cases.Regressions(), func(r simulate.CanaryReport) []string {
		return []string{verdictShare(r.Promoted), verdictShare(r.Held), verdictMedian(r.RolledBack.Exposed, 1), verdictMedian(r.RolledBack.Seconds, 1)}
	})
	if err != nil {
		return err
	}
	printTable("Regressions", []string{
		"Row", "Scenario", "Runs", "Promoted", "Held", "Median exposed", "Median seconds", "Threshold: promoted", "held", "exposed", "seconds",
	}, regressions)
	fmt.Print(thresholdNote)
	return nil
}

func canaryRows(b *bench, all []cases.Case, cells func(simulate.CanaryReport) []string) ([][]string, error) {
	var rows [][]string
	for _, c := range all {
		if !b.wants(c.Name) {
			continue
		}
		c.Runs = runsOf(c.Long)
		row := []string{c.Name, c.About, strconv.Itoa(c.Runs)}
		for _, rule := range []simulate.Rule{(*canary.Judge).Decide, (*canary.Judge).Threshold} {
			report, err := simulate.Canary(b.ctx, c.Scenario, rule)
			if err != nil {
				return nil, err
			}
			row = append(row, cells(report)...)
			c.Runs = runsOf(true) // the comparison needs less precision
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func verdictShare(e simulate.Ending) string { return fmt.Sprintf("%.1f%%", 100*e.Share) }

func verdictMedian(s *simulate.Spread, unit float64) string {
	if s == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f", s.Median/unit)
}

func banditSuite(b *bench) error {
	var rows [][]string
	for _, c := range cases.Bandits() {
		if !b.wants(c.Name) {
			continue
		}
		c.Runs = runsOf(c.Long)
		r, err := simulate.Bandit(b.ctx, c.Scenario)
		if err != nil {
			return err
		}
		rows = append(rows, []string{
			c.Name, c.About, strconv.Itoa(r.Runs), figure(r.Regret.Mean), figure(r.UniformRegret.Mean), figure(r.WrongRun.Mean),
		})
	}
	printTable("Bandits: 20,000 requests, refreshed every 500, with 30% of feedback arriving 1,000 requests late",
		[]string{"Row", "Scenario", "Runs", "Mean regret", "Even split's", "Longest wrong run"}, rows)
	return nil
}
