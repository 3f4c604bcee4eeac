package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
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
	From    string `query:"from" doc:"The earliest time: RFC 3339, or a date, which starts at midnight UTC."`
	To      string `query:"to" doc:"The time to stop before, written likewise."`
	Period  string `query:"period" doc:"Instead of from, such as 15m or 7d."`
}

// PredictionQuery asks for one page of predictions.
type PredictionQuery struct {
	PredictionFilter
	Sort   string `query:"sort" maxLength:"100" doc:"time, latency, variant, success or confidence, with - before it for descending order. Default -time."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" doc:"Default 50."`
	Cursor string `query:"cursor" maxLength:"2000" doc:"The next_cursor of the page before."`
}

func parseMoment(text string) (time.Time, error) {
	// An unescaped + of a zone arrives as a space.
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, strings.ReplaceAll(text, " ", "+")); err == nil || text == "" {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time: write 2026-05-01 or 2026-05-01T09:30:00Z", text)
}

func (f PredictionFilter) period(now time.Time) (from, to time.Time, err error) {
	var problems split.Problems
	from, err = parseMoment(f.From)
	problems.Check(err, "from")
	to, err = parseMoment(f.To)
	problems.Check(err, "to")
	if !to.IsZero() {
		now = to
	}
	switch {
	case f.Period != "" && f.From != "":
		problems.Addf("period", "give from or period, not both")
	case f.Period != "":
		var period split.Duration
		problems.Check(period.UnmarshalText([]byte(f.Period)), "period")
		from = now.Add(-time.Duration(period))
	case !to.IsZero() && !from.Before(to):
		problems.Addf("from", "must be before to")
	}
	if len(problems) > 0 {
		return from, to, problems
	}
	return from, to, nil
}

// loggedSplit is like pastSplit, and also finds a deleted split by a name that no other has taken.
func (c *Control) loggedSplit(ref string) (*SplitState, error) {
	found, err := c.pastSplit(ref)
	if err == nil {
		return found, nil
	}
	for _, s := range c.states.all() {
		if s.Spec.Name == ref && (found == nil || s.CreatedAt.After(found.CreatedAt)) {
			found, err = s, nil
		}
	}
	return found, err
}

func (c *Control) ledgerFilter(ref string, f PredictionFilter) (ledger.Filter, error) {
	s, err := c.loggedSplit(ref)
	if err != nil {
		return ledger.Filter{}, err
	}
	filter := ledger.Filter{SplitID: s.ID, Variant: f.Variant, Entity: f.Entity, Search: f.Search}
	for outcome := split.Success; outcome <= split.Cancelled; outcome++ {
		if outcome.String() == f.Outcome {
			filter.Outcome = outcome
		}
	}
	if filter.From, filter.To, err = f.period(time.Now()); err == nil && c.degraded() {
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
	if c.degraded() {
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
