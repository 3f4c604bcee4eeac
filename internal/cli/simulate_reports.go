package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/simulate"
	"github.com/turnout-gateway/turnout/internal/split"
)

// canarySimulation sets the gateway's rule beside our own rendering of a plain threshold rule.
type canarySimulation struct {
	simulate.CanaryReport
	Threshold simulate.CanaryReport `json:"threshold_rule"`
}

func simulateCanary(cmd *cobra.Command, s *simulate.Scenario) (err error) {
	var report canarySimulation
	if report.CanaryReport, err = simulate.Canary(cmd.Context(), s, (*canary.Judge).Decide); err != nil {
		return err
	}
	s.Runs = report.Runs
	if report.Threshold, err = simulate.Canary(cmd.Context(), s, (*canary.Judge).Threshold); err != nil {
		return err
	}
	p := newPrinter(cmd)
	if wantsJSON(cmd) {
		return p.encode(report)
	}
	showAssumptions(p, s, report.Runs)
	p.table([]string{"RULE", "ENDING", "CHANCE", "MEDIAN TIME", "9 IN 10 WITHIN", "MEDIAN EXPOSED"},
		append(endingRows("this gateway", report.CanaryReport), endingRows("threshold*", report.Threshold)...))
	p.line("\nExposed counts the requests sent to the candidate.")
	p.line("* Our own rendering of a plain threshold rule: the same margins, applied to the raw figures at every check.")
	if report.Held.Share > 0 {
		p.line("\n%s of the runs had no verdict by the end. One last said: %s", percent(&report.Held.Share), report.HoldReason)
	}
	return nil
}

func endingRows(rule string, r simulate.CanaryReport) [][]string {
	seconds := func(n float64) string {
		return split.Duration(time.Duration(n * float64(time.Second)).Round(time.Second)).String()
	}
	row := func(name string, e simulate.Ending) []string {
		if e.Share == 0 {
			return []string{rule, name, "0%", "", "", ""}
		}
		return []string{rule, name, percent(&e.Share), seconds(e.Seconds.Median), seconds(e.Seconds.P90), count(e.Exposed.Median)}
	}
	return [][]string{row("promoted", r.Promoted), row("rolled back", r.RolledBack), row("undecided", r.Held)}
}

func simulateBandit(cmd *cobra.Command, s *simulate.Scenario) error {
	report, err := simulate.Bandit(cmd.Context(), s)
	if err != nil {
		return err
	}
	p := newPrinter(cmd)
	if wantsJSON(cmd) {
		return p.encode(report)
	}
	showAssumptions(p, s, report.Runs)
	p.fields("Requests", count(report.Requests),
		"Regret", fmt.Sprintf("%s on average, and at most %s in 9 runs of 10", number(&report.Regret.Mean), number(&report.Regret.P90)),
		"An even split's", number(&report.UniformRegret.Mean))
	var rows [][]string
	for _, v := range s.Spec.Variants {
		rows = append(rows, []string{v.Name, percent(new(report.Shares[v.Name]))})
	}
	p.line("")
	p.table([]string{"VARIANT", "SHARE OF REQUESTS"}, rows)
	p.line("\nRegret is the expected reward lost against always choosing the best variant.")
	if report.UniformRegret.Mean < 1e-6 {
		p.line("These variants are equally good, so there is none. Tell them apart with, for example, --reward VARIANT=0.6.")
	}
	return nil
}
