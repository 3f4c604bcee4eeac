package cli

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/split"
)

//go:embed starter.yaml
var starter []byte

// addConfigFlag declares -c, and returns where its value will be.
func addConfigFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("config", "c", cmp.Or(os.Getenv("GATEWAY_CONFIG"), "config.yaml"), "the configuration file ($GATEWAY_CONFIG)")
}

// readInput reads a small file, or standard input for "-".
func readInput(cmd *cobra.Command, path string) ([]byte, error) {
	if path == "-" {
		return config.ReadAll(cmd.InOrStdin())
	}
	return config.ReadFile(path)
}

// openInput opens a file of any size, or standard input for "-".
func openInput(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(path)
}

// loadSplit reads the file for a command that serves no traffic, and finds the
// named split, or without a name the only one. purpose ends "name the split".
func loadSplit(path, name, purpose string) (*config.File, *split.Spec, error) {
	file, err := config.LoadOffline(path)
	if err != nil {
		return nil, nil, explainMistakes(err)
	}
	var names []string
	for i := range file.Splits {
		s := &file.Splits[i]
		if s.Name == name || name == "" && len(file.Splits) == 1 {
			return file, s, nil
		}
		names = append(names, s.Name)
	}
	switch {
	case len(names) == 0:
		return nil, nil, errors.New("the file has no splits")
	case name == "":
		return nil, nil, fmt.Errorf("name the split %s: one of %q", purpose, names)
	}
	return nil, nil, fmt.Errorf("the file has no split %q: %s", name, split.Hint(name, names))
}

// explainMistakes puts each mistake on a line of its own, which editors can jump to.
func explainMistakes(err error) error {
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
		return fmt.Errorf("%s\n%w", plural(len(mistakes), "mistake"), err)
	}
	return err
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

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
	if err == nil {
		return checkReport{Valid: true, Splits: file.Splits}
	}
	mistakes, _ := errors.AsType[config.Mistakes](err)
	return checkReport{Mistakes: mistakes}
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

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a starter configuration file",
		Example: "  gateway init\n  gateway init -c staging.yaml",
		Args:    namedArgs,
	}
	path := addConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists already and was left as it is: name another file with -c", *path)
		}
		if err != nil {
			return err
		}
		_, err = file.Write(starter)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		newPrinter(cmd).line("Wrote %s. Put in your backend and variants, then run: gateway serve -c %[1]s", *path)
		return nil
	}
	return cmd
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the configuration file, for editors",
		Example: "  gateway schema > config.schema.json",
		Args:    namedArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := config.JSONSchema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
