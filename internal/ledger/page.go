package ledger

import (
	"context"
	"encoding/binary"
	"maps"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// pagesPerGet bounds the memory of whoever reads many pages.
const pagesPerGet = 32

// pageKey names the page of pageLength predictions of one writer and one split.
type pageKey struct {
	writer, number uint64
}

func pageOf(s split.Serial) pageKey { return pageKey{s.Writer, s.Seq / pageLength} }

func placeOf(s split.Serial) uint64 { return s.Seq % pageLength }

func (k pageKey) String() string { return numberKey(k.writer, k.number) }

// storedPage is a page's predictions and notes as the store has them.
type storedPage struct {
	records, notes []byte
}

func (l *Ledger) getPages(ctx context.Context, table string, keys []pageKey) ([]store.Item, error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.String()
	}
	return l.store.Get(ctx, table, names...)
}

func (l *Ledger) storedPages(ctx context.Context, keys []pageKey) ([]storedPage, error) {
	records, err := l.getPages(ctx, pagesTable, keys)
	if err != nil {
		return nil, err
	}
	notes, err := l.getPages(ctx, notesTable, keys)
	if err != nil {
		return nil, err
	}
	pages := make([]storedPage, len(keys))
	for i := range pages {
		pages[i] = storedPage{records[i].Value, notes[i].Value}
	}
	return pages, nil
}

// page is a page as the folder knows it. The folder keeps its encoder between
// commits, so that a page filled slowly takes no more room than one filled at once.
type page struct {
	key pageKey
	// encoder has the records to add to the stored ones, and notes likewise.
	encoder encoder
	notes   []byte
	// notesOp is Put when notes replaces the stored ones, which then have replacedNotes bytes.
	notesOp       store.Op
	replacedNotes int
	// listing covers the stored records, once loaded, and the new ones. listed is what the index has.
	listing, listed listing
	loaded          bool

	arrivals []arrival // not joined yet
	hasEarly bool

	inChanged, inUnjoined bool
}

// page returns a prediction's page, which the caller is about to change.
func (f *fold) page(s split.Serial) *page {
	key := pageOf(s)
	if f.last != nil && f.last.key == key {
		return f.last
	}
	p := f.pages[key]
	if p == nil {
		p = &page{key: key, notesOp: store.Extend, listing: listing{page: key}}
		f.pages[key] = p
	}
	if !p.inChanged {
		p.inChanged, f.changed = true, append(f.changed, p)
	}
	f.last = p
	return p
}

// extend lets write add a record to the page.
func (p *page) extend(r *record, texts planTexts, write func(*encoder)) {
	before := len(p.encoder.data)
	if p.encoder.texts == nil {
		p.encoder = newEncoder(nil, p.key.writer, texts)
	}
	write(&p.encoder)
	p.listing.include(r)
	p.listing.size += int64(len(p.encoder.data) - before)
}

func (p *page) add(r *record, texts planTexts) {
	p.extend(r, texts, func(e *encoder) {
		e.head(finishedTag, &r.Prediction)
		e.data = append(e.data, r.tail...)
	})
}

// await puts the page into the index on behalf of early feedback, which then
// expires even if its prediction never comes.
func (p *page) await(at time.Time, texts planTexts) {
	if millis := at.UnixMilli(); millis > p.listing.newest {
		p.extend(&record{tag: awaitedTag, millis: millis}, texts, func(e *encoder) {
			e.data = binary.AppendVarint(append(e.data, awaitedTag), millis)
		})
	}
}

func (f *fold) pageWrites(writes []store.Write) []store.Write {
	for _, p := range f.changed {
		if len(p.encoder.data) > 0 {
			writes = append(writes, store.Write{Op: store.Extend, Table: pagesTable, Key: p.key.String(), Value: p.encoder.data})
			writes = p.listing.replace(writes, p.listed)
			f.state.Bytes += p.listing.size - p.listed.size
		}
		if len(p.notes) > 0 {
			writes = append(writes, store.Write{Op: p.notesOp, Table: notesTable, Key: p.key.String(), Value: p.notes})
			f.state.Bytes += int64(len(p.notes) - p.replacedNotes)
		}
		p.encoder.data, p.notes, p.notesOp, p.replacedNotes = nil, nil, store.Extend, 0
		p.listed, p.inChanged = p.listing, false
		if p.listing.count >= pageLength || p.encoder.texts == nil {
			delete(f.pages, p.key)
		}
	}
	f.changed, f.last = nil, nil
	return writes
}

// forgetIdlePages drops from memory the pages that their writers have left unfilled.
func (f *fold) forgetIdlePages(now time.Time) {
	idle := maxPageSpan
	if len(f.pages) > maxInterned {
		idle = time.Minute
	}
	before := now.Add(-idle).UnixMilli()
	maps.DeleteFunc(f.pages, func(_ pageKey, p *page) bool { return p.listing.newest < before })
}

// forgetPlans drops the plans and odds that no open page has spelt out. Those
// keep their addresses, or a quiet split would spell them again and again.
func (f *fold) forgetPlans() {
	plans, odds := map[*split.Plan]int{}, map[*split.Odds]int{}
	for _, p := range f.pages {
		maps.Copy(plans, p.encoder.plans)
		maps.Copy(odds, p.encoder.odds)
	}
	keepOnly(f.decoder.knownPlans, plans)
	keepOnly(f.decoder.knownOdds, odds)
	clear(f.texts)
}

func keepOnly[T comparable](known map[string]T, used map[T]int) {
	maps.DeleteFunc(known, func(_ string, value T) bool {
		_, ok := used[value]
		return !ok
	})
}
