package ledger

import (
	"math"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// block is a journal entry on its way to the store, with the bodies that it refers to.
type block struct {
	entry  []byte
	bodies []store.Write
	size   int
}

// run is the sequence numbers that a split is using. Each split fills pages of
// its own, so that reading one split never wades through another.
type run struct {
	next  uint64
	since int64 // in Unix seconds
}

// buffer holds predictions between the request path and the store.
type buffer struct {
	writer uint64
	limit  int

	mu      sync.Mutex
	runs    map[string]*run
	pages   uint64
	texts   planTexts
	open    block
	encoder encoder // of the open block, once it has a record
	room    int     // to allocate for the next block, judging by the last
	closed  []block
	size    int // of all the above, and of what the flusher has taken and not stored
	dropped uint64
	// The earliest start, in Unix seconds, of the predictions added since the
	// last seal, and of the sealed ones that the store may lack.
	openSince, sealedSince int64
}

func newBuffer(writer uint64, limit int) *buffer {
	return &buffer{writer: writer, limit: limit, runs: map[string]*run{}, texts: planTexts{}, openSince: math.MaxInt64, sealedSince: math.MaxInt64}
}

func (b *buffer) number(p *split.Prediction) {
	second := p.Time.Unix()
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.runs[p.Plan.SplitID]
	if r == nil {
		r = new(run)
		intern(b.runs, p.Plan.SplitID, r)
	}
	// Requests are not numbered in the order of their arrival, so a page may also reach back.
	const reach = int64(maxPageSpan/time.Second) / 2
	if r.next%pageLength == 0 || max(second-r.since, r.since-second) >= reach {
		b.pages++
		*r = run{next: b.pages * pageLength, since: second}
	}
	p.Serial = split.Serial{Writer: b.writer, Seq: r.next}
	r.next++
}

func (b *buffer) add(tag byte, p *split.Prediction, k *kept, bodies []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size >= b.limit {
		b.dropped += bit(tag == finishedTag, 1)
		return
	}
	before := len(b.encoder.data)
	if before == 0 {
		b.encoder = newEncoder(append(make([]byte, 0, b.room), format, predictionsEntry), b.writer, b.texts)
	}
	// Bodies must not crowd out the counts.
	if bodies != nil && b.size+len(bodies) < b.limit/2 {
		k.bodiesSize = len(bodies)
		b.open.bodies = append(b.open.bodies, store.Write{Table: bodiesTable, Key: bodiesKey(p.Serial), Value: bodies})
	}
	b.openSince = min(b.openSince, p.Time.Unix())
	b.encoder.head(tag, p)
	b.encoder.data = appendTail(b.encoder.data, p, k)
	grown := len(b.encoder.data) - before + k.bodiesSize
	b.size += grown
	if b.open.size += grown; b.open.size >= blockSize {
		b.closeBlock()
	}
}

func (b *buffer) closeBlock() {
	b.open.entry = b.encoder.data
	b.room = len(b.open.entry) + len(b.open.entry)/8
	b.closed = append(b.closed, b.open)
	b.open, b.encoder = block{}, encoder{}
}

// seal closes the open block and returns how many blocks there are to take.
func (b *buffer) seal() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open.size > 0 {
		b.closeBlock()
	}
	b.openSince, b.sealedSince = math.MaxInt64, min(b.sealedSince, b.openSince)
	return len(b.closed)
}

// settle notes that the store has all that was sealed.
func (b *buffer) settle() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sealedSince = math.MaxInt64
}

// mayHold reports whether a prediction that started in this second may still wait here.
func (b *buffer) mayHold(second int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return second >= min(b.openSince, b.sealedSince)
}

// enqueue adds a journal entry of another kind, whatever the limit.
func (b *buffer) enqueue(entry []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = append(b.closed, block{entry: entry, size: len(entry)})
	b.size += len(entry)
}

// take removes the n oldest blocks. Their size counts until it is released.
func (b *buffer) take(n int) []block {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.closed[:n]
	b.closed = append([]block(nil), b.closed[n:]...)
	return taken
}

func (b *buffer) release(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size -= size
}

func (b *buffer) forgetPlans() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.texts)
}

func (b *buffer) load() (size int64, dropped uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int64(b.size), b.dropped
}
