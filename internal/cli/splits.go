package cli

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

func splitsCommand() *cobra.Command {
	return group("splits", "List, create, change and measure splits",
		listSplitsCommand(),
		call[control.Split]{
			Use: "get SPLIT", Short: "Show a split and its variants", Example: "  gateway splits get chat",
			Path: "/splits/{split}", Show: showSplit,
		}.command(),
		createSplitCommand(),
		updateSplitCommand(),
		deleteSplitCommand(),
		moveSplitCommand("deploy", "Check a registered split's backends, and give it traffic"),
		moveSplitCommand("stop", "Send all of a split's traffic to its control, uncounted"),
		moveSplitCommand("start", "Resume a stopped split"),
		weightCommand(),
		switchVariantCommand("enable", "Let a disabled variant get traffic again", true),
		switchVariantCommand("disable", "Take all traffic from a variant, pinned entities included", false),
		predictCommand(),
		explainCommand(),
		metricsCommand(),
		trafficCommand(),
		eventsCommand(),
	)
}

func getSplit(ref string) apiRequest {
	return apiRequest{method: http.MethodGet, path: apiPath("/splits/{split}", ref)}
}

func listSplitsCommand() *cobra.Command {
	return listing[control.Split]{
		Use: "list", Short: "List splits",
		Example: "  gateway splits list\n  gateway splits list --status running --sort -total_requests",
		Path:    "/splits",
		Query: []param{
			{name: "status", usage: "registered, deploying, running, stopped or failed"},
			{name: "strategy", usage: "uniform, weighted, rules, bandit or canary"},
			{name: "backend", usage: "only splits with a variant on this backend"},
			{name: "model", usage: "only splits that match or set this model"},
			{name: "workspace", usage: "only splits in this workspace"},
		},
		Sorts:   "updated_at, created_at, name, strategy or total_requests",
		Empty:   "No splits.",
		Columns: []string{"NAME", "STATUS", "STRATEGY", "VARIANTS", "REQUESTS", "SUCCESS", "P95 MS", "UPDATED"},
		Row: func(s control.Split) []string {
			variants := make([]string, len(s.Variants))
			for i, v := range s.Variants {
				if variants[i] = v.Name; v.Share != nil {
					variants[i] += " " + percent(v.Share)
				}
			}
			head := []string{s.Name, string(s.Status), string(s.Strategy), clip(strings.Join(variants, ", "), 60)}
			return append(append(head, summaryCells(s.Totals)...), moment(s.UpdatedAt))
		},
	}.command()
}

func summaryCells(s *control.Summary) []string {
	if s == nil {
		return []string{unknown, unknown, unknown}
	}
	return []string{count(s.Requests), percent(s.SuccessRate), number(s.LatencyP95)}
}

func showSplit(p *printer, s control.Split) {
	strategy := string(s.Strategy)
	if s.Sticky {
		strategy += ", sticky"
	}
	if s.Fallback {
		strategy += ", with fallback"
	}
	p.fields(
		"Split", s.Name, "Status", string(s.Status), "Because", s.StatusReason, "Description", s.Description,
		"Match", describeMatch(s.Match), "Strategy", strategy, "Workspace", s.Workspace, "Tags", strings.Join(s.Tags, ", "),
		"Proposal", s.Proposal, "Source", s.Source, "Updated", moment(s.UpdatedAt),
	)
	if s.CanaryStatus != nil {
		p.fields("Canary", canaryPosition(s.CanaryStatus))
	}
	var rows [][]string
	for _, v := range s.Variants {
		rows = append(rows, append([]string{v.Name, variantRole(v), v.Backend, v.Model, percent(v.Share)}, summaryCells(v.Totals)...))
	}
	p.line("")
	p.table([]string{"VARIANT", "ROLE", "BACKEND", "MODEL", "SHARE", "REQUESTS", "SUCCESS", "P95 MS"}, rows)
	showWarnings(p, s)
}

func showWarnings(p *printer, s control.Split) {
	for _, warning := range s.Warnings {
		p.line("\nWarning: %s", warning)
	}
}

func variantRole(v control.Variant) string {
	switch {
	case v.Control:
		return "control"
	case !v.Enabled:
		return "disabled"
	case v.Shadow > 0:
		return "shadow of " + percent(&v.Shadow)
	}
	return "candidate"
}

func metricsCommand() *cobra.Command {
	return call[tally.Totals]{
		Use: "metrics SPLIT", Short: "Show a split's totals since its creation, by variant",
		Example: "  gateway splits metrics chat\n  gateway splits metrics chat --json",
		Path:    "/splits/{split}/metrics",
		Show: func(p *printer, m tally.Totals) {
			var rows [][]string
			for _, name := range slices.Sorted(maps.Keys(m.Variants)) {
				rows = append(rows, metricsRow(name, m.Variants[name]))
			}
			for _, earlier := range m.Earlier {
				rows = append(rows, metricsRow(earlier.Variant+" (earlier revision)", earlier.Metrics))
			}
			p.table([]string{"VARIANT", "REQUESTS", "ERRORS", "SUCCESS", "P50 MS", "P95 MS", "MEAN TOKENS", "COST", "REWARD", "ACCURACY"},
				append(rows, metricsRow("(total)", m.Total)))
			if m.Total.Cost != nil && m.Total.WithoutCost > 0 {
				p.line("The cost lacks %s without usage or a price.", plural(int(m.Total.WithoutCost), "request"))
			}
			showBest(p, m.Best)
		},
	}.command()
}

func metricsRow(name string, m tally.Metrics) []string {
	return []string{
		name, count(m.Requests), count(m.Errors), percent(m.SuccessRate), number(m.Latency.P50), number(m.Latency.P95),
		number(m.TokensMean), dollars(m.Cost), number(m.RewardMean), percent(m.Accuracy),
	}
}

func showBest(p *printer, best map[split.Metric]string) {
	var parts []string
	for _, metric := range slices.Sorted(maps.Keys(best)) {
		parts = append(parts, fmt.Sprintf("%s by %s", best[metric], metric))
	}
	if len(parts) > 0 {
		p.line("\nAhead so far, which may be chance: %s.", strings.Join(parts, ", "))
	}
}

func trafficCommand() *cobra.Command {
	return call[control.SplitTraffic]{
		Use: "traffic SPLIT", Short: "Show a split's requests, errors and latency over time",
		Example: "  gateway splits traffic chat\n  gateway splits traffic chat --period 7d --step 1d",
		Path:    "/splits/{split}/traffic",
		Query: []param{
			{name: "period", usage: "how far to look back, such as 15m or 7d (default 1h)"},
			{name: "from", usage: "the start instead, as 2026-05-01 (UTC) or 2026-05-01T09:30:00+02:00"},
			{name: "to", usage: "the end, written likewise (default now)"},
			{name: "step", usage: "the length of one row's period"},
		},
		Show: func(p *printer, traffic control.SplitTraffic) {
			var rows [][]string
			for _, point := range traffic.Points {
				for _, name := range slices.Sorted(maps.Keys(point.Variants)) {
					v := point.Variants[name]
					rows = append(rows, []string{
						moment(point.Time), name, count(v.Requests), percent(v.Share), count(v.Errors),
						number(v.Latency.P50), number(v.Latency.P95), dollars(v.Cost), number(v.RewardMean),
					})
				}
			}
			if len(rows) == 0 {
				p.line("No traffic in this period.")
			}
			p.table([]string{"FROM", "VARIANT", "REQUESTS", "SHARE", "ERRORS", "P50 MS", "P95 MS", "COST", "REWARD"}, rows)
			showBest(p, traffic.Best)
		},
	}.command()
}

func eventsCommand() *cobra.Command {
	return listing[control.Event]{
		Use: "events SPLIT", Short: "List who or what changed a split, when and why",
		Example: "  gateway splits events chat\n  gateway splits events chat --search rolled_back",
		Path:    "/splits/{split}/events", Sorts: "time, kind or actor", Empty: "No events.",
		Columns: []string{"TIME", "KIND", "BY", "WHAT", "WHY"},
		Row: func(e control.Event) []string {
			return []string{moment(e.Time), e.Kind, e.Actor, e.Message, e.Reason}
		},
	}.command()
}
