package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/judge"
)

// resultFlags say what becomes of a comparison's result.
type resultFlags struct {
	html             string
	failOnRegression bool
}

func (f *resultFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.html, "html", "", "also write a report to this file")
	flags.BoolVar(&f.failOnRegression, "fail-on-regression", false,
		"fail if the control is the supported winner or wins every pair, or if the candidate fails more scenarios")
}

// reportMode keeps a report to its owner, since it holds prompts and answers.
const reportMode = 0o600

// checkReport finds a report that cannot be written before money is spent.
func (f *resultFlags) checkReport() error {
	if f.html == "" {
		return nil
	}
	file, err := os.OpenFile(f.html, os.O_WRONLY|os.O_CREATE, reportMode)
	if err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return file.Close()
}

// conclude writes the report, and fails a run that is no basis for a decision.
func (f *resultFlags) conclude(cmd *cobra.Command, c *judge.Comparison) error {
	if f.html != "" {
		var page bytes.Buffer
		if err := errors.Join(c.WriteHTML(&page), os.WriteFile(f.html, page.Bytes(), reportMode)); err != nil {
			return fmt.Errorf("write the report: %w", err)
		}
		newPrinter(cmd).note("Wrote %s", f.html)
	}
	switch {
	case c.Stopped != "":
		return fmt.Errorf("the comparison stopped after %d of %d scenarios: %s", c.Finished, c.Scenarios, c.Stopped)
	case c.Pairs == 0:
		return errors.New("no pair of answers was scored")
	case f.failOnRegression && c.Regression:
		return fmt.Errorf("regression: %s is worse than %s", c.VariantName, c.ControlName)
	}
	return nil
}

func showComparison(p *printer, c *judge.Comparison) {
	p.table([]string{"VARIANT", "SCORE", "WINS", "ERRORS", "COST"}, [][]string{
		{c.ControlName + " (control)", number(c.ControlAvg), count(c.Losses), count(c.ControlErrors), dollars(c.ControlCostUSD)},
		{c.VariantName, number(c.VariantAvg), count(c.Wins), count(c.VariantErrors), dollars(c.VariantCostUSD)},
	})
	showWorstTurns(p, c)
	cost := dollars(c.CostUSD)
	if c.UnpricedCalls > 0 {
		cost += fmt.Sprintf(" (calls of unknown cost: %d)", c.UnpricedCalls)
	}
	effect := ""
	if c.Effect != nil {
		effect = fmt.Sprintf("%s (%s)", number(c.EffectSize), *c.Effect)
	}
	p.line("")
	p.fields(
		"Winner", *cmp.Or(c.Winner, new(unknown)), "Verdict", string(c.Verdict), "Delta", number(c.Delta), "Effect size", effect,
		"Pairs", fmt.Sprintf("%d of %d, scored by %s (judge failures: %d)", c.Pairs, c.Scenarios, c.ScoredBy, c.JudgeFailures),
		"Cost", cost, "Time", (time.Duration(c.TotalDurationMS) * time.Millisecond).String(),
	)
	p.line("\n%s", oneLine(c.Summary))
}

// showWorstTurns lists where the candidate lost most, which is where to look first.
func showWorstTurns(p *printer, c *judge.Comparison) {
	const shown, width = 5, 40
	losses := slices.DeleteFunc(slices.Clone(c.TurnResults), func(t judge.TurnResult) bool { return t.Delta == nil || *t.Delta >= 0 })
	slices.SortStableFunc(losses, func(a, b judge.TurnResult) int { return cmp.Compare(*a.Delta, *b.Delta) })
	var rows [][]string
	for _, t := range losses[:min(len(losses), shown)] {
		rows = append(rows, []string{clip(t.Scenario, width), number(t.Delta), clip(t.VariantOutput, width)})
	}
	if len(rows) > 0 {
		p.line("")
		p.table([]string{"WORST SCENARIOS", "DELTA", "CANDIDATE'S ANSWER"}, rows)
	}
}
