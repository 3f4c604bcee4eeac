package cli

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/split"
)

func experimentsCommand() *cobra.Command {
	return group("experiments", "Find out which variant is better, and roll it out",
		listExperimentsCommand(),
		createExperimentCommand(),
		call[control.Experiment]{
			Use: "get EXPERIMENT", Short: "Show an experiment's settings and verdict",
			Example: "  gateway experiments get new-model",
			Path:    "/experiments/{id}", Show: showExperiment,
		}.command(),
		call[control.ExperimentAnalysis]{
			Use: "analysis EXPERIMENT", Short: "Show every figure of an experiment; looking often does no harm",
			Example: "  gateway experiments analysis new-model\n  gateway experiments analysis new-model --json",
			Path:    "/experiments/{id}/analysis", Show: showAnalysis,
		}.command(),
		watchExperimentCommand(),
		experimentAction("start", "Start a draft"),
		experimentAction("stop", "Cancel a running experiment, keeping its figures"),
		experimentAction("conclude", "Complete a running experiment with its present verdict"),
		experimentAction("rollout", "Give the winner all of the split's traffic, pinned entities included"),
		call[struct{}]{
			Use: "delete EXPERIMENT", Short: "Delete an experiment, keeping the predictions",
			Example: "  gateway experiments delete new-model",
			Method:  http.MethodDelete, Path: "/experiments/{id}", Query: withReason,
			Show: func(p *printer, _ struct{}) { p.line("Deleted.") },
		}.command(),
	)
}

func experimentAction(verb, short string) *cobra.Command {
	return call[control.Experiment]{
		Use: verb + " EXPERIMENT", Short: short, Example: "  gateway experiments " + verb + " new-model",
		Method: http.MethodPost, Path: "/experiments/{id}/" + verb, Query: withReason, Show: showExperiment,
	}.command()
}

func listExperimentsCommand() *cobra.Command {
	return listing[control.Experiment]{
		Use: "list", Short: "List experiments with their latest results",
		Example: "  gateway experiments list\n  gateway experiments list --split chat --status running",
		Path:    "/experiments", Sorts: "created_at, name, status or started_at", Empty: "No experiments.",
		Query: []param{
			{name: "split", usage: "show only this split's"},
			{name: "status", usage: "draft, running, completed or cancelled"},
		},
		Columns: []string{"ID", "NAME", "SPLIT", "STATUS", "METRIC", "SAMPLE", "LEADER", "WINNER"},
		Row: func(e control.Experiment) []string {
			row := []string{e.ID, clip(e.Name, 40), e.Split, string(e.Status), string(e.PrimaryMetric)}
			if e.Result == nil {
				return append(row, "", "", "")
			}
			return append(row, count(e.Result.Progress.Sample), orEmpty(e.Result.Leader), orEmpty(e.Result.Winner))
		},
	}.command()
}

func createExperimentCommand() *cobra.Command {
	var settings experimentFlags
	var start bool
	cmd := &cobra.Command{
		Use: "create SPLIT NAME", Short: "Create an experiment on a split",
		Example: `  gateway experiments create churn new-model --primary-metric accuracy --start
  gateway experiments create chat cheaper --treatments concise --primary-metric cost --max-duration-days 7`,
		Args: namedArgs, ValidArgsFunction: completeArguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			spec := settings.over(split.ExperimentSpec{Name: args[1]}, cmd.Flags())
			return createExperiment(cmd, args[0], spec, start)
		},
	}
	settings.add(cmd.Flags())
	cmd.Flags().StringVar(&settings.hypothesis, "hypothesis", "", "what you expect, for the record")
	cmd.Flags().BoolVar(&start, "start", false, "start it at once")
	return cmd
}

func createExperiment(cmd *cobra.Command, splitName string, spec split.ExperimentSpec, start bool) error {
	api, err := newClient(cmd)
	if err != nil {
		return err
	}
	body, err := control.Encode(spec)
	if err != nil {
		return err
	}
	ctx, p := cmd.Context(), newPrinter(cmd)
	e, raw, err := ask[control.Experiment](ctx, api, apiRequest{method: http.MethodPost, path: apiPath("/splits/{split}/experiments", splitName), body: body})
	if id := e.ID; err == nil && start {
		if e, raw, err = ask[control.Experiment](ctx, api, apiRequest{method: http.MethodPost, path: apiPath("/experiments/{id}/start", id)}); err != nil {
			p.note("The draft %s was created, but did not start.", id)
		}
	}
	switch {
	case err != nil:
		return err
	case wantsJSON(cmd):
		p.json(raw)
	default:
		showExperiment(p, e)
	}
	return nil
}

// experimentFlags are an experiment's settings, for creating or simulating one.
type experimentFlags struct {
	hypothesis, control, metric string
	treatments                  []string
	confidence, effect, days    float64
	minSample, maxSample        int
}

func (f *experimentFlags) add(flags *pflag.FlagSet) {
	defaults := new(split.ExperimentSpec).Settings(new(split.Spec))
	flags.StringVar(&f.control, "control", "", "the variant to compare with (default: the split's control)")
	flags.StringSliceVar(&f.treatments, "treatments", nil, "the variants to test (default: every other live one)")
	flags.StringVar(&f.metric, "primary-metric", string(defaults.PrimaryMetric), "success_rate, accuracy, reward, latency, tokens or cost")
	flags.Float64Var(&f.confidence, "confidence-level", defaults.ConfidenceLevel, "one less the chance of a false winner")
	flags.Float64Var(&f.effect, "minimum-detectable-effect", defaults.MinimumDetectableEffect, "the least lead that makes a winner, as a share of the control's mean")
	flags.IntVar(&f.minSample, "min-sample-per-variant", defaults.MinSamplePerVariant, "the observations that a winner needs")
	flags.IntVar(&f.maxSample, "max-sample-per-variant", 0, "conclude when every variant has this many (default: no limit)")
	flags.Float64Var(&f.days, "max-duration-days", defaults.MaxDurationDays, "conclude after this long")
}

// over returns spec with the settings that were given as flags.
func (f *experimentFlags) over(spec split.ExperimentSpec, flags *pflag.FlagSet) split.ExperimentSpec {
	for name, apply := range map[string]func(){
		"hypothesis":                func() { spec.Hypothesis = f.hypothesis },
		"control":                   func() { spec.Control = f.control },
		"treatments":                func() { spec.Treatments = f.treatments },
		"primary-metric":            func() { spec.PrimaryMetric = split.Metric(f.metric) },
		"confidence-level":          func() { spec.ConfidenceLevel = &f.confidence },
		"minimum-detectable-effect": func() { spec.MinimumDetectableEffect = &f.effect },
		"min-sample-per-variant":    func() { spec.MinSamplePerVariant = &f.minSample },
		"max-sample-per-variant":    func() { spec.MaxSamplePerVariant = &f.maxSample },
		"max-duration-days":         func() { spec.MaxDurationDays = &f.days },
	} {
		if flags.Changed(name) {
			apply()
		}
	}
	return spec
}

func showExperiment(p *printer, e control.Experiment) {
	sample := "at least " + count(e.MinSamplePerVariant)
	if e.MaxSamplePerVariant != nil {
		sample += ", at most " + count(*e.MaxSamplePerVariant)
	}
	fields := []string{
		"ID", e.ID, "Name", e.Name, "Split", e.Split, "Status", string(e.Status), "Hypothesis", e.Hypothesis,
		"Control", e.Control, "Treatments", strings.Join(e.Treatments, ", "), "Metric", string(e.PrimaryMetric),
		"Confidence level", percent(&e.ConfidenceLevel), "Least effect", percent(&e.MinimumDetectableEffect),
		"Sample per variant", sample, "Longest run", number(&e.MaxDurationDays) + " days",
	}
	if e.StartedAt != nil {
		fields = append(fields, "Started", moment(*e.StartedAt))
	}
	if e.EndedAt != nil {
		fields = append(fields, "Ended", moment(*e.EndedAt)+". "+e.EndReason)
	}
	if e.RolledOutAt != nil {
		fields = append(fields, "Rolled out", moment(*e.RolledOutAt))
	}
	if e.Result != nil {
		fields = append(fields, verdictFields(e.Result)...)
	}
	p.fields(fields...)
}
