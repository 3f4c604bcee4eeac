package ledger

import (
	"context"
	"math"
	"slices"
)

// Export calls emit with every match, newest first, and stops at its first
// error. It holds only the pages that overlap in time.
func (l *Ledger) Export(ctx context.Context, f Filter, emit func(*Entry) error) error {
	m, err := l.newMatcher(ctx, f)
	if err != nil {
		return err
	}
	reader := l.newEntryReader()
	var held []*Entry
	sorted := 0
	// release emits the entries that are newer than every page still to come.
	release := func(after int64) error {
		slices.SortFunc(held, func(a, b *Entry) int {
			return newestFirst(a.Time.UnixMilli(), b.Time.UnixMilli(), a.Serial, b.Serial)
		})
		for ; len(held) > 0 && held[0].Time.UnixMilli() > after; held = held[1:] {
			if err := emit(held[0]); err != nil {
				return err
			}
		}
		sorted = len(held)
		return nil
	}
	err = m.pages(ctx, l, true, func(page listing) (err error) {
		if len(held) >= 2*sorted {
			err = release(page.newest)
		}
		// What the page has gained since it was listed would come out of order.
		listed := func(r *record) bool { return r.millis <= page.newest && m.matches(r) }
		if err == nil {
			held, err = reader.read(ctx, held, []pageKey{page.page}, listed)
		}
		return err
	})
	if err != nil {
		return err
	}
	return release(math.MinInt64)
}
