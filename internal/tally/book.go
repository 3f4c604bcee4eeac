package tally

import "github.com/turnout-gateway/turnout/internal/split"

// Book accumulates the deltas of sheets. It is not safe for concurrent use,
// and keeps nothing of a prediction but its plan.
type Book struct {
	sheets map[Key]*Sheet
	pages  map[*split.Plan]*page
	last   *page
}

// page is all that one plan's predictions are counted in until the next drain.
type page struct {
	plan *split.Plan
	// Live traffic is summed once, by the finest time slot. Drain copies that
	// into the totals and every series.
	slots    map[int64][]armSums
	slot     int64
	current  []armSums
	shadows  []armSums
	evidence []counter
}

// counter keeps one kind of evidence for one plan. It sees neither forced
// predictions nor shadows, nor feedback on a prediction charged as an error.
type counter interface {
	finish(p *split.Prediction)
	revise(p *split.Prediction, before, after split.Feedback)
}

// starter is a counter that also counts requests as they arrive.
type starter interface {
	start(p *split.Prediction)
}

// NewBook returns an empty book.
func NewBook() *Book {
	return &Book{sheets: map[Key]*Sheet{}, pages: map[*split.Plan]*page{}}
}

// Charged returns the outcome that counts for the assigned variant. A fallback
// is its error, whatever the client got.
func Charged(p *split.Prediction) split.Outcome {
	if p.FellBack() {
		return split.Error
	}
	return p.Outcome
}

// Start counts the arrival of a request in a canary stage or an experiment.
func (b *Book) Start(p *split.Prediction) {
	if p.Reason == split.ReasonForced || p.Reason == split.ReasonShadow {
		return
	}
	for _, c := range b.page(p.Plan).evidence {
		if s, ok := c.(starter); ok {
			s.start(p)
		}
	}
}

// Finish counts a prediction that has ended.
func (b *Book) Finish(p *split.Prediction) {
	switch p.Reason {
	case split.ReasonForced:
	case split.ReasonShadow:
		countRequest(b.page(p.Plan).shadowSums(), p)
	default:
		pg := b.page(p.Plan)
		countRequest(pg.liveSums(p), p)
		for _, c := range pg.evidence {
			c.finish(p)
		}
	}
}

// Revise counts the change in a finished prediction's feedback. The first
// feedback has the zero value before it.
func (b *Book) Revise(p *split.Prediction, before, after split.Feedback) {
	switch {
	case p.Reason == split.ReasonForced || Charged(p) == split.Error:
	case p.Reason == split.ReasonShadow:
		b.page(p.Plan).shadowSums()[p.Arm].revise(before, after)
	default:
		pg := b.page(p.Plan)
		pg.liveSums(p)[p.Arm].revise(before, after)
		for _, c := range pg.evidence {
			c.revise(p, before, after)
		}
	}
}

// Drain returns the deltas since the last drain and empties the book. Late
// feedback can yield sheets that have already expired.
func (b *Book) Drain() map[Key]*Sheet {
	for _, pg := range b.pages {
		b.postTotals(pg)
		b.postSeries(pg)
	}
	sheets := b.sheets
	for key, s := range sheets {
		if s.Empty() {
			delete(sheets, key)
		}
	}
	b.sheets, b.last = map[Key]*Sheet{}, nil
	clear(b.pages)
	return sheets
}

// Sheets returns the canary, bandit or experiment sheets counted since the last
// drain, for a simulation that needs no store. They change as the book does.
func (b *Book) Sheets(keys ...Key) []*Sheet {
	sheets := make([]*Sheet, len(keys))
	for i, key := range keys {
		sheets[i] = b.sheet(key)
	}
	return sheets
}

// sheet returns the delta of a sheet. It and its rows are valid until the next drain.
func (b *Book) sheet(key Key) *Sheet {
	s := b.sheets[key]
	if s == nil {
		s = &Sheet{}
		b.sheets[key] = s
	}
	return s
}

func (b *Book) page(plan *split.Plan) *page {
	if b.last != nil && b.last.plan == plan {
		return b.last
	}
	b.last = b.pages[plan]
	if b.last == nil {
		b.last = &page{plan: plan, slots: map[int64][]armSums{}, evidence: b.counters(plan)}
		b.pages[plan] = b.last
	}
	return b.last
}

// counters returns a counter for each kind of evidence that the plan asks for.
func (b *Book) counters(plan *split.Plan) []counter {
	var all []counter
	if plan.Stage != "" {
		all = append(all, b.stageCounter(plan))
	}
	if plan.RewardMetric != "" {
		all = append(all, b.banditCounter(plan))
	}
	for _, id := range plan.Experiments {
		all = append(all, b.experimentCounter(plan, id))
	}
	return all
}

func (pg *page) liveSums(p *split.Prediction) []armSums {
	if slot := p.Time.Unix() / finestSeconds; slot != pg.slot || pg.current == nil {
		pg.slot, pg.current = slot, pg.slots[slot]
		if pg.current == nil {
			pg.current = make([]armSums, len(pg.plan.Arms))
			pg.slots[slot] = pg.current
		}
	}
	return pg.current
}

func (pg *page) shadowSums() []armSums {
	if pg.shadows == nil {
		pg.shadows = make([]armSums, len(pg.plan.Arms))
	}
	return pg.shadows
}
