package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// PredictionFilter selects predictions of a split.
type PredictionFilter struct {
	Variant string `query:"variant" maxLength:"1000" doc:"The variant that was assigned."`
	Entity  string `query:"entity" maxLength:"10000" doc:"Exactly this entity."`
	Outcome string `query:"outcome" enum:"success,error,cancelled"`
	Search  string `query:"search" maxLength:"10000" doc:"An id, the exact answer, or part of the entity, variant, reason or error."`
	Span
}

// PredictionQuery asks for one page of predictions.
type PredictionQuery struct {
	PredictionFilter
	Sort   string `query:"sort" maxLength:"100" doc:"time, latency, variant, success or confidence, with - before it for descending order. Default -time."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" doc:"Default 50."`
	Cursor string `query:"cursor" maxLength:"2000" doc:"The next_cursor of the page before."`
}

func (c *Control) ledgerFilter(ref string, f PredictionFilter) (ledger.Filter, error) {
	s, err := c.pastSplit(ref)
	if err != nil {
		return ledger.Filter{}, err
	}
	filter := ledger.Filter{SplitID: s.ID, Variant: f.Variant, Entity: f.Entity, Search: f.Search}
	for outcome := split.Success; outcome <= split.Cancelled; outcome++ {
		if outcome.String() == f.Outcome {
			filter.Outcome = outcome
		}
	}
	if filter.From, filter.To, err = f.bounds(time.Now()); err == nil && c.Degraded() {
		err = store.ErrUnavailable
	}
	return filter, err
}

// Predictions lists a split's predictions, also after it has been deleted.
func (c *Control) Predictions(ctx context.Context, ref string, q PredictionQuery) (Page[*Prediction], error) {
	page := Page[*Prediction]{Items: []*Prediction{}}
	filter, err := c.ledgerFilter(ref, q.PredictionFilter)
	if err != nil {
		return page, err
	}
	entries, next, err := c.ledger.Query(ctx, ledger.Query{Filter: filter, Sort: q.Sort, Limit: q.Limit, Cursor: q.Cursor})
	if bad, ok := errors.AsType[*ledger.InvalidError](err); ok {
		return page, invalid(bad.Field, "%s", bad.Problem)
	}
	for _, e := range entries {
		page.Items = append(page.Items, c.viewPrediction(e))
	}
	if next != "" {
		page.NextCursor = &next
	}
	return page, err
}

// Prediction returns one prediction, and for an admin its recorded bodies.
func (c *Control) Prediction(ctx context.Context, id string) (*Prediction, error) {
	if c.Degraded() {
		return nil, store.ErrUnavailable
	}
	e, err := c.ledger.Get(ctx, id)
	switch {
	case errors.Is(err, ledger.ErrUnknown):
		return nil, notFound("%v", err)
	case errors.Is(err, ledger.ErrExpired):
		return nil, gone("%s", c.expiryMessage())
	case err != nil:
		return nil, err
	}
	p := c.viewPrediction(e)
	if CallerOf(ctx).Role == config.RoleAdmin {
		err = c.addBodies(ctx, p, e)
	}
	return p, err
}

func (c *Control) expiryMessage() string {
	health := c.ledger.Health()
	message := fmt.Sprintf("%v: none is kept from before %s", ledger.ErrExpired, health.Since.UTC().Format(time.RFC3339))
	if health.Shortened {
		message += ", because predictions have reached their size cap"
	}
	return message
}
