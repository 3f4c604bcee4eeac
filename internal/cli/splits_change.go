package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/split"
)

var withReason = []param{{name: "reason", usage: "why, for the split's events"}}

func createSplitCommand() *cobra.Command {
	return call[control.Split]{
		Use: "create FILE", Short: "Register a split from YAML or JSON",
		Long:    `FILE holds one split, with the keys that it has in the configuration file; "-" is standard input. It gets traffic once deployed.`,
		Example: "  gateway splits create summary.yaml && gateway splits deploy summary",
		Method:  http.MethodPost, Path: "/splits", Query: withReason,
		Body: jsonBody(func(cmd *cobra.Command, args []string) (*split.Spec, error) {
			data, err := readInput(cmd, args[0])
			if err != nil {
				return nil, err
			}
			spec, err := config.ParseSplit(args[0], data)
			return spec, explainMistakes(err)
		}),
		Show: func(p *printer, s control.Split) {
			showSplit(p, s)
			p.note("\nTo give it traffic: gateway splits deploy %s", s.Name)
		},
	}.command()
}

func updateSplitCommand() *cobra.Command {
	return call[control.Split]{
		Use: "update SPLIT", Short: "Change a split's name, description, tags or workspace",
		Example: "  gateway splits update chat --name support-chat\n  gateway splits update chat --tags search,q3",
		Method:  http.MethodPatch, Path: "/splits/{split}", Query: withReason,
		Flags: func(flags *pflag.FlagSet) {
			flags.String("name", "", "the new name; history and assignments stay")
			flags.String("description", "", "the new description")
			flags.String("workspace", "", "the new workspace")
			flags.StringSlice("tags", nil, `the new tags, with commas between; "" for none`)
		},
		Body: jsonBody(splitPatchOf),
		Show: showSplit,
	}.command()
}

func splitPatchOf(cmd *cobra.Command, _ []string) (control.SplitPatch, error) {
	flags := cmd.Flags()
	given := func(name string) *string {
		if !flags.Changed(name) {
			return nil
		}
		return new(flags.Lookup(name).Value.String())
	}
	patch := control.SplitPatch{Name: given("name"), Description: given("description"), Workspace: given("workspace")}
	if flags.Changed("tags") {
		tags, _ := flags.GetStringSlice("tags")
		for i := range tags {
			tags[i] = strings.TrimSpace(tags[i])
		}
		patch.Tags = new(slices.DeleteFunc(tags, func(tag string) bool { return tag == "" }))
	}
	if patch == (control.SplitPatch{}) {
		return patch, errors.New("nothing to change: give --name, --description, --tags or --workspace")
	}
	return patch, nil
}

func deleteSplitCommand() *cobra.Command {
	return call[struct{}]{
		Use: "delete SPLIT", Short: "Delete a split, and keep its predictions", Example: "  gateway splits delete summary",
		Method: http.MethodDelete, Path: "/splits/{split}", Query: withReason,
		Show: func(p *printer, _ struct{}) { p.line("Deleted. Its predictions are kept.") },
	}.command()
}

func moveSplitCommand(verb, short string) *cobra.Command {
	return call[control.Split]{
		Use: verb + " SPLIT", Short: short, Example: "  gateway splits " + verb + " chat",
		Method: http.MethodPost, Path: "/splits/{split}/" + verb, Query: withReason, Show: showSplit,
		Check: func(s control.Split) error {
			if s.Status == control.SplitFailed {
				return fmt.Errorf("the deploy failed: %s", s.StatusReason)
			}
			return nil
		},
	}.command()
}

func weightCommand() *cobra.Command {
	return call[control.Split]{
		Use: "weight SPLIT VARIANT SHARE", Short: "Set a variant's share, and rescale the others to fill the rest",
		Example: "  gateway splits weight chat concise 0.25\n  gateway splits weight chat concise 25% --reason \"errors are level\"",
		Method:  http.MethodPatch, Path: "/splits/{split}/variants/{variant}", Query: withReason,
		Body: jsonBody(func(_ *cobra.Command, args []string) (control.VariantPatch, error) {
			var share float64
			if err := readNumber(&share, args[2]); err != nil || !(share >= 0 && share <= 1) {
				return control.VariantPatch{}, fmt.Errorf("%q is not a share: write it from 0 to 1, as in 0.25, or as 25%%", args[2])
			}
			return control.VariantPatch{Weight: &share}, nil
		}),
		Show: showSplit,
	}.command()
}

func switchVariantCommand(verb, short string, enabled bool) *cobra.Command {
	return call[control.Split]{
		Use: verb + " SPLIT VARIANT", Short: short, Example: "  gateway splits " + verb + " chat concise",
		Method: http.MethodPatch, Path: "/splits/{split}/variants/{variant}", Query: withReason,
		Body: bodyAt(&control.VariantPatch{Enabled: &enabled}),
		Show: showSplit,
	}.command()
}
