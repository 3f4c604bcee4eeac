package ledger

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
)

// The number of predictions that a query returns by default and at most.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// Query asks for one page of a list of predictions.
type Query struct {
	Filter
	// Sort is time, latency, variant, success or confidence, after a "-" for
	// descending. Equals come newest first. The default is "-time".
	Sort   string
	Limit  int
	Cursor string
}

// rank is a prediction's place in a sorted list.
type rank struct {
	text   string
	number float64
	// unknown values come last in either direction.
	unknown bool
	millis  int64
	serial  split.Serial
}

// sorts give the value that each sort goes by.
var sorts = map[string]func(*record, *rank){
	"time":       func(r *record, k *rank) { k.number = float64(r.millis) },
	"latency":    func(r *record, k *rank) { k.number = float64(r.Latency) },
	"variant":    func(r *record, k *rank) { k.text = r.Variant() },
	"success":    func(r *record, k *rank) { k.number = float64(bit(r.Outcome == split.Success, 1)) },
	"confidence": func(r *record, k *rank) { k.number, k.unknown = r.Confidence, !r.ConfidenceKnown },
}

type order struct {
	value  func(*record, *rank)
	sign   int
	byTime bool
}

func parseOrder(sort string) (order, error) {
	name, descending := strings.CutPrefix(cmp.Or(sort, "-time"), "-")
	o := order{value: sorts[strings.TrimSuffix(name, "_ms")], sign: 1, byTime: name == "time"}
	if descending {
		o.sign = -1
	}
	if o.value == nil {
		return o, &InvalidError{"sort", "must be time, latency, variant, success or confidence, after a - for descending"}
	}
	return o, nil
}

func (o order) ascendsInTime() bool { return o.byTime && o.sign > 0 }

func (o order) compare(a, b *rank) int {
	switch {
	case a.unknown != b.unknown:
		return int(bit(a.unknown, 2)) - 1
	case a.number != b.number:
		return o.sign * cmp.Compare(a.number, b.number)
	case a.text != b.text:
		return o.sign * strings.Compare(a.text, b.text)
	case o.ascendsInTime():
		a, b = b, a
	}
	return newestFirst(a.millis, b.millis, a.serial, b.serial)
}

func newestFirst(aMillis, bMillis int64, a, b split.Serial) int {
	if aMillis != bMillis {
		return cmp.Compare(bMillis, aMillis)
	}
	return cmp.Or(cmp.Compare(b.Writer, a.Writer), cmp.Compare(b.Seq, a.Seq))
}

func (k *rank) cursor(sort string) string {
	data := appendUint(appendFloat(appendBytes(appendBytes(nil, sort), k.text), k.number), bit(k.unknown, 1))
	return base64.RawURLEncoding.EncodeToString(appendUint(appendUint(binary.AppendVarint(data, k.millis), k.serial.Writer), k.serial.Seq))
}

func parseCursor(cursor, sort string) (*rank, error) {
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	r := reader{data: data, err: err}
	madeFor := string(r.bytes())
	k := &rank{text: string(r.bytes()), number: r.float(), unknown: r.uint() != 0, millis: r.int()}
	k.serial = split.Serial{Writer: r.uint(), Seq: r.uint()}
	if r.err != nil || r.more() || madeFor != sort {
		return nil, &InvalidError{"cursor", "is not the next_cursor of a list with this sort"}
	}
	return k, nil
}

// selection keeps the first ranks after a cursor, in memory that depends only on how many are wanted.
type selection struct {
	order
	wanted int
	after  *rank
	ranks  []rank
	// last is the worst of the wanted ones, once that many have been seen.
	last    *rank
	offered rank
}

func (s *selection) offer(r *record) {
	k := &s.offered
	*k = rank{millis: r.millis, serial: r.Serial}
	s.value(r, k)
	if s.last != nil && s.compare(k, s.last) >= 0 || s.after != nil && s.compare(k, s.after) <= 0 {
		return
	}
	if s.ranks = append(s.ranks, *k); len(s.ranks) >= 2*s.wanted+pageLength {
		s.trim()
	}
}

func (s *selection) trim() {
	slices.SortFunc(s.ranks, func(a, b rank) int { return s.compare(&a, &b) })
	// A page that grows during a walk towards the present is met twice.
	s.ranks = slices.Compact(s.ranks)
	if len(s.ranks) >= s.wanted {
		s.ranks, s.last = s.ranks[:s.wanted], new(s.ranks[s.wanted-1])
	}
}

// Query returns predictions in order, and the cursor of those that follow, if any do.
func (l *Ledger) Query(ctx context.Context, q Query) (entries []*Entry, next string, err error) {
	q.Sort = cmp.Or(q.Sort, "-time")
	limit := min(cmp.Or(max(q.Limit, 0), DefaultLimit), MaxLimit)
	s := &selection{wanted: limit + 1}
	if s.order, err = parseOrder(q.Sort); err == nil && q.Cursor != "" {
		s.after, err = parseCursor(q.Cursor, q.Sort)
	}
	if err != nil {
		return nil, "", err
	}
	m, err := l.newMatcher(ctx, q.Filter)
	if err != nil {
		return nil, "", err
	}
	reader := l.newEntryReader()
	if err := reader.choose(ctx, m, s); err != nil {
		return nil, "", err
	}
	if len(s.ranks) > limit {
		s.ranks = s.ranks[:limit]
		next = s.ranks[limit-1].cursor(q.Sort)
	}
	entries, err = reader.ranked(ctx, s.ranks)
	return entries, next, err
}

// narrow leaves out the times that a list in order of time has passed, or no longer needs.
func (s *selection) narrow(m *matcher) {
	first, last := s.after, s.last
	if s.sign < 0 {
		first, last = last, first
	}
	if s.byTime && first != nil {
		m.from = max(m.from, first.millis)
	}
	if s.byTime && last != nil {
		m.to = min(m.to, last.millis+1)
	}
}

// choose offers s every match that can make the list.
func (e *entryReader) choose(ctx context.Context, m *matcher, s *selection) error {
	var keys []pageKey
	atOnce := 1
	offerPages := func() error {
		pages, err := e.getPages(ctx, pagesTable, keys)
		for i := 0; i < len(pages) && err == nil; i++ {
			if !m.mayHold(pages[i].Value) {
				continue
			}
			err = e.scanWith(e.decoder, pages[i].Value, func(r *record) {
				if m.matches(r) {
					s.offer(r)
				}
			})
		}
		keys, atOnce = keys[:0], min(2*atOnce, pagesPerGet)
		s.trim()
		s.narrow(m)
		return err
	}
	s.narrow(m)
	err := m.pages(ctx, e.Ledger, !s.ascendsInTime(), func(page listing) error {
		if keys = append(keys, page.page); len(keys) < atOnce {
			return nil
		}
		return offerPages()
	})
	if err == nil && len(keys) > 0 {
		err = offerPages()
	}
	return err
}

// ranked returns the entries of ranks, in their order.
func (e *entryReader) ranked(ctx context.Context, ranks []rank) ([]*Entry, error) {
	places := make(map[split.Serial]int, len(ranks))
	var keys []pageKey
	for i, k := range ranks {
		places[k.serial] = i
		if key := pageOf(k.serial); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	entries, err := e.read(ctx, nil, keys, func(r *record) bool {
		_, wanted := places[r.Serial]
		return wanted
	})
	slices.SortFunc(entries, func(a, b *Entry) int { return places[a.Serial] - places[b.Serial] })
	return entries, err
}
