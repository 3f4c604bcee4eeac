package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/control"
)

var predictionFilters = []param{
	{name: "variant", usage: "only those assigned to this variant"},
	{name: "entity", usage: "only those of exactly this entity"},
	{name: "outcome", usage: "only success, error or cancelled"},
	{name: "from", usage: "the earliest time, as 2026-05-01 (UTC) or 2026-05-01T09:30:00+02:00"},
	{name: "to", usage: "the time to stop before"},
	{name: "period", usage: "only the last 15m, 7d or the like"},
}

func predictionsCommand() *cobra.Command {
	return group("predictions", "Read the record of routed requests",
		listing[control.Prediction]{
			Use: "list SPLIT", Short: "List a split's predictions, newest first",
			Long:    "List a split's predictions. --search finds an id, the exact answer, or part of the entity, variant, reason or error.",
			Example: "  gateway predictions list chat\n  gateway predictions list chat --outcome error --period 1h --sort -latency",
			Path:    "/splits/{split}/predictions", Query: predictionFilters,
			Sorts: "time, latency, variant, success or confidence", Empty: "No predictions.",
			Columns: []string{"ID", "TIME", "VARIANT", "ENTITY", "REASON", "OUTCOME", "MS", "ANSWER", "REWARD", "LABEL"},
			Row: func(p control.Prediction) []string {
				return []string{
					p.ID, moment(p.Time), servedVariant(p), clip(orEmpty(p.Entity), 24), clip(p.Reason, 24), predictionOutcome(p),
					number(&p.Latency), clip(shownValue(p.Prediction), 20), number(p.Reward), clip(shownValue(p.Label), 20),
				}
			},
		}.command(),
		call[control.Prediction]{
			Use: "get ID", Short: "Show a prediction, and to an admin its recorded bodies",
			Example: "  gateway predictions get p_0m2060g10041ate5cabbnt106dsfjtgr28k0",
			Path:    "/predictions/{id}", Show: showPrediction,
		}.command(),
		exportCommand(),
	)
}

func orEmpty(text *string) string { return *cmp.Or(text, new("")) }

func shownValue(value []byte) string {
	if string(value) == "null" {
		return ""
	}
	return string(value)
}

func servedVariant(p control.Prediction) string {
	if p.ServedBy != p.Variant {
		return p.Variant + ", then " + p.ServedBy
	}
	return p.Variant
}

func predictionOutcome(p control.Prediction) string {
	switch failure := orEmpty(p.Error); {
	case failure == "":
		return p.Outcome
	case failure == "status" && p.Status != nil && p.ServedBy == p.Variant:
		return fmt.Sprintf("%s (status %d)", p.Outcome, *p.Status)
	default:
		return fmt.Sprintf("%s (%s)", p.Outcome, failure)
	}
}

func showPrediction(out *printer, p control.Prediction) {
	var tokens string
	if p.InputTokens != nil && p.OutputTokens != nil {
		tokens = fmt.Sprintf("%d in, %d out", *p.InputTokens, *p.OutputTokens)
	}
	reward := number(p.Reward)
	if p.Judged {
		reward += " (from the judge)"
	}
	fields := []string{
		"Id", p.ID, "Time", moment(p.Time), "Split", p.Split, "Variant", servedVariant(p), "Revision", p.Revision,
		"Entity", orEmpty(p.Entity), "Reason", p.Reason, "Probability", percent(p.Probability), "Copy of", p.ShadowOf,
		"Outcome", predictionOutcome(p), "Latency (ms)", number(&p.Latency), "First token (ms)", number(p.FirstToken),
		"Tokens", tokens, "Cost", dollars(p.Cost), "Answer", shownValue(p.Prediction), "Confidence", number(p.Confidence),
		"Reward", reward, "Label", shownValue(p.Label), "Accuracy", percent(p.Accuracy),
		"Request", shownValue(p.Request), "Response", shownValue(p.Response),
	}
	for i := 1; i < len(fields); i += 2 {
		if fields[i] == unknown {
			fields[i] = ""
		}
	}
	out.fields(fields...)
}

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

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}
