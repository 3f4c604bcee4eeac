package ledger

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
	"github.com/turnout-gateway/turnout/internal/tally"
)

var evenOdds = &split.Odds{Variants: []string{"current", "Concise"}, P: []float64{0.9, 0.1}}

func planOf(id string) *split.Plan {
	return &split.Plan{SplitID: id, Split: id, Arms: []split.Arm{{Name: "current", Revision: "0123456789ab"}, {Name: "Concise", Revision: "ba9876543210"}}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t testing.TB) store.Store {
	t.Helper()
	s := must(sqlite.Open(t.TempDir()))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func openLedger(t testing.TB, s store.Store, o Options) *Ledger {
	t.Helper()
	if o.Interval == 0 {
		o.Interval = 20 * time.Millisecond
	}
	l := must(Open(s, o))
	t.Cleanup(func() { kill(l) })
	return l
}

// kill stops a ledger without flushing, as the death of its process would.
func kill(l *Ledger) {
	l.stop()
	l.loops.Wait()
}

func plain(plan *split.Plan) *split.Prediction {
	return &split.Prediction{
		Time: time.Now(), Plan: plan, Odds: evenOdds, Reason: split.ReasonSticky,
		Outcome: split.Success, Status: 200, Latency: 40 * time.Millisecond,
	}
}

func begin(l *Ledger, p *split.Prediction) string {
	l.Begin(p)
	return string(l.AppendID(nil, p))
}

func serve(l *Ledger, p *split.Prediction) string {
	id := begin(l, p)
	l.Record(p)
	return id
}

func submit(t testing.TB, l *Ledger, s Submission) error {
	t.Helper()
	refusals, err := l.Submit(t.Context(), []Submission{s})
	check(t, err)
	return refusals[0]
}

func totals(t testing.TB, l *Ledger, plan *split.Plan) tally.Metrics {
	t.Helper()
	sheets, err := l.Sheets(t.Context(), tally.TotalsKey(plan.SplitID))
	check(t, err)
	return tally.ReadTotals(sheets[0], plan.Arms).Total
}

func storedBytes(t testing.TB, s store.Store, tables ...string) (values, keys int64) {
	t.Helper()
	for _, table := range tables {
		for _, item := range must(s.Scan(t.Context(), store.Range{Table: table})) {
			values, keys = values+int64(len(item.Value)), keys+int64(len(item.Key))
		}
	}
	return values, keys
}

// faultyStore fails a share of its calls, commits both before and after they apply.
type faultyStore struct {
	store.Store
	percent atomic.Int64
	commits atomic.Int64

	mu     sync.Mutex
	random *rand.Rand
}

func newFaultyStore(s store.Store, seed uint64) *faultyStore {
	return &faultyStore{Store: s, random: rand.New(rand.NewPCG(seed, 0))}
}

func (f *faultyStore) fault() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.random.Int64N(100) < f.percent.Load() {
		return fmt.Errorf("%w: injected", store.ErrUnavailable)
	}
	return nil
}

func (f *faultyStore) Commit(ctx context.Context, b store.Batch) error {
	if err := f.fault(); err != nil {
		return err
	}
	f.commits.Add(1)
	if err := f.Store.Commit(ctx, b); err != nil {
		return err
	}
	return f.fault()
}

func (f *faultyStore) Get(ctx context.Context, table string, keys ...string) ([]store.Item, error) {
	if err := f.fault(); err != nil {
		return nil, err
	}
	return f.Store.Get(ctx, table, keys...)
}
