package ledger

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/tally"
)

const (
	// sweepTicks is how many intervals pass between looks for what has expired.
	sweepTicks = 300
	// sweepLimit is about how many documents of pages, and of sheets, one commit deletes.
	sweepLimit = 256
	// minRoom is kept even in a store that something else has filled, where deleting it would not help.
	minRoom = 16 << 20
)

// noteRoom sets the size cap in force. What predictions take now counts as room for them.
func (f *folder) noteRoom(info store.Info) {
	limit := int64(DefaultMaxSize)
	if info.Shared {
		limit = DefaultSharedMaxSize
	}
	limit = cmp.Or(f.options.MaxSize, limit)
	if info.Free >= 0 {
		limit = min(limit, max(minRoom, (info.Free+f.seen.Load().Bytes)/2))
	}
	f.maxSize.Store(limit)
	f.unshared.Store(!info.Shared)
}

// sweep deletes the oldest data when that is due, and reports whether there
// may be more. It waits for a moment when nothing is uncommitted.
func (f *folder) sweep(ctx context.Context) (more bool, err error) {
	now, limit := time.Now(), f.maxSize.Load()
	if f.fold.uncommitted > 0 || now.Before(f.sweepDue) && f.fold.state.Bytes <= limit {
		return false, nil
	}
	f.fold.sheets.forgetIdle(now)
	f.fold.forgetIdlePages(now)
	f.fold.forgetPlans()
	shortened := f.Health().Shortened
	err = f.commitWith(ctx, func(ctx context.Context) ([]store.Write, error) {
		sheets, err := f.fold.expireSheets(ctx, now)
		if err != nil {
			return nil, err
		}
		// Going a little under the cap saves a sweep after every commit.
		pages, err := f.fold.expirePages(ctx, now, limit-limit/100)
		more = len(sheets) >= sweepLimit || len(pages) >= sweepLimit
		return append(sheets, pages...), err
	})
	if err == nil && !more {
		f.sweepDue = now.Add(sweepTicks * f.options.Interval)
	}
	if h := f.Health(); h.Shortened && !shortened {
		f.options.Log.Warn("predictions have reached their size cap: the oldest are deleted early and take no more feedback",
			"max_bytes", limit, "retention", h.Retention.Round(time.Second).String(), "configured", f.options.Retention.String())
	}
	return more, err
}

func (f *fold) expireSheets(ctx context.Context, now time.Time) ([]store.Write, error) {
	from, to := tally.Expired(now)
	items, err := f.store.Scan(ctx, store.Range{Table: sheetsTable, From: string(from), To: string(to), Limit: sweepLimit})
	var writes []store.Write
	for _, item := range items {
		writes = append(writes, store.Write{Op: store.Delete, Table: sheetsTable, Key: item.Key})
		delete(f.sheets.held, tally.Key(item.Key))
	}
	return writes, err
}

// expirePages deletes pages, oldest first, that are past their time or keep
// the total over limit. It changes nothing if it fails.
func (f *fold) expirePages(ctx context.Context, now time.Time, limit int64) ([]store.Write, error) {
	var writes []store.Write
	var gone []pageKey
	state, expiry := f.state, now.Add(-f.options.Retention).UnixMilli()
	for l, err := range f.listings(ctx, everySplit, 0, math.MaxInt64) {
		if err != nil {
			return nil, err
		}
		if len(writes) >= sweepLimit || l.newest >= expiry && state.Bytes <= limit {
			break
		}
		removal, size, err := f.removePage(ctx, l)
		if err != nil {
			return nil, err
		}
		writes, gone = append(writes, removal...), append(gone, l.page)
		if state.Bytes -= size; l.newest >= expiry {
			// A clock that was ahead must not make what is yet to come expired.
			state.CutBefore = max(state.CutBefore, min(l.newest+1, now.UnixMilli()))
		}
	}
	f.state = state
	for _, key := range gone {
		delete(f.pages, key)
	}
	return writes, nil
}

// removePage returns the writes that delete a page, and the bytes that this frees.
func (f *fold) removePage(ctx context.Context, l listing) ([]store.Write, int64, error) {
	key := l.page.String()
	notes, err := f.store.Get(ctx, notesTable, key)
	if err != nil {
		return nil, 0, err
	}
	writes := l.remove([]store.Write{{Op: store.Delete, Table: pagesTable, Key: key}, {Op: store.Delete, Table: notesTable, Key: key}})
	if l.hasBodies {
		records, err := f.store.Get(ctx, pagesTable, key)
		if err == nil {
			err = f.scan(records[0].Value, func(r *record) {
				if r.bodiesSize > 0 {
					writes = append(writes, store.Write{Op: store.Delete, Table: bodiesTable, Key: bodiesKey(r.Serial)})
				}
			})
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return writes, l.size + int64(len(notes[0].Value)), nil
}
