package cli

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/split"
)

// completeArguments offers the gateway's own names and ids, by the argument's name in the command's usage.
func completeArguments(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if names := argumentNames(cmd); len(args) < len(names) {
		return complete(cmd, names[len(args)], args)
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// completeSplitFlag completes --split. Cobra refuses for a command without that flag, which is harmless.
func completeSplitFlag(cmd *cobra.Command) {
	_ = cmd.RegisterFlagCompletionFunc("split", func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return complete(cmd, "SPLIT", nil)
	})
}

func complete(cmd *cobra.Command, name string, earlier []string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Second) // a shell is waiting
	defer cancel()
	cmd.SetContext(ctx)
	switch name {
	case "SPLIT", "[SPLIT]":
		return splitNames(cmd), cobra.ShellCompDirectiveNoFileComp
	case "VARIANT":
		return variantNames(cmd, earlier[0]), cobra.ShellCompDirectiveNoFileComp
	case "EXPERIMENT":
		return describedIDs(cmd, "/experiments", "name"), cobra.ShellCompDirectiveNoFileComp
	case "PROPOSAL":
		return describedIDs(cmd, "/proposals", "param", "status"), cobra.ShellCompDirectiveNoFileComp
	case "COMPARISON":
		return describedIDs(cmd, "/comparisons", "split", "status"), cobra.ShellCompDirectiveNoFileComp
	case "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// A completion has nowhere to show an error, so these offer nothing instead.

func splitNames(cmd *cobra.Command) []string {
	page, _ := fetchList(cmd, "/splits", url.Values{"sort": {"name"}}, everything)
	var names []string
	for _, item := range page.Items {
		names = append(names, gjson.GetBytes(item, "name").Str)
	}
	return names
}

// describedIDs offers the ids of a list, each with the fields by which a person knows it.
func describedIDs(cmd *cobra.Command, path string, fields ...string) []cobra.Completion {
	page, _ := fetchList(cmd, path, url.Values{}, everything)
	var ids []cobra.Completion
	for _, item := range page.Items {
		var words []string
		for _, field := range fields {
			words = append(words, gjson.GetBytes(item, field).Str)
		}
		ids = append(ids, cobra.CompletionWithDesc(gjson.GetBytes(item, "id").Str, oneLine(strings.Join(words, ", "))))
	}
	return ids
}

func variantNames(cmd *cobra.Command, splitName string) []string {
	api, err := newClient(cmd)
	if err != nil {
		return nil
	}
	spec, _, _ := ask[split.Spec](cmd.Context(), api, getSplit(splitName))
	return spec.VariantNames()
}
