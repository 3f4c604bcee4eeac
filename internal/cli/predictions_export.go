package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func exportCommand() *cobra.Command {
	params := slices.Concat(predictionFilters, []param{
		{name: "search", usage: "only those that hold this text, as for list"},
		{name: "format", usage: "jsonl or csv (default: csv for an --output that ends in .csv, else jsonl)"},
		{name: "bodies", usage: "add the recorded requests and responses (admin only)", boolean: true},
	})
	cmd := &cobra.Command{
		Use: "export SPLIT", Short: "Write a split's predictions as JSON Lines or CSV",
		Example: "  gateway predictions export chat --period 7d\n  gateway predictions export chat --variant concise --output concise.csv",
		Args:    namedArgs, ValidArgsFunction: completeArguments,
	}
	addParams(cmd, params)
	output := cmd.Flags().StringP("output", "o", "", "write to this file instead of standard output")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		api, err := newClient(cmd)
		if err != nil {
			return err
		}
		query := queryOf(cmd, params)
		if !query.Has("format") && strings.EqualFold(filepath.Ext(*output), ".csv") {
			query.Set("format", "csv")
		}
		body, err := api.open(cmd.Context(), apiRequest{method: http.MethodGet, path: apiPath("/splits/{split}/predictions/export", args...), query: query})
		if err != nil {
			return err
		}
		defer body.Close()
		if err := saveExport(cmd, *output, body); err != nil {
			return fmt.Errorf("the export is not complete: %w", err)
		}
		return nil
	}
	return cmd
}

// saveExport replaces a file only once all of the export has arrived.
func saveExport(cmd *cobra.Command, path string, export io.Reader) error {
	if path == "" || path == "-" {
		return copyToOutput(cmd.OutOrStdout(), export)
	}
	// A rename would replace a link, a pipe or a device such as /dev/stdout.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(copyToOutput(file, export), file.Close())
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.part")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, export)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// copyToOutput keeps users' text from steering a terminal, and gives a pipe the exact bytes.
func copyToOutput(out io.Writer, text io.Reader) error {
	if !isTerminal(out) {
		_, err := io.Copy(out, text)
		return err
	}
	for lines := bufio.NewReader(text); ; {
		line, err := lines.ReadString('\n')
		fmt.Fprint(out, printable(line))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
