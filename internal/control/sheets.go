package control

import (
	"context"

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
