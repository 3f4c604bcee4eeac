package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/split"
)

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
