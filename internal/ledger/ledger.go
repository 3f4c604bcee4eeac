// Package ledger keeps predictions, feedback and the tallies made from them.
//
// Every replica appends its predictions and the feedback that it accepts to one
// journal. One replica at a time folds the journal: it counts each entry into
// the tally sheets, files it into the page that its id leads to, and commits
// that together with its position in the journal, so that each counts once.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// The defaults of [Options].
const (
	DefaultRetention     = 90 * 24 * time.Hour
	DefaultMaxSize       = 20_000_000_000
	DefaultSharedMaxSize = 1_000_000_000
	DefaultInterval      = 200 * time.Millisecond
	DefaultMaxBuffer     = 64 << 20
)

// The ledger's names in the store.
const (
	journalLog   = "journal"
	foldLease    = "fold"
	writersTable = "writers" // writer: the key of its ids
	sheetsTable  = "sheets"  // tally key: sheet; also the fold state
	pagesTable   = "pages"   // page key: predictions
	notesTable   = "notes"   // page key: feedback
	indexTable   = "index"   // split, newest time and page key: a listing
	bodiesTable  = "bodies"  // serial: request, response and long answer
)

const (
	// storeTimeout bounds a call that a client or the buffer waits for.
	storeTimeout = 3 * time.Second
	// slowTicks is how many intervals pass between looks at the lease and the epoch.
	slowTicks = 5
)

var (
	// ErrInvalid is wrapped by the errors for a bad value or query.
	ErrInvalid = errors.New("invalid")
	// ErrUnknown means that no prediction has the id.
	ErrUnknown = errors.New("no prediction has this id")
	// ErrExpired means that the prediction is no longer kept.
	ErrExpired = errors.New("the prediction has expired")
)

// Options configure a ledger. Zero values stand for the defaults.
type Options struct {
	// Retention is how long predictions are kept, unless MaxSize bytes, or half
	// of the room in the store, fill up first.
	Retention time.Duration
	MaxSize   int64
	// Interval is the time between flushes, and between folds.
	Interval time.Duration
	// MaxBuffer is how many bytes of predictions wait while the store is away.
	MaxBuffer int
	Log       *slog.Logger
	// OnPrediction and OnFeedback, if set, see what this replica records and
	// accepts, off the request path. They must not block or keep their arguments.
	OnPrediction func(id string, p *split.Prediction)
	OnFeedback   func(id string, f split.Feedback)
}

// Ledger is safe for concurrent use.
type Ledger struct {
	store   store.Store
	options Options
	keys    *keyring
	buffer  *buffer
	flusher *flusher
	folder  *folder
	appends chan feedbackAppend

	running context.Context
	stop    context.CancelFunc
	loops   sync.WaitGroup
	// These follow what the store last said of itself.
	maxSize  atomic.Int64
	unshared atomic.Bool
}

// Open starts a ledger. It does not wait for the store.
func Open(s store.Store, o Options) (*Ledger, error) {
	o.Retention = cmp.Or(o.Retention, DefaultRetention)
	o.Interval = cmp.Or(o.Interval, DefaultInterval)
	o.MaxBuffer = cmp.Or(o.MaxBuffer, DefaultMaxBuffer)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	keys, err := newKeyring(s)
	if err != nil {
		return nil, fmt.Errorf("open ledger: %w", err)
	}
	l := &Ledger{store: s, options: o, keys: keys, appends: make(chan feedbackAppend)}
	l.buffer = newBuffer(keys.own.writer, o.MaxBuffer)
	l.maxSize.Store(cmp.Or(o.MaxSize, DefaultSharedMaxSize))
	l.flusher = &flusher{Ledger: l}
	l.folder = newFolder(l)
	l.running, l.stop = context.WithCancel(context.Background())
	l.loops.Go(func() { l.repeat(l.flusher.tick, 0) })
	// A fold just after a flush finds it stored, and the two do not hold the core in a row.
	l.loops.Go(func() { l.repeat(l.folder.tick, min(o.Interval, DefaultInterval)/10) })
	l.loops.Go(l.appendFeedback)
	return l, nil
}

// repeat calls step after the delay and then once in every interval, until Close.
func (l *Ledger) repeat(step func(context.Context), delay time.Duration) {
	time.Sleep(delay)
	ticker := time.NewTicker(l.options.Interval)
	defer ticker.Stop()
	for {
		step(l.running)
		select {
		case <-ticker.C:
		case <-l.running.Done():
			return
		}
	}
}

// name identifies this process to the store.
func (l *Ledger) name() string { return fmt.Sprintf("ledger-%012x", l.keys.own.writer) }

// Close stores what is buffered and hands folding over to another replica.
func (l *Ledger) Close(ctx context.Context) error {
	l.stop()
	l.loops.Wait()
	if err := l.flusher.flush(ctx); err != nil {
		return fmt.Errorf("store the last predictions: %w", err)
	}
	l.folder.resign(ctx)
	return nil
}

// Sync waits until all that this replica has recorded or accepted is counted
// and can be read on every replica.
func (l *Ledger) Sync(ctx context.Context) error {
	if err := l.flusher.flush(ctx); err != nil {
		return err
	}
	return l.folder.catchUp(ctx)
}

// Health is the state of a ledger, as last seen.
type Health struct {
	// Buffered is the bytes of predictions that wait for the store, and Dropped
	// the number that found the buffer full.
	Buffered int64
	Dropped  uint64
	// Stored is the bytes that predictions and feedback take, of at most MaxSize.
	Stored, MaxSize int64
	// Retention is how long predictions are in fact kept: those before Since are
	// gone. Shortened means that MaxSize made it less than was configured.
	Retention time.Duration
	Since     time.Time
	Shortened bool
}

// Health answers from memory.
func (l *Ledger) Health() Health {
	now, state := time.Now(), l.folder.seen.Load()
	h := Health{
		Stored: state.Bytes, MaxSize: l.maxSize.Load(),
		Retention: l.options.Retention, Since: now.Add(-l.options.Retention),
	}
	h.Buffered, h.Dropped = l.buffer.load()
	if cut := time.UnixMilli(state.CutBefore); state.CutBefore != 0 && cut.After(h.Since) {
		h.Since, h.Retention, h.Shortened = cut, max(0, now.Sub(cut)), true
	}
	return h
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return store.Unavailable(ctx.Err())
	}
}
