package control

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/webhook"
)

const (
	// outboxTable holds the events that are still to be announced. They are
	// written with their decision, so that a crash loses no announcement.
	outboxTable = "outbox"
	// maxAnnouncing bounds the announcements in flight.
	maxAnnouncing = 64
)

// outbox tracks the announcements that this replica has taken on.
type outbox struct {
	mu    sync.Mutex
	taken map[string]bool // by key; true once there is nothing more to try
}

func (c *Control) addOutbox() {
	c.outbox.taken = map[string]bool{}
	c.add(feature{decide: c.emptyOutbox, close: func(ctx context.Context) { _ = c.forgetAnnounced(ctx) }})
}

// forgetAnnounced deletes what there is no more to try for.
func (c *Control) forgetAnnounced(ctx context.Context) error {
	o := &c.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	var finished []store.Write
	for key, done := range o.taken {
		if done {
			finished = append(finished, store.Write{Op: store.Delete, Table: outboxTable, Key: key})
		}
	}
	if len(finished) == 0 {
		return nil
	}
	if err := c.store.Commit(ctx, store.Batch{Writes: finished}); err != nil {
		return err
	}
	maps.DeleteFunc(o.taken, func(_ string, done bool) bool { return done })
	return nil
}

// emptyOutbox starts the deliveries that are due. Whatever fails here is tried
// again on the next tick.
func (c *Control) emptyOutbox(ctx context.Context, _ time.Time) {
	if len(c.settings().File.Webhooks) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if c.forgetAnnounced(ctx) != nil {
		return
	}
	items, _ := c.store.Scan(ctx, store.Range{Table: outboxTable, Limit: maxAnnouncing})
	o := &c.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, item := range items {
		if _, taken := o.taken[item.Key]; !taken {
			o.taken[item.Key] = false
			c.spawn(func(ctx context.Context) {
				c.announce(ctx, item)
				o.mu.Lock()
				defer o.mu.Unlock()
				o.taken[item.Key] = ctx.Err() == nil // else the next leader delivers it
			})
		}
	}
}

func (c *Control) announce(ctx context.Context, item store.Item) {
	var message webhook.Message
	if err := json.Unmarshal(item.Value, &message); err != nil {
		c.log.Error("an announcement is unreadable", "error", err)
		return
	}
	message.ID = item.Key
	var deliveries sync.WaitGroup
	for i, hook := range c.settings().File.Webhooks {
		deliveries.Go(func() {
			if err := webhook.Deliver(ctx, hook.URL, hook.Secret, &message); err != nil && ctx.Err() == nil {
				c.log.Warn("a webhook was not delivered", "webhook", i+1, "kind", message.Kind, "split", message.Split, "error", err)
			}
		})
	}
	deliveries.Wait()
}
