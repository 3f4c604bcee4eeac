package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/simulate"
	"github.com/turnout-gateway/turnout/internal/split"
)

func simulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate [SPLIT]",
		Short: "See how a split's settings would do at your traffic, before you launch",
		Long: "Simulate runs a split of the file through the gateway's own routing and judging on a virtual clock. It calls no backend.\n" +
			"For a canary it reports the chance of a rollback, the time to a decision and the requests exposed; for a bandit, the regret.\n" +
			"For any other split, or with --experiment or --effect, it reports how long an experiment would take to name a winner.\n" +
			"Flags that take [VARIANT=]VALUE may be repeated. Without a variant, the value is for all of them.",
		Example: `  gateway simulate chat --rate 2
  gateway simulate chat --rate 10 --error-rate 1% --error-rate concise=5%
  gateway simulate ranker --reward current=0.5 --reward fresh=0.6 --feedback-rate 30%
  gateway simulate churn --primary-metric accuracy --reward 0.83 --effect 10%`,
		Args: namedArgs,
	}
	path := addConfigFlag(cmd)
	flags, trial := addScenarioFlags(cmd.Flags()), addTrialFlags(cmd.Flags())
	cmd.Flags().Bool("json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := ""
		if len(args) > 0 {
			name = args[0]
		}
		file, spec, err := loadSplit(*path, name, "to simulate")
		if err != nil {
			return err
		}
		scenario, err := flags.scenario(spec)
		if err != nil {
			return err
		}
		scenario.Catalog, scenario.Tick = file.Catalog(), time.Duration(file.Tick)
		warnOf(newPrinter(cmd), spec)
		if trial.apply(spec) {
			return trial.simulate(cmd, scenario)
		}
		return runSimulation(cmd, scenario)
	}
	return cmd
}

func runSimulation(cmd *cobra.Command, s *simulate.Scenario) error {
	if s.Spec.EffectiveStrategy() == split.ByCanary {
		settings := s.Spec.CanarySettings()
		ample := 3 * time.Duration(settings.Bake) * time.Duration(len(settings.Stages))
		s.Duration = cmp.Or(s.Duration, min(max(6*time.Hour, ample), simulate.MaxDuration))
		return simulateCanary(cmd, s)
	}
	if s.Duration == 0 {
		s.Duration, s.Requests = simulate.MaxDuration, cmp.Or(s.Requests, 20_000)
	}
	return simulateBandit(cmd, s)
}

func warnOf(p *printer, spec *split.Spec) {
	for _, warning := range spec.Warnings() {
		p.note("Warning: split %q: %s", spec.Name, warning)
	}
}

// showAssumptions prints what a simulation took to be true.
func showAssumptions(p *printer, s *simulate.Scenario, runs int) {
	p.line("Split %s at %s requests a second, %s.", s.Spec.Name, number(&s.Rate), plural(runs, "run"))
	if s.Spec.Sticky {
		p.line("The requests come from %d entities of uneven activity.", s.Entities)
	}
	p.line("Feedback comes for %s of successes, after %s on average.\n", percent(&s.FeedbackRate), split.Duration(s.FeedbackDelay))
	var rows [][]string
	for i, t := range s.Truths {
		if v := &s.Spec.Variants[i]; v.Live() {
			rows = append(rows, []string{
				v.Name, percent(&t.ErrorRate), percent(&t.HangRate), t.Latency.String(), number(&t.Reward), dollars(&t.Cost),
			})
		}
	}
	p.table([]string{"ASSUMED", "ERRORS", "HANGS", "MEDIAN LATENCY", "REWARD", "COST"}, rows)
	p.line("")
}
