package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	// everySplit is the split id under which the index has all pages.
	everySplit = ""
	// A walk through the index reads few listings first, since most want only the newest.
	firstListings, mostListings = 64, 1024
)

// listing is a page's entry in the index, which has it under its split and
// under everySplit, ordered by the time of its newest prediction.
type listing struct {
	page           pageKey
	splitID        string // not known while a page has only early feedback
	oldest, newest int64  // in Unix milliseconds; 0 for an empty page
	count          int
	size           int64 // with bodies
	hasBodies      bool
}

func (l *listing) include(r *record) {
	if l.newest == 0 {
		l.oldest = r.millis
	}
	l.oldest, l.newest = min(l.oldest, r.millis), max(l.newest, r.millis)
	if r.tag == finishedTag {
		l.splitID = r.Plan.SplitID
		l.count++
		l.size += int64(r.bodiesSize)
		l.hasBodies = l.hasBodies || r.bodiesSize > 0
	}
}

// absorb adds another part of the same page.
func (l *listing) absorb(part listing) {
	if part.newest != 0 {
		l.oldest, l.newest = min(cmp.Or(l.oldest, part.oldest), part.oldest), max(l.newest, part.newest)
	}
	l.splitID = cmp.Or(l.splitID, part.splitID)
	l.count += part.count
	l.size += part.size
	l.hasBodies = l.hasBodies || part.hasBodies
}

// indexKey is where the listings of a split's pages whose newest prediction is at millis begin.
func indexKey(splitID string, millis int64) string {
	return string(appendBytes(nil, splitID)) + numberKey(uint64(max(0, millis)))
}

func (l *listing) keys() []string {
	if l.newest == 0 {
		return nil
	}
	keys := []string{indexKey(everySplit, l.newest) + l.page.String()}
	if l.splitID != everySplit {
		keys = append(keys, indexKey(l.splitID, l.newest)+l.page.String())
	}
	return keys
}

func (l *listing) remove(writes []store.Write) []store.Write {
	for _, key := range l.keys() {
		writes = append(writes, store.Write{Op: store.Delete, Table: indexTable, Key: key})
	}
	return writes
}

func (l *listing) replace(writes []store.Write, old listing) []store.Write {
	if old.newest != l.newest {
		writes = old.remove(writes)
	}
	value := appendUint(appendUint(appendBytes([]byte{format}, l.splitID), l.newest-l.oldest), l.count)
	value = appendUint(appendUint(value, l.size), bit(l.hasBodies, 1))
	for _, key := range l.keys() {
		writes = append(writes, store.Write{Table: indexTable, Key: key, Value: value})
	}
	return writes
}

func decodeListing(item store.Item) (listing, error) {
	const numbersSize = 3 * 8
	if len(item.Key) < numbersSize {
		return listing{}, errCorrupt
	}
	numbers := []byte(item.Key[len(item.Key)-numbersSize:])
	l := listing{
		newest: int64(binary.BigEndian.Uint64(numbers)),
		page:   pageKey{binary.BigEndian.Uint64(numbers[8:]), binary.BigEndian.Uint64(numbers[16:])},
	}
	r := reader{data: item.Value}
	r.format()
	l.splitID, l.oldest, l.count = string(r.bytes()), l.newest-int64(r.uint()), int(r.uint())
	l.size, l.hasBodies = int64(r.uint()), r.uint() != 0
	return l, r.err
}

// listings walks, oldest first, the pages of a split whose newest prediction is
// from one time up to another. A page that grows meanwhile may come again.
func (l *Ledger) listings(ctx context.Context, splitID string, from, to int64) iter.Seq2[listing, error] {
	return l.scanIndex(ctx, store.Range{From: indexKey(splitID, from), To: indexKey(splitID, to)})
}

// newestListings walks the same pages newest first, each once.
//
// A page that grows moves up the index, past a reader who is on the way down.
// So the first few, which are all that most readers want, come from one scan,
// and the others that can still grow are collected on the way up.
func (l *Ledger) newestListings(ctx context.Context, splitID string, from, to int64) iter.Seq2[listing, error] {
	return func(yield func(listing, error) bool) {
		met, reached := map[pageKey]bool{}, to
		for page, err := range l.scanIndex(ctx, store.Range{From: indexKey(splitID, from), To: indexKey(splitID, to), Reverse: true}) {
			if !yield(page, err) {
				return
			}
			if met[page.page], reached = true, page.newest; len(met) == firstListings {
				break
			}
		}
		if len(met) < firstListings {
			return
		}
		settled := min(max(from, time.Now().Add(-maxPageSpan).UnixMilli()), reached+1)
		var growing []listing
		for page, err := range l.listings(ctx, splitID, settled, to) {
			if err != nil {
				yield(page, err)
				return
			}
			page.newest = min(page.newest, reached)
			growing = append(growing, page)
		}
		for _, page := range slices.Backward(growing) {
			if !met[page.page] && !yield(page, nil) {
				return
			}
			met[page.page] = true
		}
		for page, err := range l.scanIndex(ctx, store.Range{From: indexKey(splitID, from), To: indexKey(splitID, settled), Reverse: true}) {
			if !met[page.page] && !yield(page, err) {
				return
			}
		}
	}
}

func (l *Ledger) scanIndex(ctx context.Context, r store.Range) iter.Seq2[listing, error] {
	return func(yield func(listing, error) bool) {
		r.Table = indexTable
		for r.Limit = firstListings; r.From < r.To; r.Limit = min(4*r.Limit, mostListings) {
			items, err := l.store.Scan(ctx, r)
			if err != nil {
				yield(listing{}, err)
				return
			}
			for _, item := range items {
				if !yield(decodeListing(item)) {
					return
				}
			}
			if len(items) < r.Limit {
				return
			}
			if last := items[len(items)-1].Key; r.Reverse {
				r.To = last
			} else {
				r.From = last + "\x00"
			}
		}
	}
}
