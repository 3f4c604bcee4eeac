package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// fillLog spreads predictions over many short pages, of two writers and two splits and several days.
func fillLog(t *testing.T) (*Ledger, []*Entry) {
	s, random := openStore(t), rand.New(rand.NewPCG(5, 6))
	ledgers := []*Ledger{openLedger(t, s, Options{Interval: time.Hour}), openLedger(t, s, Options{Interval: time.Hour})}
	plans, now := []*split.Plan{planOf("s"), planOf("other")}, time.Now().Truncate(time.Second)
	var entries []*Entry
	for i := range 300 {
		l, p := ledgers[random.IntN(2)], plain(plans[i%10/9])
		p.Time = now.Add(-time.Duration(random.IntN(60)) * time.Hour)
		p.Arm, p.Latency = random.IntN(2), time.Duration(random.IntN(50))*time.Millisecond
		p.ServedBy, p.Entity, p.Answer = p.Arm, fmt.Appendf(nil, "Üser-%d;", i%7), fmt.Appendf(nil, "%d.0", 100+i%5)
		if i%3 > 0 {
			p.Confidence, p.ConfidenceKnown = float64(random.IntN(9)), true
		}
		if i%4 == 0 {
			p.Outcome, p.Failure, p.Reason = split.Error, split.TimedOut, "rule vip"
		}
		if id := serve(l, p); p.Plan == plans[0] {
			entries = append(entries, &Entry{ID: id, Prediction: *p})
		}
	}
	check(t, ledgers[0].Sync(t.Context()))
	check(t, ledgers[1].Sync(t.Context()))
	slices.SortFunc(entries, func(a, b *Entry) int { return newestFirst(a.Time.UnixMilli(), b.Time.UnixMilli(), a.Serial, b.Serial) })
	return ledgers[0], entries
}

func idsOf(entries []*Entry) (ids []string) {
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	return ids
}

func listAll(t *testing.T, l *Ledger, q Query) (ids []string) {
	t.Helper()
	for q.SplitID = "s"; ; {
		entries, next, err := l.Query(t.Context(), q)
		check(t, err)
		if ids, q.Cursor = append(ids, idsOf(entries)...), next; next == "" {
			return ids
		}
	}
}

func TestSortsPageThroughEverything(t *testing.T) {
	t.Parallel()
	l, all := fillLog(t)
	for sort, compare := range map[string]func(a, b *Entry) int{
		"":         func(_, _ *Entry) int { return 0 },
		"time":     func(a, b *Entry) int { return slices.Index(all, b) - slices.Index(all, a) },
		"-latency": func(a, b *Entry) int { return cmp.Compare(b.Latency, a.Latency) },
		"variant":  func(a, b *Entry) int { return strings.Compare(a.Variant(), b.Variant()) },
		"success":  func(a, b *Entry) int { return cmp.Compare(b.Outcome, a.Outcome) },
		"confidence": func(a, b *Entry) int {
			return cmp.Or(cmp.Compare(bit(b.ConfidenceKnown, 1), bit(a.ConfidenceKnown, 1)), cmp.Compare(a.Confidence, b.Confidence))
		},
	} {
		want := slices.Clone(all)
		slices.SortStableFunc(want, compare)
		if got := listAll(t, l, Query{Sort: sort, Limit: 100}); !slices.Equal(got, idsOf(want)) {
			t.Errorf("sort %q gave %d predictions of %d, or the wrong order", sort, len(got), len(want))
		}
	}
	_, next, _ := l.Query(t.Context(), Query{Limit: 1})
	for _, q := range []Query{{Sort: "size"}, {Cursor: "!"}, {Sort: "latency", Cursor: next}} {
		if _, _, err := l.Query(t.Context(), q); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", q, err)
		}
	}
}

func TestFiltersListAndExportAlike(t *testing.T) {
	t.Parallel()
	l, all := fillLog(t)
	from, to := all[200].Time, all[100].Time
	failed := func(e *Entry) bool { return e.Outcome == split.Error }
	for filter, matches := range map[Filter]func(*Entry) bool{
		{}:                     func(*Entry) bool { return true },
		{Variant: "Concise"}:   func(e *Entry) bool { return e.Arm == 1 },
		{Search: "concise"}:    func(e *Entry) bool { return e.Arm == 1 },
		{Search: "üSER-3"}:     func(e *Entry) bool { return string(e.Entity) == "Üser-3;" },
		{Entity: "Üser-4;"}:    func(e *Entry) bool { return string(e.Entity) == "Üser-4;" },
		{Search: "102"}:        func(e *Entry) bool { return string(e.Answer) == "102.0" },
		{Search: "10"}:         func(*Entry) bool { return false },
		{Search: all[77].ID}:   func(e *Entry) bool { return e == all[77] },
		{From: from, To: to}:   func(e *Entry) bool { return !e.Time.Before(from) && e.Time.Before(to) },
		{Search: "timeout"}:    failed,
		{Search: "VIP"}:        failed,
		{Outcome: split.Error}: failed,
	} {
		want := idsOf(slices.DeleteFunc(slices.Clone(all), func(e *Entry) bool { return !matches(e) }))
		var exported []string
		filter.SplitID = "s"
		check(t, l.Export(t.Context(), filter, func(e *Entry) error {
			exported = append(exported, e.ID)
			return nil
		}))
		if listed := listAll(t, l, Query{Filter: filter, Limit: MaxLimit}); !slices.Equal(listed, want) || !slices.Equal(exported, want) {
			t.Errorf("%+v: %d listed and %d exported, want %d in order", filter, len(listed), len(exported), len(want))
		}
	}
}

func TestExportKeepsAPageThatGrowsMeanwhile(t *testing.T) {
	t.Parallel()
	l, slow := openLedger(t, openStore(t), Options{Interval: time.Hour}), planOf("slow")
	p := plain(slow)
	p.Time = p.Time.Add(-time.Hour)
	oldest := serve(l, p)
	for i := range 2 * firstListings {
		p := plain(planOf(fmt.Sprint(i)))
		p.Time = p.Time.Add(-time.Duration(i+1) * time.Second)
		serve(l, p)
	}
	check(t, l.Sync(t.Context()))
	var ids []string
	check(t, l.Export(t.Context(), Filter{}, func(e *Entry) error {
		if ids = append(ids, e.ID); len(ids) > 1 {
			return nil
		}
		serve(l, plain(slow))
		return l.Sync(t.Context())
	}))
	if len(ids) != 2*firstListings+1 || ids[len(ids)-1] != oldest {
		t.Errorf("exported %d, and the oldest: %v", len(ids), slices.Contains(ids, oldest))
	}
}
