package budget

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/redis"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

var _ split.Purse = (*Purse)(nil)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fleet is replicas on one store, with a clock that starts at noon.
type fleet struct {
	*testing.T
	store    store.Store
	now      time.Time
	replicas []*Budgets
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	s, err := sqlite.Open(t.TempDir())
	must(t, err)
	return fleetOn(t, s)
}

func fleetOn(t *testing.T, s store.Store) *fleet {
	t.Cleanup(func() { must(t, s.Close()) })
	return &fleet{T: t, store: s, now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)}
}

func (f *fleet) join(limits ...Limit) *Purse {
	b := New(f.store, "replica")
	must(f, b.Tick(f.Context(), f.now))
	f.replicas = append(f.replicas, b)
	p := b.Purse(limits...)
	f.tick(0)
	return p
}

// tick moves the clock on, and lets each replica hear from all the others.
func (f *fleet) tick(d time.Duration) {
	f.now = f.now.Add(d)
	for range 2 {
		for _, b := range f.replicas {
			testenv.Eventually(f, "a tick", func() bool { return b.Tick(f.Context(), f.now) == nil })
		}
	}
}

func (f *fleet) spend(p *Purse, usd float64) {
	f.Helper()
	must(f, p.ReserveWait(f.Context(), usd))
	p.Settle(usd, usd)
}

func (f *fleet) want(p *Purse, spent float64, exhausted bool) {
	f.Helper()
	f.tick(0)
	if got := p.Balances()[0]; got.Spent != spent || got.Exhausted != exhausted || !got.Known {
		f.Fatalf("balance is %+v, want %v spent and exhausted %v", got, spent, exhausted)
	}
}

func TestBurstSpendsTheWholeBudgetAndNoMore(t *testing.T) {
	f := newFleet(t)
	limit := Limit{Key: "proposal", USD: 1.05}
	purses := []*Purse{f.join(limit), f.join(limit), f.join(limit)}
	var paid atomic.Int64
	testenv.Eventually(t, "the budget runs out", func() bool {
		var burst sync.WaitGroup
		for i := range 200 {
			burst.Go(func() {
				if p := purses[i%2]; p.Reserve(0.1) {
					paid.Add(1)
					p.Settle(0.1, 0.1)
				}
			})
		}
		burst.Wait()
		f.tick(time.Second)
		_, exhausted := purses[2].Exhausted() // a replica without traffic sees it too
		return exhausted
	})
	if paid.Load() != 10 {
		t.Errorf("paid for %d requests, want 10", paid.Load())
	}
	if err := purses[0].ReserveWait(t.Context(), 0.1); !errors.Is(err, ErrExhausted) || !purses[0].Reserve(0) {
		t.Errorf("ReserveWait gave %v, or a free call was refused", err)
	}
}

func TestIdleReplicaHandsBackItsSlice(t *testing.T) {
	f := newFleet(t)
	idle, busy := f.join(Day(1)), f.join(Day(1))
	f.spend(idle, 0.4)
	f.tick(0)
	testenv.Eventually(t, "the rest goes to the busy replica", func() bool {
		f.tick(time.Second)
		return busy.Reserve(0.6)
	})
	busy.Settle(0.6, 0.1)
	f.want(idle, 0.5, false)
}

func TestRareRequestsFindASlice(t *testing.T) {
	f := newFleet(t)
	p := f.join(Day(5))
	for range 3 {
		if !p.Reserve(0.05) {
			t.Fatal("refused with most of the budget left")
		}
		p.Settle(0.05, 0.01)
		f.tick(time.Minute)
	}
	if p.Reserve(3) || p.Reserve(math.Inf(1)) || p.Reserve(math.NaN()) {
		t.Fatal("reserved more than the slice")
	}
	testenv.Eventually(t, "a big enough lease, without a tick", func() bool { return p.Reserve(3) })
	f.want(p, 0.03, false)
}

func TestRestarts(t *testing.T) {
	f := newFleet(t)
	first := f.join(Day(5))
	f.spend(first, 1)
	must(t, first.budgets.Close(t.Context()))
	if first.Reserve(0.01) {
		t.Error("reserved after Close")
	}
	f.replicas = nil
	f.want(f.join(Day(5)), 1, false)

	f.replicas = nil // killed, with a slice of a fiftieth
	third := f.join(Day(5))
	f.tick(deadAfter + testenv.Patience)
	f.want(third, 1.1, false)
}

func TestAllLimitsApplyAndDaysTurn(t *testing.T) {
	f := newFleet(t)
	p := f.join(Limit{Key: "proposal", USD: 3}, Day(2))
	f.spend(p, 1.5)
	if err := p.ReserveWait(t.Context(), 1); !errors.Is(err, ErrExhausted) {
		t.Fatalf("got %v", err)
	}
	if limit, exhausted := p.Exhausted(); !exhausted || !limit.Daily {
		t.Fatalf("exhausted: %+v", limit)
	}
	must(t, p.ReserveWait(t.Context(), 0.25))
	f.tick(12 * time.Hour)
	p.Settle(0.25, 0.25)
	f.spend(p, 1)
	f.want(p, 2.75, false)
	if day := p.Balances()[1]; day.Spent != 1.25 {
		t.Errorf("the new day has %+v", day)
	}
	p.Add(0.5)
	f.want(p, 3.25, true)
	p.budgets.Purse(Limit{Key: "proposal", USD: 4})
	f.want(p, 3.25, false)
}

func TestRetiredBudgetCountsCallsInFlight(t *testing.T) {
	f := newFleet(t)
	limit := Limit{Key: "proposal", USD: 2}
	p := f.join(limit)
	must(t, p.ReserveWait(t.Context(), 1))
	p.budgets.Retire(limit.Key)
	f.tick(0)
	p.Settle(1, 0.5)
	f.tick(0)
	f.want(p.budgets.Purse(limit), 0.5, false)
}

// forgetful applies commits and loses the reply.
type forgetful struct {
	store.Store
	losing atomic.Bool
}

func (s *forgetful) Commit(ctx context.Context, b store.Batch) error {
	err := s.Store.Commit(ctx, b)
	if s.losing.Load() {
		return store.ErrUnavailable
	}
	return err
}

func TestLostRepliesCountOnce(t *testing.T) {
	f := newFleet(t)
	s := &forgetful{Store: f.store}
	f.store = s
	p := f.join(Day(5))
	s.losing.Store(true)
	p.Add(1)
	for range 3 {
		_ = p.budgets.Tick(t.Context(), f.now)
	}
	s.losing.Store(false)
	f.want(f.join(Day(5)), 1, false)
}

func TestNothingIsSpentWhileRedisIsAwayAndNothingForgotten(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	s, err := redis.Open(server.URL)
	must(t, err)
	f := fleetOn(t, s)
	gone := f.join(Day(5))
	f.spend(gone, 1)
	must(t, gone.budgets.Close(t.Context()))
	p := f.join(Day(5))
	f.spend(p, 2)

	server.Kill()
	if err := p.budgets.Tick(t.Context(), f.now); !errors.Is(err, store.ErrUnavailable) || p.Reserve(0.001) {
		t.Fatalf("Tick gave %v, or a reservation was made", err)
	}
	if err := p.ReserveWait(t.Context(), 0.001); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("ReserveWait gave %v", err)
	}
	server.Restart() // empty
	f.want(f.join(Day(5)), 3, false)
	f.spend(p, 0.001)
}
