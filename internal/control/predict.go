package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/proxy"
	"github.com/turnout-gateway/turnout/internal/split"
)

// maxQuoted is how much of a backend's error an admin is shown, in bytes.
const maxQuoted = 500

// PredictRequest is a request that an admin sends through a split.
type PredictRequest struct {
	Input    json.RawMessage   `json:"input" doc:"The request's body."`
	EntityID json.RawMessage   `json:"entity_id,omitempty" doc:"Text or a number. Default: what the split finds in input and headers."`
	Variant  string            `json:"variant,omitempty" doc:"Forces this variant. The prediction then counts in no statistic."`
	Path     string            `json:"path,omitempty" doc:"Default: the split's path_prefix, or an LLM backend's chat endpoint."`
	Headers  map[string]string `json:"headers,omitempty"`
}

// PredictAnswer is a model's output, and who gave it.
type PredictAnswer struct {
	PredictionID *string         `json:"prediction_id" doc:"Null for a stopped split, which records nothing."`
	Split        string          `json:"split"`
	Variant      string          `json:"variant" doc:"The one that answered."`
	Reason       split.Reason    `json:"reason"`
	Status       int             `json:"status" doc:"The backend's."`
	Output       json.RawMessage `json:"output" doc:"The answer's JSON, or else its text."`
}

// Predict sends a request down the same path as live traffic.
func (c *Control) Predict(ctx context.Context, ref string, r PredictRequest) (*PredictAnswer, error) {
	s, err := c.routedSplit(ref)
	if err != nil {
		return nil, err
	}
	if r.Variant != "" && s.Spec.Index(r.Variant) < 0 {
		return nil, invalid("variant", "split %q has no variant %q: it has %s", s.Spec.Name, r.Variant, strings.Join(sortedVariants(&s.Spec), ", "))
	}
	var entity []byte
	if len(r.EntityID) > 0 && string(r.EntityID) != "null" {
		if entity = protocol.Text(r.EntityID); entity == nil {
			return nil, invalid("entity_id", "must be text or a number")
		}
	}
	answer, err := c.proxy.Predict(ctx, proxy.Call{
		SplitID: s.ID, Entity: string(entity), Variant: r.Variant, Path: r.Path, Headers: r.Headers, Body: r.Input,
	})
	if refusal, ok := errors.AsType[*proxy.Refusal](err); ok && refusal.Status >= http.StatusInternalServerError {
		return nil, backendFailed(answer, refusal.Message)
	}
	if err != nil {
		return nil, refusedCall(err, "entity_id")
	}
	if answer.Status >= http.StatusBadRequest {
		return nil, backendFailed(answer, fmt.Sprintf("it answered %d: %.*s", answer.Status, maxQuoted, answer.Body))
	}
	result := &PredictAnswer{Split: s.Spec.Name, Variant: answer.Variant, Reason: answer.Reason, Status: answer.Status, Output: answer.Body}
	if answer.PredictionID != "" {
		result.PredictionID = &answer.PredictionID
	}
	if !json.Valid(answer.Body) {
		result.Output = details(string(answer.Body))
	}
	return result, nil
}

func backendFailed(answer proxy.Answer, cause string) error {
	return refuse(ErrBackend, "variant %q failed (prediction %s): %s", answer.Variant, cmp.Or(answer.PredictionID, "not recorded"), cause)
}

// routedSplit returns a split that this replica has a route for.
func (c *Control) routedSplit(ref string) (*SplitState, error) {
	s, err := c.split(ref)
	if err != nil {
		return nil, err
	}
	switch served := c.served(s.ID); {
	case served == nil:
		return nil, conflict("split %q is %s: deploy it first", s.Spec.Name, s.Status)
	case served.route == nil:
		return nil, conflict("%s", served.problem)
	}
	return s, nil
}

// refusedCall names the field that the proxy's refusal is about.
func refusedCall(err error, entityField string) error {
	refusal, ok := errors.AsType[*proxy.Refusal](err)
	switch {
	case errors.Is(err, proxy.ErrNotRouted):
		return conflict("%v", err)
	case !ok:
		return err
	}
	fields := map[string]string{"entity": entityField, "header": "headers", "path": "path", "variant": "variant"}
	for word, field := range fields {
		if strings.Contains(refusal.Code, word) {
			return invalid(field, "%s", refusal.Message)
		}
	}
	return invalid("input", "%s", refusal.Message)
}

// ExplainQuery describes a request.
type ExplainQuery struct {
	Entity  string   `query:"entity"`
	Input   string   `query:"input" doc:"The request's JSON body, for rules and context features."`
	Headers []string `query:"header,explode" doc:"NAME: VALUE. May be repeated."`
	Path    string   `query:"path" doc:"The request's path and query."`
}

// Explanation says which variant a request would get, and why.
type Explanation struct {
	Split         string             `json:"split"`
	Entity        string             `json:"entity"`
	Variant       string             `json:"variant"`
	Certain       bool               `json:"certain" doc:"False when each request draws anew, so that variant is one possible draw."`
	Pinned        bool               `json:"pinned" doc:"The entity has a stored assignment."`
	Reason        split.Reason       `json:"reason"`
	Probability   float64            `json:"probability" doc:"Of this variant, when the assignment is or was made."`
	Probabilities map[string]float64 `json:"probabilities"`
}

// Explain says where a request would go. It assigns and records nothing.
func (c *Control) Explain(ctx context.Context, ref string, q ExplainQuery) (*Explanation, error) {
	s, err := c.routedSplit(ref)
	if err != nil {
		return nil, err
	}
	call := proxy.Call{SplitID: s.ID, Entity: q.Entity, Path: q.Path, Body: []byte(q.Input), Headers: map[string]string{}}
	for _, header := range q.Headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, invalid("header", "write it as NAME: VALUE")
		}
		call.Headers[name] = strings.TrimSpace(value)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	found, err := c.proxy.Explain(ctx, call)
	if err != nil {
		return nil, refusedCall(err, "entity")
	}
	e := &Explanation{
		Split: s.Spec.Name, Entity: q.Entity, Variant: found.Variant, Certain: found.Certain, Pinned: found.Pinned,
		Reason: found.Reason, Probability: found.Odds.Of(found.Variant), Probabilities: map[string]float64{},
	}
	for i, name := range found.Odds.Variants {
		e.Probabilities[name] = found.Odds.P[i]
	}
	return e, nil
}
