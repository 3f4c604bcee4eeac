package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

func (f *fold) needJoin(p *page) {
	if !p.inUnjoined {
		p.inUnjoined, f.unjoined = true, append(f.unjoined, p)
	}
}

// join brings feedback and predictions together, in whichever order they came.
// Feedback is counted exactly when its page has both.
func (f *fold) join(ctx context.Context) error {
	var n *notes
	for len(f.unjoined) > 0 {
		pages := f.unjoined[:min(len(f.unjoined), pagesPerGet)]
		keys := make([]pageKey, len(pages))
		for i, p := range pages {
			keys[i] = p.key
		}
		stored, err := f.storedPages(ctx, keys)
		if err != nil {
			return err
		}
		if n == nil {
			n = new(notes)
		}
		for i, p := range pages {
			if err := f.joinPage(p, stored[i], n); err != nil {
				return err
			}
			p.inUnjoined = false
		}
		f.unjoined = f.unjoined[len(pages):]
	}
	f.unjoined = nil
	return nil
}

// joinPage uses n as scratch.
func (f *fold) joinPage(p *page, stored storedPage, n *notes) error {
	if len(p.arrivals) == 0 && len(stored.notes) == 0 && len(p.notes) == 0 {
		return f.scanPage(p, stored.records, nil)
	}
	current := p.notes
	if p.notesOp == store.Extend {
		current = slices.Concat(stored.notes, p.notes)
	}
	damage := n.decode(current)
	if errors.Is(damage, store.ErrNewerFormat) {
		return damage
	}
	f.reportDamage("page of feedback", damage)

	// counted has, for each note that changes, what the sheets hold of it so far.
	counted := p.takeArrivals(n)
	err := f.scanPage(p, stored.records, func(r *record) {
		place := placeOf(r.Serial)
		if !n.early[place] {
			return
		}
		f.sheets.book.Revise(&r.Prediction, r.score(counted[place]), r.score(n.at(place)))
		n.early[place], counted[place] = false, split.Feedback{}
	})
	for _, a := range p.arrivals {
		if n.early[placeOf(a.serial)] {
			p.await(a.second, f.texts)
		}
	}
	p.arrivals, p.hasEarly = nil, slices.Contains(n.early[:], true)

	if len(current) > 0 && damage == nil && len(current) <= 2*n.size() {
		for place := range counted {
			p.notes = n.appendNote(p.notes, place)
		}
	} else {
		p.notes, p.notesOp, p.replacedNotes = n.encode(), store.Put, len(stored.notes)
	}
	return err
}

// takeArrivals merges new feedback into n, marked as early until its prediction
// is found. It returns what was counted before in those places.
func (p *page) takeArrivals(n *notes) map[uint64]split.Feedback {
	counted := make(map[uint64]split.Feedback, len(p.arrivals))
	for _, a := range p.arrivals {
		place := placeOf(a.serial)
		earlier := n.at(place)
		if !n.early[place] {
			counted[place] = earlier
		} else if _, ok := counted[place]; !ok {
			counted[place] = split.Feedback{}
		}
		n.latest[place], n.early[place] = appendFeedback(nil, merge(earlier, a.feedback)), true
	}
	return counted
}

// scanPage learns what the store has of a page, and shows visit, if it is not
// nil, the stored and the new predictions.
func (f *fold) scanPage(p *page, stored []byte, visit func(*record)) error {
	if !p.loaded {
		p.loaded, p.listed = true, listing{page: p.key, size: int64(len(stored))}
		err := f.scan(stored, func(r *record) {
			p.listed.include(r)
			if visit != nil && r.tag == finishedTag {
				visit(r)
			}
		})
		p.listing.absorb(p.listed)
		if err != nil {
			return err
		}
		stored = nil // what is new starts a segment of its own
	}
	if visit == nil {
		return nil
	}
	return f.scan(append(slices.Clip(stored), p.encoder.data...), func(r *record) {
		if r.tag == finishedTag {
			visit(r)
		}
	})
}

func (f *fold) scan(records []byte, visit func(*record)) error {
	return f.scanWith(f.decoder, records, visit)
}

// scanWith reads as much of a page as is whole. It fails only on a newer format.
func (l *Ledger) scanWith(d *decoder, records []byte, visit func(*record)) error {
	err := d.each(records, visit)
	if errors.Is(err, store.ErrNewerFormat) {
		return err
	}
	l.reportDamage("page of predictions", err)
	return nil
}
