package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	// maxBlock keeps a block within one page.
	maxBlock = pageSize - 64
	// blocksPerStep keeps the steps of a merge short, since the journal waits for them.
	blocksPerStep = 64
	sweepEvery    = 6 * time.Hour
	retryEvery    = time.Second
	tendEvery     = time.Minute
	// restPerPage spaces out the merges that only free memory. A merge may
	// rewrite every page, and so takes about a thousandth of a core.
	restPerPage = 100 * time.Millisecond

	selectBlock = "SELECT first, records FROM blocks WHERE first <= ? ORDER BY first DESC LIMIT 1"
)

// findStored looks each claim up in the blocks.
func (c *claims) findStored(ctx context.Context, claims []store.Claim) ([]record, error) {
	found := make([]record, len(claims))
	known := c.filter.Load()
	return found, c.file.snapshot(ctx, selectBlock, func(get *sql.Stmt) error {
		for i, claim := range claims {
			if !known.mayHave(claim.Key) {
				continue
			}
			var b block
			if err := get.QueryRowContext(context.WithoutCancel(ctx), position(claim.Key)).Scan(&b.first, (*blob)(&b.records)); err != nil {
				return err
			}
			err := eachRecord(b.records, func(_ int, r record) {
				if r.key() == claim.Key {
					found[i] = bytes.Clone(r)
				}
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

type block struct {
	first   int64
	records []byte
}

// keepBlocks does all the work on the blocks and the filter, so none of it
// races. What fails, as on a full disk, loses nothing and is tried again.
func (c *claims) keepBlocks(ctx context.Context) {
	sweepAt := time.Now().Add(sweepEvery)
	for ctx.Err() == nil {
		now, wait := time.Now(), tendEvery
		if sweep := now.After(sweepAt); c.maintain(ctx, now, sweep) != nil {
			wait = retryEvery
		} else if sweep {
			sweepAt = now.Add(sweepEvery)
		}
		select {
		case <-c.mergeDue:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

func (c *claims) maintain(ctx context.Context, now time.Time, sweep bool) error {
	if known := c.filter.Load(); known == nil || known.crowded() || sweep {
		if err := c.survey(ctx, now); err != nil {
			return err
		}
	}
	pages, err := c.pages(ctx)
	if err != nil {
		return err
	}
	rested := now.Sub(c.merged) >= min(tendEvery+time.Duration(pages)*restPerPage, sweepEvery)
	c.mu.Lock()
	due := c.journaled >= mergeAt || c.merging.index != nil || rested && c.journaled > 0
	c.mu.Unlock()
	if !due {
		return nil
	}
	c.merged = now
	return c.merge(ctx)
}

func (c *claims) pages(ctx context.Context) (pages int, err error) {
	err = c.file.reader.one(ctx, "PRAGMA page_count", nil, &pages)
	return pages, err
}

// survey reads all blocks to build a new filter, and sweeps out expired claims.
func (c *claims) survey(ctx context.Context, now time.Time) error {
	pages, err := c.pages(ctx)
	if err != nil {
		return err
	}
	// Twice as many keys as the file can hold at the least size of a record.
	known := newFilter(2 * pages * pageSize / (headerSize + 16))
	var stale []int64
	for from, more := int64(0), true; more; {
		more = false
		const query = "SELECT first, records FROM blocks WHERE first >= ? ORDER BY first LIMIT ?"
		err := c.file.reader.each(ctx, query, []any{from, blocksPerStep}, func(rows *sql.Rows) error {
			var b block
			if err := rows.Scan(&b.first, (*blob)(&b.records)); err != nil {
				return err
			}
			from, more = b.first+1, b.first < math.MaxInt64
			expired, err := b.survey(known, now.UnixMilli())
			if expired {
				stale = append(stale, b.first)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	c.filter.Store(known)
	return c.sweep(ctx, stale, now)
}

// survey adds the block's keys to known, and reports whether enough of it has
// expired to be worth a rewrite.
func (b block) survey(known *filter, now int64) (bool, error) {
	expired := 0
	err := eachRecord(b.records, func(_ int, r record) {
		known.add(r.key())
		if r.expires() <= now {
			expired += len(r)
		}
	})
	return expired > len(b.records)/8, err
}

func (c *claims) sweep(ctx context.Context, stale []int64, now time.Time) error {
	for step := range slices.Chunk(stale, blocksPerStep) {
		err := c.file.transact(ctx, func(ctx context.Context, w *connections) error {
			for _, first := range step {
				if err := rewrite(ctx, w, first, nil, now); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// merge moves the recent claims into the blocks. The journal keeps them until
// the end, so a merge that is cut off is simply done again.
func (c *claims) merge(ctx context.Context) error {
	through, err := c.freeze(ctx)
	if err != nil {
		return err
	}
	fresh, known := c.merging.sorted(), c.filter.Load()
	for key := range c.merging.index {
		known.add(key)
	}
	for len(fresh) > 0 {
		err := c.file.transact(ctx, func(ctx context.Context, w *connections) (err error) {
			fresh, err = mergeStep(ctx, w, fresh)
			return err
		})
		if err != nil {
			return err
		}
	}
	err = c.file.transact(ctx, func(ctx context.Context, w *connections) error {
		return w.exec(ctx, "DELETE FROM journal WHERE id <= ?", through)
	})
	if err != nil {
		return err
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.merging = recent{}
	return nil
}

// freeze sets the active claims aside for merging, unless an unfinished merge
// has some, and returns the last journal row that holds only such claims.
func (c *claims) freeze(ctx context.Context) (int64, error) {
	if c.merging.index != nil {
		return c.mergingThrough, nil
	}
	c.journaling.Lock()
	defer c.journaling.Unlock()
	if err := c.file.reader.one(ctx, "SELECT coalesce(max(id), 0) FROM journal", nil, &c.mergingThrough); err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// What is not in the journal yet stays active too, to be written from there.
	c.merging, c.active = c.active, recent{records: bytes.Clone(c.active.records[c.journaled:])}
	c.journaled = 0
	return c.mergingThrough, c.active.reindex()
}

// sorted returns the latest record of each key, in order. It sorts positions,
// since comparing the records themselves would miss the cache each time.
func (r *recent) sorted() []record {
	type placed struct {
		position int64
		at       uint32
	}
	places := make([]placed, 0, len(r.index))
	for key, at := range r.index {
		places = append(places, placed{position(key), at})
	}
	slices.SortFunc(places, func(a, b placed) int {
		if a.position != b.position {
			return cmp.Compare(a.position, b.position)
		}
		return compareRecords(r.records[a.at:], r.records[b.at:])
	})
	records := make([]record, len(places))
	for i, p := range places {
		records[i] = firstRecord(r.records[p.at:])
	}
	return records
}

func compareRecords(a, b record) int { return bytes.Compare(a[:keySize], b[:keySize]) }

// mergeStep merges the first of the sorted records and returns the rest.
func mergeStep(ctx context.Context, w *connections, fresh []record) ([]record, error) {
	now := time.Now()
	for budget := blocksPerStep * maxBlock; budget > 0 && len(fresh) > 0; budget -= maxBlock {
		at, next := position(fresh[0].key()), int64(math.MaxInt64)
		if err := w.one(ctx, "SELECT first FROM blocks WHERE first > ? ORDER BY first LIMIT 1", []any{at}, &next); err != nil {
			return nil, err
		}
		n := 1
		for ; n < len(fresh) && position(fresh[n].key()) < next && budget > 0; n++ {
			budget -= len(fresh[n])
		}
		if err := rewrite(ctx, w, at, fresh[:n], now); err != nil {
			return nil, err
		}
		fresh = fresh[n:]
	}
	return fresh, nil
}

// rewrite adds the sorted records to the block at a position, drops what has
// expired, and splits or removes the block as its new size demands.
func rewrite(ctx context.Context, w *connections, at int64, fresh []record, now time.Time) error {
	var b block
	if err := w.one(ctx, selectBlock, []any{at}, &b.first, (*blob)(&b.records)); err != nil {
		return err
	}
	if err := b.add(fresh, now.UnixMilli()); err != nil {
		return err
	}
	if len(b.records) == 0 && b.first != 0 {
		return w.exec(ctx, "DELETE FROM blocks WHERE first = ?", b.first)
	}
	parts, err := b.split()
	for _, part := range parts {
		const put = "INSERT INTO blocks VALUES (?, ?) ON CONFLICT DO UPDATE SET records = excluded.records"
		if err := w.exec(ctx, put, part.first, part.records); err != nil {
			return err
		}
	}
	return err
}

func (b *block) add(fresh []record, now int64) error {
	merged := make([]byte, 0, maxBlock)
	keep := func(r record) {
		if r.expires() > now {
			merged = append(merged, r...)
		}
	}
	err := eachRecord(b.records, func(_ int, old record) {
		for ; len(fresh) > 0 && compareRecords(fresh[0], old) < 0; fresh = fresh[1:] {
			keep(fresh[0])
		}
		if len(fresh) == 0 || fresh[0].key() != old.key() {
			keep(old)
		}
	})
	for _, r := range fresh {
		keep(r)
	}
	b.records = merged
	return err
}

// split cuts an overgrown block into even parts, never inside one position.
func (b block) split() ([]block, error) {
	if len(b.records) <= maxBlock {
		return []block{b}, nil
	}
	size := len(b.records) / (len(b.records)/(maxBlock*9/10) + 1)
	var parts []block
	first, start, previous := b.first, 0, b.first
	err := eachRecord(b.records, func(at int, r record) {
		p := position(r.key())
		if at-start >= size && p != previous {
			parts = append(parts, block{first, b.records[start:at]})
			first, start = p, at
		}
		previous = p
	})
	return append(parts, block{first, b.records[start:]}), err
}
