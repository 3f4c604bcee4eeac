package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/split"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Report every mistake in a configuration file",
		Long: "Check reads the file as serve would, with the same flags and variables, but opens no port and calls no backend.\n" +
			"It lists every mistake with its line, or else how each split divides its traffic.",
		Example: "  gateway check\n  gateway check -c production.yaml --json",
		Args:    namedArgs,
	}
	path := addConfigFlag(cmd)
	config.AddFlags(cmd.Flags())
	cmd.Flags().Bool("json", false, "print the mistakes, or the splits as they were read, as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			*path = args[0]
		}
		file, err := config.Load(*path, cmd.Flags())
		p := newPrinter(cmd)
		if wantsJSON(cmd) {
			return errors.Join(p.encode(newCheckReport(file, err)), explainMistakes(err))
		}
		if err != nil {
			return explainMistakes(err)
		}
		p.line("%s is valid: %s, %s.", *path, plural(len(file.Backends), "backend"), plural(len(file.Splits), "split"))
		var rows [][]string
		for i := range file.Splits {
			s := &file.Splits[i]
			warnOf(p, s)
			rows = append(rows, []string{s.Name, describeMatch(s.Match), string(s.EffectiveStrategy()), describeVariants(s)})
		}
		p.table([]string{"SPLIT", "MATCH", "STRATEGY", "VARIANTS"}, rows)
		return nil
	}
	return cmd
}

// checkReport leaves out the rest of the file, which holds the secrets.
type checkReport struct {
	Valid    bool            `json:"valid"`
	Mistakes config.Mistakes `json:"mistakes,omitempty"`
	Splits   []split.Spec    `json:"splits,omitempty"`
}

func newCheckReport(file *config.File, err error) checkReport {
	if err != nil {
		mistakes, _ := errors.AsType[config.Mistakes](err)
		return checkReport{Mistakes: mistakes}
	}
	report := checkReport{Valid: true}
	for _, spec := range file.Splits {
		report.Splits = append(report.Splits, config.Redact(spec))
	}
	return report
}

func describeMatch(m split.Match) string {
	parts := strings.Fields(m.Method + " " + m.Host + m.PathPrefix)
	if m.Model != "" {
		parts = append(parts, "model "+m.Model)
	}
	if len(m.Headers) > 0 {
		parts = append(parts, plural(len(m.Headers), "header"))
	}
	return cmp.Or(strings.Join(parts, " "), "everything")
}

func describeVariants(s *split.Spec) string {
	strategy, shares := s.EffectiveStrategy(), s.Shares()
	parts := make([]string, len(s.Variants))
	for i, v := range s.Variants {
		switch parts[i] = v.Name; {
		case !v.IsEnabled():
			parts[i] += " (disabled)"
		case v.Shadow > 0:
			parts[i] += " (shadow " + percent(&v.Shadow) + ")"
		case strategy == split.Uniform || strategy == split.Weighted:
			parts[i] += " " + percent(&shares[i])
		}
	}
	return strings.Join(parts, ", ")
}
