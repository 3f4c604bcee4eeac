package cli

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/simulate"
	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	defaultEffect = 0.1
	// maxTrialRequests ends a simulated experiment that would find nothing for 83 days.
	maxTrialRequests = 1_000_000
)

// trialFlags are those of simulate's experiment mode.
type trialFlags struct {
	experimentFlags
	own    *pflag.FlagSet
	wanted bool
	lift   float64
}

func addTrialFlags(flags *pflag.FlagSet) *trialFlags {
	f := &trialFlags{own: pflag.NewFlagSet("experiment", pflag.ContinueOnError)}
	f.add(f.own)
	f.own.BoolVar(&f.wanted, "experiment", false, "simulate an experiment, also on a canary or a bandit")
	f.own.Func("effect", "the `share` by which every treatment is truly better than the control (default 10%, if the variants are alike)",
		func(text string) error { return readNumber(&f.lift, text) })
	flags.AddFlagSet(f.own)
	return f
}

// apply reports whether an experiment is what should be simulated.
func (f *trialFlags) apply(spec *split.Spec) bool {
	asked := f.wanted
	f.own.VisitAll(func(flag *pflag.Flag) { asked = asked || flag.Changed && flag.Name != "experiment" })
	strategy := spec.EffectiveStrategy()
	return asked || strategy != split.ByCanary && strategy != split.ByBandit
}

// spec starts from the first experiment that the split declares.
func (f *trialFlags) spec(cmd *cobra.Command, s *split.Spec) split.ExperimentSpec {
	base := split.ExperimentSpec{Name: "simulated", PrimaryMetric: split.MetricReward}
	if len(s.Experiments) > 0 {
		base = s.Experiments[0]
	} else if cmd.Flags().Changed("error-rate") && !cmd.Flags().Changed("reward") {
		base.PrimaryMetric = split.MetricSuccessRate
	}
	return f.over(base, f.own)
}

func (f *trialFlags) simulate(cmd *cobra.Command, s *simulate.Scenario) error {
	spec := f.spec(cmd, s.Spec)
	if problems := spec.Validate(s.Spec); len(problems) > 0 {
		return problems
	}
	settings := spec.Settings(s.Spec)
	alike := !slices.ContainsFunc(s.Truths, func(t simulate.Truth) bool { return !reflect.DeepEqual(t, s.Truths[0]) })
	if given := f.own.Changed("effect"); given || alike {
		if !given {
			f.lift = defaultEffect
		}
		if err := s.Improve(&settings, f.lift); err != nil {
			return err
		}
	}
	s.Duration, s.Requests = cmp.Or(s.Duration, simulate.MaxDuration), cmp.Or(s.Requests, maxTrialRequests)
	report, err := simulate.Experiment(cmd.Context(), s, simulate.Trial{Spec: spec})
	if err != nil {
		return err
	}
	p := newPrinter(cmd)
	if wantsJSON(cmd) {
		return p.encode(report)
	}
	showAssumptions(p, s, report.Runs)
	showTrial(p, &settings, report, s.Requests)
	return nil
}

func showTrial(p *printer, settings *split.ExperimentSettings, report simulate.ExperimentReport, requests int) {
	when := func(m *simulate.Milestone) string {
		if m == nil {
			return "not reached"
		}
		return fmt.Sprintf("within %s, at %s observations per variant", roughly(m.Seconds), count(m.Sample))
	}
	p.fields("Metric", string(settings.PrimaryMetric), "A winner in half the runs", when(report.Half), "In 4 runs of 5", when(report.FourInFive))
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(report.Winners)) {
		rows = append(rows, []string{name + " wins", percent(new(report.Winners[name]))})
	}
	p.line("")
	p.table([]string{"ENDING", "CHANCE"}, append(rows, []string{"no winner", percent(&report.Undecided)}))
	if report.Undecided > 0 {
		p.line("\nA run ends at the experiment's limits, or after %d requests (--requests). One without a winner last said: %s", requests, report.Reason)
	}
}
