package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/breath"
	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	// entriesPerRead and maxUncommitted, in journal bytes, bound the folder's memory.
	entriesPerRead = 32
	maxUncommitted = 8 << 20
	// restPerWrite spaces large commits out, so that a thousand busy splits
	// cost a few percent of a core. maxRest bounds how far other replicas lag.
	restPerWrite = 500 * time.Microsecond
	maxRest      = 5 * time.Second
	// A page costs the same to join for one item of feedback as for many, so a
	// rest after joining many pages lets feedback gather. It must show within a second.
	restPerJoin = time.Millisecond
	maxJoinRest = 400 * time.Millisecond
	// foldPatience is how long a routine fold makes way for requests.
	foldPatience = 40 * time.Millisecond
	foldTimeout  = 20 * time.Second
)

// folder counts and files the journal. The lease only saves work: a commit
// holds only if the state is still the one that its fold started from.
type folder struct {
	*Ledger
	// turn is held to use the fields below. Unlike a mutex, waiting for it can be cancelled.
	turn chan struct{}
	// fold is nil unless this replica is folding.
	fold      *fold
	leaseDue  time.Time
	readDue   time.Time
	commitDue time.Time
	sweepDue  time.Time
	behind    bool // the last read did not reach the end of the journal
	// unsure is a commit that may have been applied. It is sent until that is known.
	unsure  *store.Batch
	commits uint64
	failure string // the last one logged
	breath  breath.Breath

	seen    atomic.Pointer[foldState]
	leading atomic.Bool
	// ahead is set while the fold has counted more than it has committed.
	ahead atomic.Bool
}

func newFolder(l *Ledger) *folder {
	f := &folder{Ledger: l, turn: make(chan struct{}, 1)}
	f.seen.Store(&foldState{})
	return f
}

func (f *folder) lock(ctx context.Context) error {
	select {
	case f.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", store.ErrUnavailable, ctx.Err())
	}
}

func (f *folder) unlock() {
	f.leading.Store(f.fold != nil)
	f.ahead.Store(f.fold != nil && f.fold.uncommitted > 0)
	<-f.turn
}

func (f *folder) tick(ctx context.Context) {
	for more := true; more; {
		more, _ = f.round(ctx, false) // round logs what needs an operator
	}
}

// round folds some of the journal and reports whether more is waiting. With
// hurry it commits at once.
func (f *folder) round(ctx context.Context, hurry bool) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, foldTimeout)
	defer cancel()
	if err := f.lock(ctx); err != nil {
		return false, err
	}
	defer f.unlock()
	if f.breath.Start(foldPatience); hurry || f.behind {
		f.breath.Hurry()
	}
	more, err := f.work(breath.With(ctx, &f.breath), hurry)
	if errors.Is(err, store.ErrConflict) {
		return false, f.abandon(ctx)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) {
		if f.failure != err.Error() {
			f.options.Log.Error("this replica cannot count predictions", "error", err)
		}
		f.failure = err.Error()
		f.standDown(ctx)
		f.leaseDue = time.Now().Add(2 * f.leaseTime())
	}
	return more && err == nil, err
}

func (f *folder) work(ctx context.Context, hurry bool) (bool, error) {
	if err := f.send(ctx); err != nil {
		f.giveWayToSweep(ctx)
		return false, err
	}
	if err := f.lead(ctx); err != nil || f.fold == nil {
		return false, err
	}
	if more, err := f.sweep(ctx); more || err != nil {
		return more, err
	}
	if !hurry && !f.behind && time.Now().Before(f.readDue) {
		return false, nil
	}
	more, err := f.read(ctx)
	f.behind = more
	full := f.fold.uncommitted >= maxUncommitted
	if err != nil || more && !full {
		return more, err
	}
	joined := len(f.fold.unjoined)
	if err := f.fold.join(ctx); err != nil {
		return false, err
	}
	if f.fold.uncommitted > 0 && (full || hurry || !time.Now().Before(f.commitDue)) {
		err = f.commitWith(ctx, f.fold.writes)
	}
	f.readDue = time.Now().Add(min(time.Duration(joined)*restPerJoin, maxJoinRest))
	return more, err
}

// giveWayToSweep drops a fold whose commit a full store refuses, since the next
// one starts by making room.
func (f *folder) giveWayToSweep(ctx context.Context) {
	info, err := f.store.Info(ctx)
	if err != nil || info.Epoch != f.fold.state.Epoch {
		return
	}
	f.noteRoom(info)
	if h := f.Health(); h.Stored > h.MaxSize {
		f.fold, f.unsure, f.leaseDue = nil, nil, time.Time{}
	}
}

func (f *folder) leaseTime() time.Duration {
	return max(3*slowTicks*f.options.Interval, 2*time.Second)
}

// lead takes or renews the lease when that is due, and starts a fold if it has it.
func (f *folder) lead(ctx context.Context) error {
	if time.Now().Before(f.leaseDue) {
		return nil
	}
	info, err := f.store.Info(ctx)
	if err != nil {
		return err
	}
	leased := true
	if info.Shared {
		if leased, err = f.store.Lease(ctx, foldLease, f.name(), f.leaseTime()); err != nil {
			return err
		}
	}
	if f.fold != nil && (!leased || info.Epoch != f.fold.state.Epoch) {
		return store.ErrConflict
	}
	if f.fold == nil {
		state, err := f.readState(ctx)
		if err != nil {
			return err
		}
		if leased {
			next := newFold(f.Ledger, *state, info.Epoch, &f.breath)
			if info.Shared {
				if err := next.sheets.holdLasting(ctx, f.Ledger); err != nil {
					return err
				}
			}
			f.fold = next
		}
	}
	f.noteRoom(info)
	f.leaseDue = time.Now().Add((slowTicks - 1) * f.options.Interval)
	if f.fold != nil && f.fold.state.version == 0 {
		// Without a stored state, the loss of the store's contents would not show at once.
		return f.commitState(ctx, nil)
	}
	return nil
}

func (f *folder) readState(ctx context.Context) (*foldState, error) {
	items, err := f.store.Get(ctx, sheetsTable, stateKey)
	if err != nil {
		return nil, err
	}
	state, err := decodeState(items[0])
	if err == nil {
		f.seen.Store(state)
	}
	return state, err
}

// read applies the next journal entries and reports whether there may be more.
func (f *folder) read(ctx context.Context) (bool, error) {
	entries, err := f.store.Read(ctx, journalLog, f.fold.state.Cursor, entriesPerRead)
	if err != nil {
		return false, err
	}
	// In a store that went back in time, positions no longer mean what they did.
	stored, err := f.readState(ctx)
	if err != nil {
		return false, err
	}
	if !f.fold.continues(stored) {
		return false, store.ErrConflict
	}
	if len(entries) == entriesPerRead {
		f.breath.Hurry() // there is a backlog
	}
	for _, entry := range entries {
		if err := f.fold.apply(entry); err != nil {
			return false, err
		}
	}
	return len(entries) == entriesPerRead, nil
}

// commitWith commits the writes that prepare returns together with the state that it leaves.
func (f *folder) commitWith(ctx context.Context, prepare func(context.Context) ([]store.Write, error)) error {
	writes, err := prepare(ctx)
	if err != nil || len(writes) == 0 && f.fold.uncommitted == 0 {
		return err
	}
	return f.commitState(ctx, writes)
}

func (f *folder) commitState(ctx context.Context, writes []store.Write) error {
	state := &f.fold.state
	text, _ := json.Marshal(state) // strings and integers always encode
	f.commits++
	f.unsure = &store.Batch{
		Writer: f.name() + "-fold", Seq: f.commits, Epoch: state.Epoch,
		Expects: []store.Expect{{Table: sheetsTable, Key: stateKey, Version: state.version}},
		Writes:  append(writes, store.Write{Table: sheetsTable, Key: stateKey, Value: text}),
		Trims:   []store.Trim{{Log: journalLog, Through: state.Cursor}},
	}
	state.version++
	f.fold.uncommitted = 0
	if due := time.Now().Add(min(time.Duration(len(writes))*restPerWrite, maxRest)); due.After(f.commitDue) {
		f.commitDue = due
	}
	return f.send(ctx)
}

func (f *folder) send(ctx context.Context) error {
	if f.unsure == nil {
		return nil
	}
	if err := f.store.Commit(ctx, *f.unsure); err != nil {
		return err
	}
	f.unsure = nil
	f.seen.Store(new(f.fold.state))
	return nil
}

// abandon drops a fold that the store has moved away from. If that is because
// the store lost its contents, the sheets in memory go back through the journal.
func (f *folder) abandon(ctx context.Context) error {
	info, err := f.store.Info(ctx)
	if err != nil {
		return err
	}
	if info.Epoch != f.fold.state.Epoch {
		f.options.Log.Warn("the store has lost its contents: earlier predictions are gone, and the counters in memory are put back")
		for _, entry := range f.fold.sheets.restoreEntries(f.fold.state.Epoch, f.name()) {
			f.buffer.enqueue(entry)
		}
	}
	f.fold, f.unsure, f.leaseDue, f.commitDue = nil, nil, time.Time{}, time.Time{}
	return nil
}

// resign commits what has been counted and frees the lease. If it fails, the
// next folder finds everything in the journal.
func (f *folder) resign(ctx context.Context) {
	if !f.leading.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, _ = f.round(ctx, true)
	if f.lock(ctx) == nil {
		defer f.unlock()
		f.standDown(ctx)
	}
}

func (f *folder) standDown(ctx context.Context) {
	f.fold, f.unsure = nil, nil
	_, _ = f.store.Lease(ctx, foldLease, f.name(), 0) // otherwise it runs out
}

// catchUp waits until all that is in the journal now has been committed.
func (f *folder) catchUp(ctx context.Context) error {
	var end int64
	for more := true; more; {
		entries, err := f.store.Read(ctx, journalLog, end, entriesPerRead)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			end = entry.Position
		}
		more = len(entries) == entriesPerRead
	}
	for {
		if _, err := f.round(ctx, true); err != nil {
			return err
		}
		// A commit trims the journal.
		rest, err := f.store.Read(ctx, journalLog, 0, 1)
		if err != nil || len(rest) == 0 || rest[0].Position > end {
			return err
		}
		if err := pause(ctx, min(f.options.Interval, DefaultInterval)/10); err != nil {
			return err
		}
	}
}
