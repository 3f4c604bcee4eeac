package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/protocol"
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

// shownValue spells out the escapes of a text, which its sender may have used for any letter.
func shownValue(value []byte) string {
	switch parsed := gjson.ParseBytes(value); parsed.Type {
	case gjson.Null:
		return ""
	case gjson.String:
		return string(protocol.Quote(parsed.Str))
	default:
		return string(value)
	}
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
