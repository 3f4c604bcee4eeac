package ledger

import (
	"bytes"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	// MaxEntity is the longest entity that is stored whole, in bytes.
	MaxEntity = 256
	// pageLength is how many sequence numbers a page has.
	pageLength = 1024
	// maxPageSpan bounds the time between a page's first and last prediction.
	maxPageSpan = 24 * time.Hour
	// blockSize is the size at which a journal entry is closed.
	blockSize = 1 << 20
)

// Begin numbers a prediction that has been assigned. A canary's or an
// experiment's is also counted as started, so that requests which never end are seen.
func (l *Ledger) Begin(p *split.Prediction) {
	l.buffer.number(p)
	if p.Plan.CountsStarts() {
		l.buffer.add(startedTag, p, &kept{entity: shortEntity(p.Entity)}, nil)
	}
}

// Record copies a begun prediction that has ended. It never waits for the store.
func (l *Ledger) Record(p *split.Prediction) {
	k := kept{entity: shortEntity(p.Entity), answer: p.Answer}
	if len(p.Answer) > split.MaxPlainAnswer {
		k.answer, k.digests = nil, split.AppendDigests(nil, p.Answer)
	}
	var bodies []byte
	if p.RecordBodies {
		bodies = encodeBodies(p)
	}
	l.buffer.add(finishedTag, p, &k, bodies)
}

// shortEntity ends a long entity with a hash, so that different ones stay different.
func shortEntity(entity []byte) []byte {
	if len(entity) <= MaxEntity {
		return entity
	}
	start := bytes.ToValidUTF8(entity[:MaxEntity-len("…")-16], nil)
	return fmt.Appendf(start, "…%016x", xxhash.Sum64(entity))
}
