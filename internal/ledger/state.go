package ledger

import (
	"encoding/json"
	"fmt"

	"github.com/turnout-gateway/turnout/internal/store"
)

// stateKey is in the table of sheets, so that one read gives both.
const stateKey = "~fold"

// foldState is what a folder leaves for the next one.
type foldState struct {
	Format int    `json:"format"`
	Epoch  string `json:"epoch"`
	// Cursor is the position of the last journal entry counted.
	Cursor int64 `json:"cursor"`
	// Bytes is the size of all pages, with their feedback and bodies.
	Bytes int64 `json:"bytes"`
	// CutBefore is the time, in Unix milliseconds, before which the size cap has removed predictions.
	CutBefore int64 `json:"cut_before,omitempty"`
	// Restorers names, for each lost epoch, the one replica whose sheets were put back.
	Restorers map[string]string `json:"restorers,omitempty"`

	version int64
}

func decodeState(item store.Item) (*foldState, error) {
	state := &foldState{Format: format, version: item.Version}
	if item.Version != 0 && json.Unmarshal(item.Value, state) != nil {
		return nil, fmt.Errorf("fold state: %w", errCorrupt)
	}
	if state.Format > format {
		return nil, store.ErrNewerFormat
	}
	return state, nil
}
