package control

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"time"

	"github.com/turnout-gateway/turnout/internal/telemetry"
)

const eventsTable = "events"

// Event is a change to a split: who or what made it, when and why.
type Event struct {
	ID      string          `json:"id"`
	Time    time.Time       `json:"time"`
	Kind    string          `json:"kind"`
	Split   string          `json:"split" doc:"The split's name at the time."`
	Actor   string          `json:"actor" doc:"A token's name, file or gateway."`
	Message string          `json:"message" doc:"What happened."`
	Reason  string          `json:"reason,omitempty" doc:"Why: the caller's words, or the grounds of a decision."`
	Details json.RawMessage `json:"details,omitempty" doc:"The evidence of a decision."`
	// Announce also sends the event to the webhooks.
	Announce bool `json:"-"`
}

// event adds e to a split's history, filling in who and when. Without a split
// it is only announced.
func (tx *tx) event(splitID string, e Event) {
	e.Time, e.Actor, e.Reason = tx.now, tx.caller.Name, cmp.Or(e.Reason, tx.caller.Reason)
	if s, ok := tx.c.states.edit(tx, splitID); ok {
		s.UpdatedAt, e.Split = tx.now, s.Spec.Name
		record(tx, eventsTable, splitID+"/", e)
	}
	if e.Announce && len(tx.c.settings().File.Webhooks) > 0 {
		record(tx, outboxTable, "", e)
	}
	tx.events = append(tx.events, e)
}

// logEvent tells of a stored event. Only decisions reach the log by default.
func (c *Control) logEvent(ctx context.Context, e Event) {
	level := slog.LevelDebug
	if e.Announce {
		level = slog.LevelInfo
	}
	c.log.Log(ctx, level, e.Message, "split", e.Split, "kind", e.Kind, "actor", e.Actor, "reason", e.Reason)
	c.telemetry.LogDecision(telemetry.Decision{
		Time: e.Time, Split: e.Split, Kind: e.Kind, Message: strings.TrimSpace(e.Message + " " + e.Reason), Evidence: e.Details,
	})
}

var eventListing = listing[Event]{
	id:   func(e Event) string { return e.ID },
	text: func(e Event) []string { return []string{e.Kind, e.Actor, e.Message, e.Reason} },
	sorts: map[string]func(Event) string{
		"time":  func(e Event) string { return timeKey(e.Time) },
		"kind":  func(e Event) string { return e.Kind },
		"actor": func(e Event) string { return e.Actor },
	},
	defaultSort: "-time",
}

// Events lists the changes to a split, by default the newest first.
func (c *Control) Events(ctx context.Context, ref string, q ListQuery) (Page[Event], error) {
	s, err := c.pastSplit(ref)
	if err != nil {
		return Page[Event]{}, err
	}
	events, err := records(ctx, c, eventsTable, s.ID, func(e *Event, key string) { e.ID = key })
	if err != nil {
		return Page[Event]{}, err
	}
	return eventListing.page(events, q)
}
