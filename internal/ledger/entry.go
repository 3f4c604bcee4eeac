package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Entry is a stored prediction with its feedback. Its Answer is empty when that
// was too long to keep, and its bodies come from [Ledger.Bodies].
type Entry struct {
	ID string
	split.Prediction
	Feedback split.Feedback
	// LiveID is the id of the prediction that a shadow copy is paired with.
	LiveID    string
	HasBodies bool
}

// entryReader turns pages into entries.
type entryReader struct {
	*Ledger
	decoder *decoder
	notes   notes
}

func (l *Ledger) newEntryReader() *entryReader { return &entryReader{Ledger: l, decoder: newDecoder()} }

// read appends the entries of the records that want accepts.
func (e *entryReader) read(ctx context.Context, entries []*Entry, keys []pageKey, want func(*record) bool) ([]*Entry, error) {
	for keys := range slices.Chunk(keys, pagesPerGet) {
		pages, err := e.storedPages(ctx, keys)
		if err != nil {
			return nil, err
		}
		for i, page := range pages {
			if _, err := e.keys.fetch(ctx, keys[i].writer); err != nil {
				return nil, err
			}
			e.reportDamage("page of feedback", e.notes.decode(page.notes))
			err := e.scanWith(e.decoder, page.records, func(r *record) {
				if r.tag == finishedTag && want(r) {
					entries = append(entries, e.entry(r))
				}
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

// entry copies what it keeps, so that an entry does not hold its whole page in memory.
func (e *entryReader) entry(r *record) *Entry {
	entry := &Entry{Prediction: r.Prediction, Feedback: r.score(e.notes.at(placeOf(r.Serial))), HasBodies: r.bodiesSize > 0}
	entry.Entity, entry.Answer, entry.Feedback.Label = slices.Clone(r.Entity), slices.Clone(r.Answer), slices.Clone(entry.Feedback.Label)
	entry.Context = append([]float64(nil), r.Context...)
	if s := e.keys.signer(r.Serial.Writer); s != nil {
		entry.ID = string(s.appendID(nil, &r.Prediction))
		if r.ShadowOf.Writer == s.writer {
			entry.LiveID = string(s.appendID(nil, &split.Prediction{Serial: r.ShadowOf, Time: r.Time}))
		}
	}
	return entry
}

// Get returns a prediction by its id, or [ErrUnknown] or [ErrExpired].
func (l *Ledger) Get(ctx context.Context, id string) (*Entry, error) {
	sealed, since := parseID(id), l.Health().Since
	if err := l.meet(ctx, sealed); err != nil {
		return nil, err
	}
	t, err := l.admit(sealed, since)
	if err != nil {
		return nil, err
	}
	reader := l.newEntryReader()
	find := func() ([]*Entry, error) {
		return reader.read(ctx, nil, []pageKey{pageOf(t.serial)}, func(r *record) bool { return r.Serial == t.serial })
	}
	entries, err := find()
	if err == nil && len(entries) == 0 {
		if err = l.awaitFlush(ctx, t.serial.Writer); err == nil {
			entries, err = find()
		}
	}
	switch {
	case err != nil:
		return nil, err
	case len(entries) > 0:
		return entries[0], nil
	case t.second.Before(since):
		return nil, ErrExpired
	}
	return nil, fmt.Errorf("%w yet: its request is still running, or its record was lost", ErrUnknown)
}

// awaitFlush lets a prediction that has only just ended reach its page.
func (l *Ledger) awaitFlush(ctx context.Context, writer uint64) error {
	ctx, cancel := context.WithTimeout(ctx, foldTimeout)
	defer cancel()
	if writer != l.keys.own.writer {
		if err := pause(ctx, 2*l.options.Interval); err != nil {
			return err
		}
	}
	return l.Sync(ctx)
}
