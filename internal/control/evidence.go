package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// evidenceTable is never trimmed.
const evidenceTable = "evidence"

// Evidence is what an ended proposal, experiment, canary or comparison taught.
type Evidence struct {
	Kind     string          `json:"kind" enum:"proposal,experiment,canary,comparison"`
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Split    string          `json:"split,omitempty"`
	Variants []split.Variant `json:"variants,omitempty" doc:"The split's variants at the time."`
	Settings json.RawMessage `json:"settings,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Verdict  string          `json:"verdict"`
	CostUSD  *float64        `json:"cost_usd"`
	Time     time.Time       `json:"time"`
}

// evidenceClock numbers evidence in the order in which it was stored, whatever
// the replicas' clocks say, so that an index only ever has to read on.
type evidenceClock struct {
	Last int64 `json:"last"`
}

func (c *Control) addEvidence() {
	c.evidenceClock = newCollection(c, "evidence_clock", func(*evidenceClock) string { return "" })
	c.evidence.turn = make(chan struct{}, 1)
	// The first search should not have to read years of entries.
	var warming sync.Once
	c.add(feature{tick: func(context.Context, time.Time) {
		warming.Do(func() { c.spawn(func(ctx context.Context) { _, _ = c.indexedEvidence(ctx) }) })
	}})
}

// keep stores e for good, with the time of tx, and returns its key.
func (tx *tx) keep(e Evidence) string {
	clock, ok := tx.c.evidenceClock.edit(tx, evidenceTable)
	if !ok {
		clock = new(evidenceClock)
		tx.c.evidenceClock.put(tx, evidenceTable, clock)
	}
	clock.Last = max(clock.Last+1, tx.now.UnixMicro())
	key := fmt.Sprintf("%016x", clock.Last)
	if s := named(tx.c.states.within(tx), e.Split); s != nil && e.Kind != "proposal" {
		e.Variants = s.Spec.Variants
	}
	tx.amend(key, e, tx.now)
	return key
}

// amend stores the evidence of something that ended at the given time, under its key.
func (tx *tx) amend(key string, e Evidence, ended time.Time) {
	e.Time = ended
	data, err := Encode(e)
	tx.err = errors.Join(tx.err, err)
	tx.write(store.Write{Table: evidenceTable, Key: key, Value: data})
}
