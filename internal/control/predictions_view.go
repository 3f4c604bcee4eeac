package control

import (
	"context"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Prediction is the record of one routed request, with its feedback.
type Prediction struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time" doc:"When the request arrived."`
	Split    string    `json:"split"`
	SplitID  string    `json:"split_id"`
	Variant  string    `json:"variant" doc:"The one assigned."`
	Revision string    `json:"revision"`
	ServedBy string    `json:"served_by" doc:"The one that answered, which differs after a fallback."`
	Entity   *string   `json:"entity"`
	Reason   string    `json:"reason" doc:"Why the request went to its variant."`
	// Probability is unknown when no draw chose the variant.
	Probability *float64  `json:"probability" doc:"Of this variant, when the assignment was made."`
	Context     []float64 `json:"context,omitempty" doc:"The features that linucb saw."`
	ShadowOf    string    `json:"shadow_of,omitempty" doc:"The live prediction that this is a copy of."`

	Status       *int     `json:"status" doc:"As the client saw it."`
	Outcome      string   `json:"outcome" enum:"success,error,cancelled"`
	Error        *string  `json:"error" doc:"What the assigned variant did wrong."`
	Latency      float64  `json:"latency_ms"`
	FirstByte    *float64 `json:"first_byte_ms"`
	FirstToken   *float64 `json:"first_token_ms"`
	InputTokens  *int64   `json:"input_tokens"`
	CachedTokens *int64   `json:"cached_tokens"`
	OutputTokens *int64   `json:"output_tokens"`
	Cost         *float64 `json:"cost_usd"`

	Prediction json.RawMessage `json:"prediction" doc:"The answer at the split's prediction source. One over 64 bytes is shown only with the bodies."`
	Confidence *float64        `json:"confidence"`
	Reward     *float64        `json:"reward"`
	Judged     bool            `json:"judged" doc:"The reward is the LLM judge's."`
	Label      json.RawMessage `json:"label"`
	Accuracy   *float64        `json:"accuracy" doc:"The share of the answer's rows that equal the label's."`

	HasBodies bool            `json:"has_bodies" doc:"An admin who gets this prediction by its id sees its request and response."`
	Request   json.RawMessage `json:"request,omitempty" doc:"JSON as it is, text as a string, and anything else as {\"base64\": ...}."`
	Response  json.RawMessage `json:"response,omitempty" doc:"Written as the request is."`
	Truncated bool            `json:"bodies_truncated,omitempty" doc:"A body was cut at 1 MiB."`
}

// onlyIf returns value if it is known, else nil.
func onlyIf[T any](known bool, value T) *T {
	if !known {
		return nil
	}
	return new(value)
}

func (c *Control) viewPrediction(e *ledger.Entry) *Prediction {
	p := &Prediction{
		ID: e.ID, Time: e.Time.UTC(), Split: e.Plan.Split, SplitID: e.Plan.SplitID,
		Variant: e.Variant(), Revision: e.Plan.Arms[e.Arm].Revision, ServedBy: e.Plan.Arms[e.ServedBy].Name,
		Entity: onlyIf(len(e.Entity) > 0, string(e.Entity)), Reason: string(e.Reason), Context: e.Context, ShadowOf: e.LiveID,

		Status: onlyIf(e.Status != 0, e.Status), Outcome: e.Outcome.String(), Error: onlyIf(e.Failure != 0, e.Failure.String()),
		Latency:      tally.Milliseconds(e.Latency),
		FirstByte:    onlyIf(e.FirstByte > 0, tally.Milliseconds(e.FirstByte)),
		FirstToken:   onlyIf(e.FirstToken > 0, tally.Milliseconds(e.FirstToken)),
		InputTokens:  onlyIf(e.Usage.Known, e.Usage.Input),
		CachedTokens: onlyIf(e.Usage.Known, e.Usage.Cached),
		OutputTokens: onlyIf(e.Usage.Known, e.Usage.Output),
		Cost:         onlyIf(e.CostKnown, e.Cost),

		Prediction: asJSON(e.Answer), HasBodies: e.HasBodies,
		Reward: e.Feedback.Reward, Judged: e.Feedback.Judged, Label: asJSON(e.Feedback.Label), Accuracy: e.Feedback.Accuracy,
	}
	if e.ConfidenceKnown {
		p.Confidence = tally.Known(e.Confidence)
	}
	if e.Odds != nil && e.Odds.Of(p.Variant) > 0 {
		p.Probability = new(e.Odds.Of(p.Variant))
	}
	if s, ok := c.states.get(p.SplitID); ok {
		p.Split = s.Spec.Name
	}
	return p
}

func (c *Control) addBodies(ctx context.Context, p *Prediction, e *ledger.Entry) error {
	bodies, err := c.ledger.Bodies(ctx, e)
	p.Request, p.Response, p.Truncated = asJSON(bodies.Request), asJSON(bodies.Response), bodies.Truncated
	if len(bodies.Answer) > 0 {
		p.Prediction = asJSON(bodies.Answer)
	}
	return err
}

// asJSON makes any bytes fit into a JSON document.
func asJSON(data []byte) json.RawMessage {
	switch {
	case len(data) == 0:
		return nil
	case !utf8.Valid(data):
		return details(map[string][]byte{"base64": data})
	case json.Valid(data):
		return data
	}
	return details(string(data))
}
