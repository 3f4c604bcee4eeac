package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/proposal"
	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
)

const exampleProposal = "3f2b8c1e-5d47-4a09-9c6e-7b1d2e8f4a60"

func proposalsCommand() *cobra.Command {
	var (
		conclusion control.Conclusion
		veto       control.Veto
		adoption   control.Adoption
	)
	return group("proposals", "Try a change within a veto window and a budget",
		listing[control.Proposal]{
			Use: "list", Short: "List proposals", Example: "  gateway proposals list --open",
			Path: "/proposals", Sorts: "created_at, param or status", Empty: "No proposals.",
			Query: []param{
				{name: "open", usage: "show only those that have not ended", boolean: true},
				{name: "status", usage: "show only those of this status"},
				{name: "split", usage: "show only this split's"},
			},
			Columns: []string{"ID", "STATUS", "SPLIT", "PARAM", "A", "B", "COST"},
			Row: func(p control.Proposal) []string {
				return []string{p.ID, string(p.Status), orEmpty(p.Split), p.Param, clip(string(p.VariantA), 24), clip(string(p.VariantB), 24), dollars(&p.CostUSD)}
			},
		}.command(),
		createProposalCommand(),
		call[control.Proposal]{
			Use: "get PROPOSAL", Short: "Show a proposal with its cost and figures",
			Example: "  gateway proposals get " + exampleProposal, Path: "/proposals/{id}", Show: showProposal,
		}.command(),
		proposalMove("start", "Open the grace period, and tell the webhooks").command(),
		proposalMove("activate", "Run a proposal whose grace period is over").command(),
		measureProposalCommand(),
		listing[control.Measurement]{
			Use: "measurements PROPOSAL", Short: "List a proposal's measurements",
			Example: "  gateway proposals measurements " + exampleProposal,
			Path:    "/proposals/{id}/measurements", Sorts: "time", Empty: "No measurements.",
			Columns: []string{"TIME", "A", "B", "COST"},
			Row: func(m control.Measurement) []string {
				return []string{moment(m.Time), number(&m.MetricA), number(&m.MetricB), dollars(&m.CostUSD)}
			},
		}.command(),
		requiring("verdict", withField(proposalMove("conclude", "End a running proposal; its split is again as before"),
			&conclusion, &conclusion.Verdict, "verdict", "what was learned", `"0.2 is as good and 12% cheaper"`)),
		requiring("reason", withField(proposalMove("veto", "End any unfinished proposal"),
			&veto, &veto.Reason, "reason", "why it must not go on", `"not during the launch"`)),
		withField(proposalMove("adopt", "Make the winning value the split's own"),
			&adoption, &adoption.Variant, "variant", "variant_a or variant_b (default: the winner on live traffic)", "variant_b"),
	)
}

func proposalMove(verb, short string) call[control.Proposal] {
	return call[control.Proposal]{
		Use: verb + " PROPOSAL", Short: short, Example: "  gateway proposals " + verb + " " + exampleProposal,
		Method: http.MethodPost, Path: "/proposals/{id}/" + verb, Show: showProposal,
	}
}

// withField gives a move a body whose one field is set by a flag.
func withField[B any](move call[control.Proposal], body *B, field *string, flag, usage, example string) *cobra.Command {
	move.Example, move.Body = move.Example+" --"+flag+" "+example, bodyAt(body)
	move.Flags = func(f *pflag.FlagSet) { f.StringVar(field, flag, "", usage) }
	return move.command()
}

func createProposalCommand() *cobra.Command {
	var n control.NewProposal
	var cost float64
	var grace, duration split.Duration
	return requiring("hypothesis", call[control.Proposal]{
		Use: "create PARAM A B", Short: "Propose to test two values of a parameter",
		Long: "A value is read as JSON where it is JSON, and else as text. On a split, null means as it is now.",
		Example: `  gateway proposals create temperature 0.7 0.2 --split chat --primary-metric reward --hypothesis "Lower is more exact"
  gateway proposals create model null gpt-4.1-mini --split chat --primary-metric cost --hypothesis "As good, and cheaper"`,
		Method: http.MethodPost, Path: "/proposals", Show: showProposal,
		Flags: func(f *pflag.FlagSet) {
			f.StringVar(&n.Hypothesis, "hypothesis", "", "what you expect, and why")
			f.StringVar(&n.Split, "split", "", "a split with a single variant, to try the values on live traffic")
			f.StringVar((*string)(&n.PrimaryMetric), "primary-metric", "", "success_rate (default), accuracy, reward, latency, tokens or cost")
			f.Float64Var(&cost, "max-cost-usd", 0, "its budget (default: the file's)")
			f.TextVar(&grace, "grace-period", grace, "the time for a veto (default: the file's)")
			f.TextVar(&duration, "max-duration", duration, "the longest that it runs (default: the file's)")
		},
		Body: jsonBody(func(cmd *cobra.Command, args []string) (control.NewProposal, error) {
			n.Param, n.VariantA, n.VariantB = args[0], jsonOrText(args[1]), jsonOrText(args[2])
			n.MaxCostUSD = ifGiven(cmd, "max-cost-usd", &cost)
			n.GracePeriod, n.MaxDuration = ifGiven(cmd, "grace-period", &grace), ifGiven(cmd, "max-duration", &duration)
			return n, nil
		}),
	}.command())
}

func requiring(flag string, cmd *cobra.Command) *cobra.Command {
	_ = cmd.MarkFlagRequired(flag) // it exists
	return cmd
}

func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return value
}

func jsonOrText(argument string) json.RawMessage {
	if json.Valid([]byte(argument)) {
		return json.RawMessage(argument)
	}
	return protocol.Quote(argument)
}

func measureProposalCommand() *cobra.Command {
	var m proposal.Measurement
	cmd := call[control.Measured]{
		Use: "measure PROPOSAL", Short: "Add one paired measurement",
		Example: "  gateway proposals measure " + exampleProposal + " --metric-a 0.71 --metric-b 0.78 --cost-usd 0.02",
		Method:  http.MethodPost, Path: "/proposals/{id}/measure",
		Flags: func(f *pflag.FlagSet) {
			f.Float64Var(&m.MetricA, "metric-a", 0, "what variant_a scored")
			f.Float64Var(&m.MetricB, "metric-b", 0, "what variant_b scored")
			f.Float64Var(&m.CostUSD, "cost-usd", 0, "what taking it cost")
		},
		Body: bodyAt(&m),
		Show: func(p *printer, m control.Measured) {
			p.line("Delta %s; variant_b is better here: %t.\n", number(&m.Delta), m.VariantBBetter)
			showProposal(p, m.Proposal)
		},
	}.command()
	cmd.MarkFlagsRequiredTogether("metric-a", "metric-b")
	cmd.MarkFlagsOneRequired("metric-a")
	return cmd
}

func showProposal(p *printer, v control.Proposal) {
	status := string(v.Status)
	if v.Status == proposal.GracePeriod {
		status += fmt.Sprintf(", %s left for a veto", split.Duration(max(0, time.Until(*v.GraceEndsAt).Round(time.Second))))
	}
	fields := []string{
		"ID", v.ID, "Status", status, "Split", orEmpty(v.Split), "Param", v.Param,
		"Variant A", clip(string(v.VariantA), 200), "Variant B", clip(string(v.VariantB), 200),
		"Hypothesis", v.Hypothesis, "Proposer", v.Proposer,
		"Cost", dollars(&v.CostUSD) + " of " + dollars(&v.MaxCostUSD), "Longest run", v.MaxDuration.String(),
	}
	if s := v.Summary; s.Measurements > 0 {
		text := fmt.Sprintf("%d; mean A %s, B %s", s.Measurements, number(s.MeanA), number(s.MeanB))
		if s.Interval != nil {
			text += fmt.Sprintf("; B less A is within %s and %s", number(&s.Interval[0]), number(&s.Interval[1]))
		}
		fields = append(fields, "Measurements", text)
	}
	if v.Analysis != nil {
		fields = append(fields, "Live traffic", strings.Join(append([]string{v.Analysis.Reason}, v.Analysis.Notes...), " "))
	}
	if v.Verdict != nil {
		fields = append(fields, "Verdict", *v.Verdict, "Adopted", cmp.Or(v.Adopted, "no"))
	}
	p.fields(fields...)
}
