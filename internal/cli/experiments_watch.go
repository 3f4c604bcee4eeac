package cli

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/experiment"
)

func watchExperimentCommand() *cobra.Command {
	var interval time.Duration
	cmd := &cobra.Command{
		Use: "watch EXPERIMENT", Short: "Follow an experiment until it ends",
		Long: "Prints a line whenever the figures change, and the whole analysis when the experiment ends.\n" +
			"With --json, each line is an analysis. It fails if the experiment is cancelled.",
		Example: "  gateway experiments watch new-model\n  gateway experiments watch new-model --interval 1m",
		Args:    namedArgs, ValidArgsFunction: completeArguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			if interval <= 0 {
				return errors.New("--interval must be above 0")
			}
			return watchExperiment(cmd, args[0], interval)
		},
	}
	cmd.Flags().DurationVar(&interval, "interval", time.Second, "how often to look")
	return cmd
}

func watchExperiment(cmd *cobra.Command, ref string, interval time.Duration) error {
	api, err := newClient(cmd)
	if err != nil {
		return err
	}
	ctx, p, shown := cmd.Context(), newPrinter(cmd), ""
	for ticks := time.Tick(interval); ; {
		a, raw, err := ask[control.ExperimentAnalysis](ctx, api, apiRequest{method: http.MethodGet, path: apiPath("/experiments/{id}/analysis", ref)})
		switch {
		case ctx.Err() != nil:
			return errors.New("interrupted: the experiment goes on")
		case err != nil && (shown == "" || !mayPass(err)):
			return err
		case err != nil: // an experiment outlasts restarts and outages, and so does its watcher
			if shown != err.Error() {
				shown = err.Error()
				p.note("Waiting: %s", shown)
			}
		default:
			ref = a.ExperimentID
			if line := watchLine(&a); line != shown && wantsJSON(cmd) {
				p.line("%s", bytes.TrimSpace(raw))
			} else if line != shown {
				p.line("%s  %s%s", time.Now().Format(time.TimeOnly), oneLine(line), watchProgress(&a))
			}
			shown = watchLine(&a)
			if a.Status == experiment.Completed || a.Status == experiment.Cancelled {
				return endWatch(cmd, a)
			}
		}
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}

// watchLine holds what changes only with the evidence.
func watchLine(a *control.ExperimentAnalysis) string {
	format := func(v float64) string { return experiment.Format(a.PrimaryMetric, v) }
	line := fmt.Sprintf("%s  n=%d  %s %s", a.Status, a.Progress.Sample, a.Control.Variant, figureCell(a.Control.Mean, format))
	for _, t := range a.Treatments {
		line += fmt.Sprintf("  %s %s", t.Variant, figureCell(t.Mean, format))
		if t.ImprovementInterval != nil {
			line += " (" + intervalCell(t.ImprovementInterval, signedPercent) + ")"
		}
	}
	if a.SampleRatioMismatch {
		line += "  sample-ratio mismatch"
	}
	return line
}

func watchProgress(a *control.ExperimentAnalysis) string {
	if a.Status != experiment.Running || a.Progress.SecondsLeft == nil {
		return ""
	}
	return fmt.Sprintf("  %.0f%%, about %s left", 100*a.Progress.Fraction, roughly(*a.Progress.SecondsLeft))
}

func endWatch(cmd *cobra.Command, a control.ExperimentAnalysis) error {
	if p := newPrinter(cmd); !wantsJSON(cmd) {
		p.line("")
		showAnalysis(p, a)
	}
	if a.Status == experiment.Cancelled {
		return fmt.Errorf("the experiment was cancelled: %s", a.EndReason)
	}
	return nil
}
