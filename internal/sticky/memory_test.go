package sticky

import (
	"context"
	"fmt"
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

var (
	odds    = &split.Odds{Variants: []string{"a", "b", "c"}, P: []float64{0.7, 0.2, 0.1}}
	patient = Options{Wait: testenv.Patience}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openSQLite(t testing.TB) store.Store {
	s, err := sqlite.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func openRedis(t testing.TB) (store.Store, *testenv.Redis) {
	server := testenv.StartRedis(t)
	s, err := redis.Open(server.URL)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s, server
}

func onEachStore(t *testing.T, test func(*testing.T, store.Store)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, openSQLite(t)) })
	t.Run("redis", func(t *testing.T) { s, _ := openRedis(t); test(t, s) })
}

func start(t testing.TB, s store.Store, o Options) *Memory {
	m := New(s, o)
	t.Cleanup(m.Close)
	return m
}

// ask proposes a variant. All variants hold but those that are gone.
func ask(entity, proposed string, gone ...string) *Ask {
	return &Ask{
		Salt: 1, Entity: []byte(entity), Now: time.Now(), TTL: time.Hour, Proposed: Claim{proposed, odds},
		Holds: func(variant string) bool { return len(gone) == 0 || variant != gone[0] },
	}
}

func want(t *testing.T, m *Memory, a *Ask, variant string, how How) {
	t.Helper()
	if claim, got := m.Resolve(a); claim.Variant != variant || got != how {
		t.Fatalf("%s got %q by way %d, want %q by way %d", a.Entity, claim.Variant, got, variant, how)
	}
}

// stored returns the variant of an entity's claim in the store.
func stored(s store.Store, entity string) string {
	standing, err := s.Claim(context.Background(), []store.Claim{{Key: keyOf(1, []byte(entity))}})
	if err != nil {
		return ""
	}
	return decode(standing[0].Value).Variant
}

func TestClaimKeepsItsVariantAndOdds(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store.Store) {
		first, second := start(t, s, patient), start(t, s, patient)
		if _, found, err := first.Peek(t.Context(), 1, []byte("ann")); found || err != nil {
			t.Fatalf("Peek found %v, %v", found, err)
		}
		want(t, first, ask("ann", "b"), "b", Won)
		want(t, first, ask("ann", "a"), "b", Remembered)
		if claim, _, err := second.Peek(t.Context(), 1, []byte("ann")); claim.Variant != "b" || err != nil {
			t.Fatalf("Peek found %v, %v", claim, err)
		}
		later := ask("ann", "a")
		later.Proposed.Odds = &split.Odds{Variants: []string{"a"}, P: []float64{1}}
		if claim, how := second.Resolve(later); how != Remembered || claim.Variant != "b" || claim.Odds.Of("b") != 0.2 {
			t.Fatalf("got %+v by way %d", claim, how)
		}
		later.Salt = 2
		want(t, second, later, "a", Won)
	})
}

func TestClaimThatDoesNotHoldIsReplaced(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store.Store) {
		first, second, third := start(t, s, patient), start(t, s, patient), start(t, s, patient)
		want(t, first, ask("ann", "b"), "b", Won)
		want(t, third, ask("ann", "a"), "b", Remembered)
		want(t, second, ask("ann", "c", "b"), "c", Won)
		want(t, first, ask("ann", "a", "b"), "c", Remembered)
		third.Recheck() // b holds again, and this replica never saw ann leave it
		want(t, third, ask("ann", "a"), "c", Remembered)
	})
}

func TestClaimExpires(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store.Store) {
		m, brief := start(t, s, patient), ask("ann", "b")
		brief.TTL = time.Millisecond
		want(t, m, brief, "b", Won)
		testenv.Eventually(t, "ann is drawn again", func() bool {
			claim, how := m.Resolve(ask("ann", "a"))
			return claim.Variant == "a" && how == Won
		})
	})
}

func TestRacingReplicasAgreeAndOneWins(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store.Store) {
		const entities = 200
		var got [6][entities]string
		var wins atomic.Int64
		var racers sync.WaitGroup
		replicas := []*Memory{start(t, s, patient), start(t, s, patient)}
		for r := range got {
			racers.Go(func() {
				for e := range entities {
					claim, how := replicas[r%2].Resolve(ask(fmt.Sprint(e), odds.Variants[r%3]))
					if got[r][e] = claim.Variant; how == Won {
						wins.Add(1)
					}
				}
			})
		}
		racers.Wait()
		for r := range got {
			if got[r] != got[0] {
				t.Fatalf("racer %d disagrees", r)
			}
		}
		if wins.Load() != entities {
			t.Errorf("%d wins for %d entities", wins.Load(), entities)
		}
	})
}

// counting counts the claims that reach a store, probes aside.
type counting struct {
	store.Store
	calls atomic.Int64
}

func (c *counting) Claim(ctx context.Context, claims []store.Claim) ([]store.Claimed, error) {
	if claims[0].Value != nil {
		c.calls.Add(1)
	}
	return c.Store.Claim(ctx, claims)
}

func TestOutage(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string][2]func(*testenv.Redis){
		"frozen": {(*testenv.Redis).Freeze, (*testenv.Redis).Thaw},
		"dead":   {func(r *testenv.Redis) { r.Do("SAVE"); r.Kill() }, (*testenv.Redis).Restart},
	} {
		t.Run(name, func(t *testing.T) {
			s, server := openRedis(t)
			want(t, start(t, s, patient), ask("elsewhere", "c"), "c", Won)
			counted := &counting{Store: s}
			m := start(t, counted, Options{})
			fault[0](server)

			want(t, m, ask("first", "a"), "a", Hashed)
			for e := range 500 {
				want(t, m, ask(fmt.Sprint(e), "b"), "b", Hashed)
			}
			if n := counted.calls.Load(); n > 50 {
				t.Errorf("%d calls to a store that is away", n)
			}
			want(t, m, ask("elsewhere", "a"), "a", Hashed)
			want(t, m, ask("7", "a"), "b", Hashed) // the weights have changed

			fault[1](server)
			for entity, variant := range map[string]string{"7": "b", "elsewhere": "c"} {
				testenv.Eventually(t, entity+" is confirmed", func() bool {
					claim, how := m.Resolve(ask(entity, "a"))
					return claim.Variant == variant && how != Hashed && stored(s, entity) == variant
				})
			}
			testenv.Eventually(t, "the breaker closes", func() bool { return !m.away.Load() })
		})
	}
}

func TestFullRedisStillRemembers(t *testing.T) {
	t.Parallel()
	s, server := openRedis(t)
	want(t, start(t, s, patient), ask("ann", "c"), "c", Won)
	server.Do("CONFIG", "SET", "maxmemory", "1")
	m := start(t, s, patient)
	want(t, m, ask("bob", "b"), "b", Hashed)
	want(t, m, ask("ann", "a"), "c", Remembered)
	server.Do("CONFIG", "SET", "maxmemory", "0")
	m.Close()
	if got := stored(s, "bob"); got != "b" {
		t.Fatalf("Close stored %q", got)
	}
	want(t, m, ask("bob", "a"), "b", Won)
	want(t, m, ask("bob", "a"), "b", Remembered)
}

// watched tells when a store's epoch has been read.
type watched struct {
	store.Store
	read atomic.Bool
}

func (w *watched) Info(ctx context.Context) (store.Info, error) {
	info, err := w.Store.Info(ctx)
	w.read.Store(err == nil)
	return info, err
}

func TestEmptiedRedisGetsTheCachedClaimsBack(t *testing.T) {
	t.Parallel()
	s, server := openRedis(t)
	w := &watched{Store: s}
	m := start(t, w, patient)
	want(t, m, ask("ann", "b"), "b", Won)
	want(t, m, ask("bob", "b"), "b", Won)
	testenv.Eventually(t, "the epoch is known", w.read.Load)
	server.Flush()
	start(t, s, patient).Resolve(ask("bob", "c"))
	testenv.Eventually(t, "ann's claim is restored", func() bool { return stored(s, "ann") == "b" })
	want(t, m, ask("ann", "a"), "b", Remembered)
	want(t, m, ask("bob", "a"), "b", Remembered)
}

func TestRecheckMovesNobodyWhoseClaimTheStoreLost(t *testing.T) {
	t.Parallel()
	s, server := openRedis(t)
	m := start(t, s, patient)
	want(t, m, ask("ann", "b"), "b", Won)
	server.Flush()
	m.Recheck()
	want(t, m, ask("ann", "a"), "b", Remembered)
	if got := stored(s, "ann"); got != "b" {
		t.Errorf("the store has %q", got)
	}
}

func TestHitAllocatesNothing(t *testing.T) {
	m, a := start(t, openSQLite(t), patient), ask("ann", "a")
	want(t, m, a, "a", Won)
	if n := testing.AllocsPerRun(1000, func() { m.Resolve(a) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
