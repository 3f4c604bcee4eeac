// Package sticky remembers which variant an entity got, as a claim in the
// store with a cache in front. No request depends on the store's answering.
package sticky

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// Claim is an assignment with the odds that it was made under.
type Claim struct {
	Variant string
	Odds    *split.Odds
}

// Ask is one request's question.
type Ask struct {
	Salt   uint64
	Entity []byte
	Now    time.Time
	TTL    time.Duration
	// Proposed comes from the entity's hash.
	Proposed Claim
	// Holds is false of a variant that is disabled, removed or released, whose
	// claim Proposed then replaces.
	Holds func(variant string) bool
}

// How says where an answer came from.
type How uint8

const (
	// Remembered is a claim that stood already.
	Remembered How = iota
	// Won is a new claim. The whole fleet hears it at most once for each claim:
	// on the request that made it or, after Hashed, on the entity's next one.
	Won
	// Hashed is an assignment that the store has not confirmed. The entity
	// keeps it until the store answers, and then a stored claim wins.
	Hashed
)

// Options tune a Memory. The zero value is right for a gateway.
type Options struct {
	// Wait is the longest that a request waits for the store. Zero means 50 ms.
	Wait time.Duration
	// Entities is about how many the cache holds, at 44 bytes each. Zero means 2 million.
	Entities int
}

// Memory is safe for concurrent use.
type Memory struct {
	store   store.Store
	quick   store.QuickClaimer // nil unless the store is one
	wait    time.Duration
	cache   *cache
	catalog *catalog

	// away is the breaker: the store's last answer was late, or did not come.
	away atomic.Bool

	mu        sync.Mutex
	gathering *batch
	due       chan struct{} // gathering has claims

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// New returns a Memory that works in the background until Close.
func New(s store.Store, o Options) *Memory {
	m := &Memory{store: s, wait: cmp.Or(o.Wait, 50*time.Millisecond), catalog: newCatalog(), due: make(chan struct{}, 1)}
	m.quick, _ = s.(store.QuickClaimer)
	m.cache = newCache(cmp.Or(o.Entities, 2<<20), m.catalog)
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.workers.Go(func() { m.sendBatches(ctx) })
	m.workers.Go(func() { m.keepSaved(ctx) })
	return m
}

// Close stops the background work and makes a last, brief attempt to store
// unconfirmed assignments.
func (m *Memory) Close() {
	m.stop()
	m.workers.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	m.save(ctx)
}

// Resolve returns the entity's claim. It waits only for an entity that is not
// cached, and then no longer than Options.Wait.
func (m *Memory) Resolve(a *Ask) (Claim, How) {
	key := keyOf(a.Salt, a.Entity)
	cached := m.cache.take(key, a.Now)
	if cached.settles(a) {
		return cached.answer()
	}
	return m.resolveMiss(a, key, cached)
}

func (m *Memory) resolveMiss(a *Ask, key claimKey, cached entry) (Claim, How) {
	proposed := m.catalog.propose(a.Proposed)
	claim := store.Claim{Key: key, Value: proposed.encoded, TTL: a.TTL}
	if cached.known != nil && a.Holds(cached.Variant) {
		// It is only doubted, and stands if the store turns out to have lost it.
		claim = cached.restoring(key, a.Now)
	}
	start := time.Now()           // a.Now is the request's arrival, which a slow upload leaves far behind
	var patience <-chan time.Time // the first round is bounded by its batch
	// The second round replaces a stored claim that turns out not to hold.
	for range 2 {
		if cached.known != nil && !a.Holds(cached.Variant) {
			claim.Replaces = cached.encoded
		}
		if !m.ask(claim, start, patience) {
			break
		}
		if cached = m.cache.take(key, a.Now); cached.settles(a) {
			return cached.answer()
		}
		if cached.known == nil {
			break // the store is full
		}
		patience = time.After(m.wait - time.Since(start))
	}
	return m.cache.assume(key, proposed, a).answer()
}

// ask reports whether the store answered. The answer is then in the cache.
func (m *Memory) ask(claim store.Claim, now time.Time, patience <-chan time.Time) bool {
	if m.quick != nil {
		if standing, ok := m.quick.ClaimNow(claim, now); ok {
			m.remember(claim.Key, standing, now)
			return true
		}
	}
	return !m.away.Load() && m.enqueue(claim).await(patience)
}

func (m *Memory) remember(key claimKey, standing store.Claimed, now time.Time) {
	if standing.Value != nil {
		m.cache.confirm(key, m.catalog.intern(standing.Value), standing, now)
	}
}

// Peek returns the claim that the entity's next request would find, if any.
// It assigns nothing.
func (m *Memory) Peek(ctx context.Context, salt uint64, entity []byte) (Claim, bool, error) {
	key := keyOf(salt, entity)
	if cached := m.cache.peek(key, time.Now()); cached.known != nil && cached.marks&doubted == 0 {
		return cached.Claim, true, nil
	}
	standing, err := m.store.Claim(ctx, []store.Claim{{Key: key}})
	if err != nil || standing[0].Value == nil {
		return Claim{}, false, err
	}
	return m.catalog.intern(standing[0].Value).Claim, true, nil
}

// Recheck makes each cached entity ask the store once more. Call it when a
// variant holds again after a time in which it did not: other replicas may
// have moved some of its entities meanwhile.
func (m *Memory) Recheck() { m.cache.markConfirmed(doubted) }
