package control

import (
	"encoding/json"
	"time"
)

// evidenceTable is never trimmed. Its keys sort by time.
const evidenceTable = "evidence"

// Evidence is what an ended proposal, experiment, canary or comparison taught.
type Evidence struct {
	Kind     string          `json:"kind" enum:"proposal,experiment,canary,comparison"`
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Split    string          `json:"split,omitempty"`
	Settings json.RawMessage `json:"settings,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Verdict  string          `json:"verdict"`
	CostUSD  *float64        `json:"cost_usd"`
	Time     time.Time       `json:"time"`
}

// keep stores e for good, with the time of tx.
func (tx *tx) keep(e Evidence) {
	e.Time = tx.now
	record(tx, evidenceTable, "", e)
}
