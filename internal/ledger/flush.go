package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/breath"
	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	// blocksPerBatch keeps a backlog from going to the store as one huge write.
	blocksPerBatch = 4
	// flushPatience is short, because a crash loses what has not been flushed.
	flushPatience = 3 * time.Millisecond
)

// flusher moves the buffer into the journal.
type flusher struct {
	*Ledger

	mu sync.Mutex
	// batch is sent unchanged until the store takes it, because a failed try
	// may have been applied.
	batch     store.Batch
	batchSize int // 0 when none is waiting
	// keysStored is false when the store may lack the keys of ids.
	keysStored bool
	epoch      string
	announcer  *decoder

	// These belong to tick.
	ticks    int
	reported uint64
	dropping bool
	breath   breath.Breath
}

func (f *flusher) tick(ctx context.Context) {
	f.breath.Start(flushPatience)
	ctx = breath.With(ctx, &f.breath)
	if f.ticks%slowTicks == 0 {
		f.watch(ctx)
	}
	if f.ticks%sweepTicks == 0 {
		f.forgetPlans()
	}
	f.ticks++
	_ = f.flush(ctx) // the next tick tries again, and the control loop reports outages
	f.reportDrops()
}

// forgetPlans empties the caches, which would keep the plans of every past reload and bandit update.
func (f *flusher) forgetPlans() {
	f.buffer.forgetPlans()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.announcer = nil
}

// watch notices a store that has lost its contents.
func (f *flusher) watch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	info, err := f.store.Info(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.keysStored = f.keysStored && err == nil && info.Epoch == f.epoch
	if err == nil {
		f.epoch = info.Epoch
	}
}

func (f *flusher) flush(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.keysStored {
		if err := f.commit(ctx, store.Batch{Writes: f.keys.writes()}); err != nil {
			return err
		}
		f.keysStored = true
	}
	if err := f.send(ctx); err != nil {
		return err
	}
	for waiting := f.buffer.seal(); waiting > 0; waiting -= blocksPerBatch {
		f.prepare(f.buffer.take(min(waiting, blocksPerBatch)))
		if err := f.send(ctx); err != nil {
			return err
		}
	}
	f.buffer.settle()
	return nil
}

func (f *flusher) prepare(blocks []block) {
	f.batch = store.Batch{Writer: f.name(), Seq: f.batch.Seq + 1}
	for _, b := range blocks {
		f.batch.Appends = append(f.batch.Appends, store.Append{Log: journalLog, Value: b.entry})
		f.batch.Writes = append(f.batch.Writes, b.bodies...)
		f.batchSize += b.size
		if f.options.OnPrediction != nil && b.entry[1] == predictionsEntry {
			f.announce(b.entry[2:])
		}
	}
}

func (f *flusher) send(ctx context.Context) error {
	if f.batchSize == 0 {
		return nil
	}
	if err := f.commit(ctx, f.batch); err != nil {
		f.keysStored = false
		return err
	}
	f.buffer.release(f.batchSize)
	f.batch, f.batchSize = store.Batch{Seq: f.batch.Seq}, 0
	return nil
}

func (l *Ledger) commit(ctx context.Context, b store.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return l.store.Commit(ctx, b)
}

func (f *flusher) announce(predictions []byte) {
	if f.announcer == nil {
		f.announcer = newDecoder()
	}
	var id []byte
	_ = f.announcer.each(predictions, func(r *record) { // the folder reports a damaged block
		if r.tag == finishedTag {
			id = f.AppendID(id[:0], &r.Prediction)
			f.options.OnPrediction(string(id), &r.Prediction)
		}
	})
}

// reportDrops logs the start and the end of an overflow.
func (f *flusher) reportDrops() {
	size, dropped := f.buffer.load()
	switch full := size >= int64(f.options.MaxBuffer); {
	case full && !f.dropping:
		f.options.Log.Error("prediction buffer is full: new predictions are dropped until the store takes it", "bytes", size)
		f.dropping = true
	case !full && dropped > f.reported:
		f.options.Log.Warn("predictions were dropped while the buffer was full", "dropped", dropped-f.reported)
		f.reported, f.dropping = dropped, false
	}
}
