package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/judge"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// compareFlags are shared by a comparison run here and one run by a gateway.
type compareFlags struct {
	scenarios, rubric string
	variants          []string
	parallelism       int
	resultFlags
}

func (f *compareFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.scenarios, "scenarios", "", `file of text lines, JSON Lines or CSV, with input and optional expected; "-" for standard input`)
	flags.StringVar(&f.rubric, "rubric", "", "what a good answer is (default: the split's rubric, else the judge's)")
	flags.StringSliceVar(&f.variants, "variants", nil, "CONTROL,CANDIDATE, or a candidate alone; needed when the split has more than two")
	flags.IntVar(&f.parallelism, "parallelism", judge.DefaultParallelism, "scenarios in progress at once")
	f.resultFlags.add(flags)
}

func (f *compareFlags) readScenarios(cmd *cobra.Command) ([]judge.Scenario, error) {
	source, err := openInput(cmd, f.scenarios)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	scenarios, err := judge.ReadScenarios(f.scenarios, source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.scenarios, err)
	}
	return scenarios, nil
}

func compareCommand() *cobra.Command {
	var flags compareFlags
	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Run scenarios through two variants and score their answers",
		Long: "Both variants answer every scenario. The configuration's judge scores each answer without knowing\n" +
			"whose it is; with no judge, answers are scored against the expected ones. A run spends at most\n" +
			"budgets.daily_usd. Ctrl-C reports what was finished.",
		Example: `  gateway compare --split chat --scenarios scenarios.csv --html report.html
  gateway compare --split chat --scenarios scenarios.jsonl --variants current,concise --fail-on-regression`,
		Args: namedArgs,
	}
	path := addConfigFlag(cmd)
	name := cmd.Flags().String("split", "", "the split whose variants to compare; needed when the file has several")
	cmd.Flags().Bool("json", false, "print the result as JSON")
	flags.add(cmd.Flags())
	_ = cmd.MarkFlagRequired("scenarios") // it was just added
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		run, err := flags.prepare(cmd, *path, *name)
		if err != nil {
			return err
		}
		result := runWithProgress(cmd.Context(), run, newProgressBar(cmd.ErrOrStderr()))
		if flags.rubric != "" && result.Rubric == "" {
			newPrinter(cmd).note("The rubric was not used, as the configuration has no judge.")
		}
		if wantsJSON(cmd) {
			err = newPrinter(cmd).encode(result)
		} else {
			showComparison(newPrinter(cmd), result)
		}
		return errors.Join(err, flags.conclude(cmd, result))
	}
	return cmd
}

func (f *compareFlags) prepare(cmd *cobra.Command, path, name string) (*judge.Run, error) {
	file, spec, err := loadSplit(path, name, "to compare, with --split")
	if err != nil {
		return nil, err
	}
	scenarios, err := f.readScenarios(cmd)
	if err != nil {
		return nil, err
	}
	backends, err := upstream.NewPools().Update(file.Backends)
	if err != nil {
		return nil, err
	}
	run, err := judge.NewRun(judge.Setup{
		Spec: spec, Catalog: file.Catalog(), Backends: backends, Purse: judge.NewAllowance(file.Budgets.DailyUSD),
		Variants: f.variants, Rubric: f.rubric, Scenarios: scenarios, Parallelism: f.parallelism,
	})
	if err != nil {
		return nil, err
	}
	return run, f.checkReport()
}

func runWithProgress(ctx context.Context, run *judge.Run, bar *progressBar) *judge.Comparison {
	done := make(chan *judge.Comparison)
	go func() { done <- run.Do(ctx) }()
	defer bar.clear()
	for {
		select {
		case result := <-done:
			return result
		case <-time.After(progressEvery):
			bar.show(run.Progress())
		}
	}
}
