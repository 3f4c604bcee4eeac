package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/control"
)

func evidenceCommand() *cobra.Command {
	list := listing[control.Evidence]{
		Use: "list", Short: "List ended proposals, experiments, canaries and comparisons",
		Example: "  gateway evidence list --kind canary",
		Path:    "/evidence", Sorts: "time, kind or name", Empty: "Nothing has been learned about that yet.",
		Query: []param{
			{name: "kind", usage: "proposal, experiment, canary or comparison"},
			{name: "split", usage: "show only this split's"},
		},
		Columns: []string{"TIME", "KIND", "SPLIT", "NAME", "COST", "VERDICT"},
		Row: func(e control.Evidence) []string {
			return []string{moment(e.Time), e.Kind, e.Split, clip(e.Name, 40), dollars(e.CostUSD), clip(e.Verdict, 100)}
		},
	}
	search := list
	search.Use, search.Short = "search WORDS", "Find what has been learned about something"
	search.Example = "  gateway evidence search temperature\n  gateway evidence search gpt-4.1-mini cost --json"
	cmd := search.command()
	cmd.Args = cobra.MinimumNArgs(1)
	cmd.PreRunE = func(cmd *cobra.Command, words []string) error {
		return cmd.Flags().Set("search", strings.Join(words, " "))
	}
	return group("evidence", "Look up what has been learned", cmd, list.command())
}
