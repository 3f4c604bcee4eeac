package cli

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/control"
)

func canaryCommand() *cobra.Command {
	commands := []*cobra.Command{
		call[control.Split]{
			Use: "status SPLIT", Short: "Show a canary's stage and every guardrail", Example: "  gateway canary status chat",
			Path: "/splits/{split}", Show: showCanary, Check: requireCanary,
		}.command(),
		watchCanaryCommand(),
	}
	for _, command := range canary.Commands {
		commands = append(commands, call[control.Split]{
			Use: string(command) + " SPLIT", Short: command.Summary(), Example: "  gateway canary " + string(command) + " chat",
			Method: http.MethodPost, Path: "/splits/{split}/canary/" + string(command),
			Query: withReason, Show: showCanary,
		}.command())
	}
	return group("canary", "Watch and steer a split's canary", commands...)
}

func requireCanary(s control.Split) error {
	if s.CanaryStatus == nil {
		return fmt.Errorf("split %q has no canary", s.Name)
	}
	return nil
}

func showCanary(p *printer, s control.Split) {
	status := s.CanaryStatus
	if status == nil {
		return
	}
	p.fields("Split", s.Name, "Candidate", status.Candidate+" (revision "+status.Revision+")",
		"State", canaryPosition(status), "Since", moment(status.Since), "Reason", status.LastCheck.Reason)
	showGuardrails(p, status.LastCheck.Guardrails)
	showWarnings(p, s)
}

func canaryPosition(s *control.CanaryStatus) string {
	switch s.State {
	case canary.Promoted:
		return "promoted to 100%"
	case canary.RolledBack:
		return "rolled back to 0%"
	default:
		return fmt.Sprintf("%s at %g%%, stage %d of %d", s.State, s.Percentage, s.Stage+1, len(s.Stages))
	}
}

func showGuardrails(p *printer, guardrails []canary.Guardrail) {
	var rows [][]string
	for _, g := range guardrails {
		reading := func(r canary.Reading) string { return fmt.Sprintf("%s of %d", g.Format(r.Value), r.Count) }
		rows = append(rows, []string{
			string(g.Metric), reading(g.Candidate), reading(g.Control), g.Format(g.WorseBy.Value),
			g.Format(g.WorseBy.Low), g.Format(g.WorseBy.High), g.Format(&g.Margin), string(g.Status),
		})
	}
	if len(rows) > 0 {
		p.line("")
	}
	p.table([]string{"GUARDRAIL", "CANDIDATE", "CONTROL", "WORSE BY", "AT LEAST", "AT MOST", "MARGIN", "STATUS"}, rows)
}
