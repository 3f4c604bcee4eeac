package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/proxy"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// The limits of one call with feedback.
const (
	MaxFeedbackItems = 10_000
	MaxFeedbackBytes = 16 << 20
)

// Feedback is a later reward or true label for a prediction. It needs one of the two.
type Feedback struct {
	PredictionID string          `json:"prediction_id" doc:"From the X-Prediction-Id header."`
	Reward       *float64        `json:"reward,omitempty" minimum:"0" maximum:"1"`
	Label        json.RawMessage `json:"label,omitempty" doc:"The right answer. An array scores a batch row by row."`
}

// FeedbackAnswer says what became of each item of feedback.
type FeedbackAnswer struct {
	Accepted int              `json:"accepted"`
	Refused  int              `json:"refused"`
	Results  []FeedbackResult `json:"results" nullable:"false" doc:"In the order sent."`
}

// FeedbackResult is the fate of one item.
type FeedbackResult struct {
	PredictionID string `json:"prediction_id"`
	Status       int    `json:"status" enum:"200,404,410,422" doc:"What the item alone would have got."`
	Code         string `json:"code,omitempty" enum:"unknown_prediction,expired_prediction,invalid_feedback"`
	Message      string `json:"message,omitempty"`
}

// SubmitFeedback stores one JSON object of [Feedback], or an array of them. It
// refuses a bad object, but answers for each item of an array by itself.
func (c *Control) SubmitFeedback(ctx context.Context, body []byte) (*FeedbackAnswer, *proxy.Refusal) {
	items, single, refusal := splitFeedback(body)
	if refusal != nil {
		return nil, refusal
	}
	submissions, faults := make([]ledger.Submission, len(items)), make([]error, len(items))
	for i, item := range items {
		if submissions[i], faults[i] = parseFeedback(item); faults[i] != nil {
			submissions[i].Reward, submissions[i].Label = nil, nil // so that the ledger refuses it too
		}
	}
	var refusals []error
	err := store.ErrUnavailable
	if !c.Degraded() {
		refusals, err = c.ledger.Submit(ctx, submissions)
	}
	if err != nil {
		return nil, &proxy.Refusal{Status: http.StatusServiceUnavailable, Code: "store_unavailable", Message: "the store is unavailable: send the feedback again shortly"}
	}
	answer := &FeedbackAnswer{Results: make([]FeedbackResult, len(items))}
	for i, s := range submissions {
		if faults[i] == nil {
			faults[i] = refusals[i]
		}
		if answer.Results[i] = c.feedbackResult(s.ID, faults[i]); faults[i] == nil {
			answer.Accepted++
		}
	}
	if answer.Refused = len(items) - answer.Accepted; single && answer.Refused > 0 {
		only := answer.Results[0]
		return nil, &proxy.Refusal{Status: only.Status, Code: only.Code, Message: only.Message}
	}
	return answer, nil
}

// TrafficFeedback is SubmitFeedback in the words of the traffic port.
func (c *Control) TrafficFeedback(body []byte) (status int, answer []byte) {
	results, refusal := c.SubmitFeedback(context.Background(), body)
	if refusal != nil {
		return refusal.Status, refusal.Body()
	}
	return http.StatusOK, append(details(results), '\n')
}

func splitFeedback(body []byte) (items []gjson.Result, single bool, refusal *proxy.Refusal) {
	tooLarge := &proxy.Refusal{Status: http.StatusRequestEntityTooLarge, Code: "too_much_feedback"}
	if len(body) > MaxFeedbackBytes {
		tooLarge.Message = fmt.Sprintf("one call takes at most %d MiB of feedback", MaxFeedbackBytes>>20)
		return nil, false, tooLarge
	}
	if body = bytes.TrimPrefix(body, []byte("\ufeff")); !json.Valid(body) {
		return nil, false, &proxy.Refusal{Status: http.StatusBadRequest, Code: "invalid_json", Message: `the body is not JSON: send {"prediction_id", "reward", "label"} or an array of them`}
	}
	document := gjson.ParseBytes(body)
	if !document.IsArray() {
		return []gjson.Result{document}, true, nil
	}
	document.ForEach(func(_, item gjson.Result) bool {
		items = append(items, item)
		return len(items) <= MaxFeedbackItems
	})
	if len(items) > MaxFeedbackItems {
		tooLarge.Message = fmt.Sprintf("one call takes at most %d items of feedback", MaxFeedbackItems)
		return nil, false, tooLarge
	}
	return items, false, nil
}

func parseFeedback(item gjson.Result) (s ledger.Submission, fault error) {
	if !item.IsObject() {
		return s, errors.New("feedback must be an object with prediction_id and a reward or label")
	}
	item.ForEach(func(key, value gjson.Result) bool {
		switch {
		case value.Type == gjson.Null:
		case key.Str == "prediction_id" && value.Type == gjson.String:
			s.ID = value.Str
		case key.Str == "prediction_id":
			fault = errors.New("prediction_id must be a string")
		case key.Str == "reward" && value.Type == gjson.Number:
			s.Reward = new(value.Num)
		case key.Str == "reward":
			fault = errors.New("reward must be a number from 0 to 1")
		case key.Str == "label":
			s.Label = json.RawMessage(value.Raw)
		case fault == nil:
			name := fmt.Sprintf("%.40s", key.Str)
			fault = fmt.Errorf("%q is not a field of feedback: %s", name, split.Hint(name, []string{"prediction_id", "reward", "label"}))
		}
		return true
	})
	return s, fault
}

func (c *Control) feedbackResult(id string, fault error) FeedbackResult {
	result := FeedbackResult{PredictionID: id[:min(len(id), 2*ledger.IDLength)], Status: http.StatusOK}
	switch {
	case fault == nil:
	case errors.Is(fault, ledger.ErrUnknown):
		result.Status, result.Code, result.Message = http.StatusNotFound, "unknown_prediction", fault.Error()
	case errors.Is(fault, ledger.ErrExpired):
		result.Status, result.Code, result.Message = http.StatusGone, "expired_prediction", c.expiryMessage()
	default:
		result.Status, result.Code, result.Message = http.StatusUnprocessableEntity, "invalid_feedback", fault.Error()
	}
	return result
}
