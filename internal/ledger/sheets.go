package ledger

import (
	"context"
	"maps"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// How long the folder keeps a sheet in memory after its last change. It saves
// reading the sheet again, and is what an emptied store gets back.
const (
	holdSlots  = 2 * time.Minute
	holdTotals = 7 * 24 * time.Hour
)

type heldSheet struct {
	*tally.Sheet
	until time.Time
}

// sheetSet is the folder's sheets.
type sheetSet struct {
	book *tally.Book
	// deltas have left the book and are not in held yet.
	deltas map[tally.Key]*tally.Sheet
	held   map[tally.Key]heldSheet
}

func newSheetSet() *sheetSet {
	return &sheetSet{book: tally.NewBook(), deltas: map[tally.Key]*tally.Sheet{}, held: map[tally.Key]heldSheet{}}
}

// holdLasting reads the sheets of totals and experiments, so that an emptied
// store also gets back those that had no traffic since this replica took over.
func (s *sheetSet) holdLasting(ctx context.Context, l *Ledger) error {
	for _, prefix := range []tally.Key{tally.TotalsKey(""), tally.ExperimentKey("")} {
		items, err := l.store.Scan(ctx, store.Range{Table: sheetsTable, From: string(prefix), To: string(prefix) + "\xff"})
		if err != nil {
			return err
		}
		for _, item := range items {
			if sheet := new(tally.Sheet); sheet.UnmarshalBinary(item.Value) == nil { // damage is reported when it is used
				s.held[tally.Key(item.Key)] = heldSheet{sheet, time.Now().Add(holdTotals)}
			}
		}
	}
	return nil
}

func (s *sheetSet) drain() {
	now := time.Now()
	for key, delta := range s.book.Drain() {
		if expires, ok := key.Expires(); !ok || expires.After(now) {
			s.addDelta(key, delta)
		}
	}
}

func (s *sheetSet) addDelta(key tally.Key, delta *tally.Sheet) {
	if earlier := s.deltas[key]; earlier != nil {
		earlier.Add(delta)
	} else {
		s.deltas[key] = delta
	}
}

func (s *sheetSet) addUncommitted(keys []tally.Key, sheets []*tally.Sheet) {
	s.drain()
	for i, key := range keys {
		if delta := s.deltas[key]; delta != nil {
			sheets[i].Add(delta)
		}
	}
}

// writes adds the deltas to the sheets and returns those that changed.
func (s *sheetSet) writes(ctx context.Context, l *Ledger) ([]store.Write, error) {
	s.drain()
	var missing []tally.Key
	for key := range s.deltas {
		if s.held[key].Sheet == nil {
			missing = append(missing, key)
		}
	}
	if len(missing) > 0 {
		sheets, _, err := l.storedSheets(ctx, missing)
		if err != nil {
			return nil, err
		}
		for i, key := range missing {
			s.held[key] = heldSheet{Sheet: sheets[i]}
		}
	}
	var writes []store.Write
	now := time.Now()
	for key, delta := range s.deltas {
		held := heldSheet{s.held[key].Sheet, now.Add(holdTotals)}
		if key.Passing() {
			held.until = now.Add(holdSlots)
		}
		held.Add(delta)
		s.held[key] = held
		data, _ := held.MarshalBinary() // never fails
		writes = append(writes, store.Write{Table: sheetsTable, Key: string(key), Value: data})
	}
	clear(s.deltas)
	return writes, nil
}

func (s *sheetSet) forgetIdle(now time.Time) {
	maps.DeleteFunc(s.held, func(_ tally.Key, held heldSheet) bool { return held.until.Before(now) })
}

// restoreEntries returns everything in memory as journal entries, and leaves the set unusable.
func (s *sheetSet) restoreEntries(lostEpoch, restorer string) [][]byte {
	s.drain()
	for key, held := range s.held {
		s.addDelta(key, held.Sheet)
	}
	var entries [][]byte
	for key, sheet := range s.deltas {
		if len(entries) == 0 || len(entries[len(entries)-1]) >= blockSize {
			entries = append(entries, appendBytes(appendBytes([]byte{format, restoreEntry}, lostEpoch), restorer))
		}
		data, _ := sheet.MarshalBinary() // never fails
		last := &entries[len(entries)-1]
		*last = appendBytes(appendBytes(*last, string(key)), data)
	}
	return entries
}

func (s *sheetSet) restore(r *reader) {
	for r.more() {
		key, sheet := tally.Key(r.bytes()), new(tally.Sheet)
		if err := sheet.UnmarshalBinary(r.bytes()); err != nil {
			r.fail(err)
		} else if r.err == nil {
			s.addDelta(key, sheet)
		}
	}
}

// storedSheets reads sheets and the fold state that they belong to. A damaged
// sheet reads as empty, so that it cannot stop all counting.
func (l *Ledger) storedSheets(ctx context.Context, keys []tally.Key) ([]*tally.Sheet, *foldState, error) {
	names := make([]string, len(keys), len(keys)+1)
	for i, key := range keys {
		names[i] = string(key)
	}
	items, err := l.store.Get(ctx, sheetsTable, append(names, stateKey)...)
	if err != nil {
		return nil, nil, err
	}
	state, err := decodeState(items[len(keys)])
	if err != nil {
		return nil, nil, err
	}
	sheets := make([]*tally.Sheet, len(keys))
	for i := range sheets {
		sheets[i] = new(tally.Sheet)
		l.reportDamage("sheet", sheets[i].UnmarshalBinary(items[i].Value))
	}
	return sheets, state, nil
}

// Sheets returns the fleet's sheets, in the order of keys and all of one moment.
// A missing one is empty. They belong to the caller.
func (l *Ledger) Sheets(ctx context.Context, keys ...tally.Key) ([]*tally.Sheet, error) {
	f := l.folder
	if !f.ahead.Load() {
		sheets, _, err := l.storedSheets(ctx, keys)
		return sheets, err
	}
	if err := f.lock(ctx); err != nil {
		return nil, err
	}
	defer f.unlock()
	sheets, state, err := l.storedSheets(ctx, keys)
	if err == nil && f.fold != nil && f.unsure == nil && f.fold.continues(state) {
		f.fold.sheets.addUncommitted(keys, sheets)
	}
	return sheets, err
}
