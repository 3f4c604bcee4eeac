package cli

import (
	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/tally"
)

func shadowsCommand() *cobra.Command {
	return call[control.Shadows]{
		Use: "shadows SPLIT", Short: "Show how a split's shadow variants do beside its live traffic",
		Example: "  gateway shadows chat", Path: "/splits/{split}/shadows", Show: showShadows,
	}.command()
}

func showShadows(p *printer, s control.Shadows) {
	if len(s.Items) == 0 {
		p.line("The split has no shadow variant.")
		return
	}
	row := func(name string, m tally.Metrics, agreement string) []string {
		return []string{name, count(m.Requests), count(m.Errors), number(m.Latency.P50), number(m.Latency.P95), dollars(m.Cost), agreement}
	}
	rows := [][]string{row("(live)", s.Live, "")}
	for _, shadow := range s.Items {
		rows = append(rows, row(shadow.Variant, shadow.Metrics, percent(shadow.Agreement)))
	}
	p.table([]string{"VARIANT", "REQUESTS", "ERRORS", "P50 MS", "P95 MS", "COST", "AGREEMENT"}, rows)
	for _, shadow := range s.Items {
		if shadow.Judged != nil {
			p.line("\nThe judge on %s: %s", shadow.Variant, shadow.Judged.Summary)
		}
	}
	if s.JudgeStatus != nil && s.JudgeStatus.Problem != "" {
		p.line("\nThe judge is leaving answers ungraded: %s", s.JudgeStatus.Problem)
	}
	if s.SkippedOverCap+s.SkippedUnpaid > 0 {
		p.line("\nCopies of all splits that this replica did not send: %d over the cap in flight, %d for want of budget or a price.",
			s.SkippedOverCap, s.SkippedUnpaid)
	}
	if s.Paused != "" {
		p.line("\nCopies that cost money are paused: %s.", s.Paused)
	}
}
