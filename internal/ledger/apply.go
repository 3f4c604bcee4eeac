package ledger

import (
	"context"
	"errors"
	"maps"

	"github.com/turnout-gateway/turnout/internal/breath"
	"github.com/turnout-gateway/turnout/internal/store"
)

// fold is the memory of one unbroken spell of folding. All of it follows from
// the store, so that it can be dropped at any moment.
type fold struct {
	*Ledger
	state foldState
	// uncommitted is the bytes of the journal applied since the last commit.
	uncommitted int

	decoder  *decoder
	texts    planTexts
	sheets   *sheetSet
	pages    map[pageKey]*page
	last     *page   // used for the last record
	changed  []*page // since the last commit
	unjoined []*page

	breath  *breath.Breath
	applied int // records
}

func newFold(l *Ledger, state foldState, epoch string, b *breath.Breath) *fold {
	state.Epoch = epoch
	return &fold{
		Ledger: l, state: state, decoder: newDecoder(), texts: planTexts{},
		sheets: newSheetSet(), pages: map[pageKey]*page{}, breath: b,
	}
}

// continues reports whether the stored state is the one that this fold last saw or wrote.
func (f *fold) continues(stored *foldState) bool {
	return stored.version == f.state.version && stored.Epoch == f.state.Epoch && stored.Cursor <= f.state.Cursor
}

// apply takes in one journal entry. A damaged one is skipped from the fault on,
// since waiting would not mend it.
func (f *fold) apply(entry store.Entry) error {
	r := reader{data: entry.Value}
	switch r.format(); r.uint() {
	case predictionsEntry:
		r.fail(f.decoder.each(r.data[r.at:], f.applyRecord))
	case feedbackEntry:
		for r.more() {
			if a := r.arrival(); r.err == nil {
				p := f.page(a.serial)
				p.arrivals = append(p.arrivals, a)
				f.needJoin(p)
			}
		}
	case restoreEntry:
		f.applyRestore(&r)
	default:
		r.fail(errCorrupt)
	}
	if errors.Is(r.err, store.ErrNewerFormat) {
		return r.err
	}
	f.reportDamage("journal entry", r.err)
	f.state.Cursor = entry.Position
	f.uncommitted += 1 + len(entry.Value)
	return nil
}

func (l *Ledger) reportDamage(what string, err error) {
	if err != nil {
		l.options.Log.Error("skipped part of a stored "+what, "error", err)
	}
}

func (f *fold) applyRecord(r *record) {
	if f.applied++; f.applied%64 == 1 {
		f.breath.Take()
	}
	switch r.tag {
	case startedTag:
		f.sheets.book.Start(&r.Prediction)
	case finishedTag:
		f.sheets.book.Finish(&r.Prediction)
		p := f.page(r.Serial)
		p.add(r, f.texts)
		if !p.loaded || p.hasEarly {
			f.needJoin(p)
		}
	}
}

func (f *fold) applyRestore(r *reader) {
	lost, restorer := string(r.bytes()), string(r.bytes())
	// A replica that was paused may believe that it was the folder, too.
	if first := f.state.Restorers[lost]; first != "" && first != restorer {
		return
	}
	// Readers share the earlier map.
	restorers := map[string]string{lost: restorer}
	maps.Copy(restorers, f.state.Restorers)
	f.state.Restorers = restorers
	f.sheets.restore(r)
}

// writes returns all that has changed since the last commit. After an error it can be called again.
func (f *fold) writes(ctx context.Context) ([]store.Write, error) {
	writes, err := f.sheets.writes(ctx, f.Ledger)
	if err != nil {
		return nil, err
	}
	return f.pageWrites(writes), nil
}
