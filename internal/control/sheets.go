package control

import (
	"context"
	"fmt"

	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// sheetRead asks for some sheets, and uses them if they come.
type sheetRead struct {
	keys []tally.Key
	use  func([]*tally.Sheet)
}

// readTogether serves the reads of a tick with one call to the store. When
// that fails, the next tick tries again.
func (c *Control) readTogether(ctx context.Context, reads []sheetRead) {
	if len(reads) == 0 || c.Degraded() {
		return
	}
	var keys []tally.Key
	for _, r := range reads {
		keys = append(keys, r.keys...)
	}
	sheets, err := c.sheets(ctx, keys...)
	if err != nil {
		c.log.Debug("the evidence could not be read", "error", err)
		return
	}
	for _, r := range reads {
		r.use(sheets[:len(r.keys)])
		sheets = sheets[len(r.keys):]
	}
}

// sheets reads the fleet's counters, and fails at once while the store is known to be away.
func (c *Control) sheets(ctx context.Context, keys ...tally.Key) ([]*tally.Sheet, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	if c.Degraded() {
		return nil, fmt.Errorf("read the counters: %w", store.ErrUnavailable)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return c.ledger.Sheets(ctx, keys...)
}
