// Package budget keeps spending within limits across replicas and restarts.
//
// A replica spends only from a slice that it has leased in the store, so a
// request never waits and the fleet never spends what it has not set aside.
package budget

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	table = "budgets"

	syncTimeout = 2 * time.Second
	// pause is the least time between leases that requests set off.
	pause = 20 * time.Millisecond
	// maxConflicts is how often a sync starts again after losing to another replica.
	maxConflicts = 8
)

// Limit is an amount that the fleet may spend.
type Limit struct {
	// Key names the budget for good, such as "proposal/ID".
	Key string
	USD float64
	// Daily starts the budget afresh at midnight UTC.
	Daily bool
}

// Day is the daily limit that proposals, judges, comparisons and shadows share.
func Day(usd float64) Limit { return Limit{Key: "day", USD: usd, Daily: true} }

// Budgets is one replica's view of all budgets. It is safe for concurrent use.
type Budgets struct {
	store   store.Store
	replica string
	turn    chan struct{} // held during a sync

	mu       sync.Mutex
	accounts map[string]*account
	offset   time.Duration // of the last Tick's time from the system's
	away     bool          // the last sync failed
	leasing  bool          // a goroutine is at it
	short    bool          // and should go round again
}

// New returns Budgets for the named replica.
func New(s store.Store, replica string) *Budgets {
	return &Budgets{store: s, replica: replica, turn: make(chan struct{}, 1), accounts: map[string]*account{}}
}

// Purse returns a purse that draws on all of the limits at once. Purses share
// a budget by its key, and the latest amount given for it holds for all.
func (b *Budgets) Purse(limits ...Limit) *Purse {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := &Purse{budgets: b}
	for _, limit := range limits {
		a := b.accounts[limit.Key]
		if a == nil {
			a = &account{}
			b.accounts[limit.Key] = a
		}
		if a.limit != limit || a.retired {
			a.limit, a.retired = limit, false
			b.leaseSoon()
		}
		p.accounts = append(p.accounts, a)
	}
	return p
}

// Retire ends the use of a budget on this replica, as when its proposal has
// ended. Calls in flight are still counted.
func (b *Budgets) Retire(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if a := b.accounts[key]; a != nil {
		a.retired = true
	}
}

// Tick stores what this replica has spent, learns what the others have, and
// resizes its slices. After a Tick that fails, nothing is spent until one succeeds.
func (b *Budgets) Tick(ctx context.Context, now time.Time) error {
	b.mu.Lock()
	b.offset = time.Until(now)
	b.mu.Unlock()
	return b.sync(ctx)
}

// Close hands back all slices. Without it they count as spent.
func (b *Budgets) Close(ctx context.Context) error {
	b.mu.Lock()
	for _, a := range b.accounts {
		a.retired = true
	}
	b.mu.Unlock()
	return b.sync(ctx)
}

// leaseSoon syncs in the background. The caller holds mu.
func (b *Budgets) leaseSoon() {
	b.short = true
	if b.leasing {
		return
	}
	b.leasing = true
	go func() {
		for b.stillShort() {
			_ = b.sync(context.Background()) // Tick reports a store that is away
			time.Sleep(pause)
		}
	}()
}

func (b *Budgets) stillShort() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leasing, b.short = b.short, false
	return b.leasing
}

func (b *Budgets) sync(caller context.Context) error {
	ctx, cancel := context.WithTimeout(caller, syncTimeout)
	defer cancel()
	err := b.syncInTurn(ctx)
	if !errors.Is(caller.Err(), context.Canceled) { // which says nothing of the store
		b.mu.Lock()
		b.away = err != nil
		b.mu.Unlock()
	}
	return err
}

func (b *Budgets) syncInTurn(ctx context.Context) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return store.Unavailable(ctx.Err())
	}
	for range maxConflicts {
		if err := b.exchange(ctx); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil // the slices stand as they were
}

// exchange reads each budget's sheet and writes this replica's line of it.
func (b *Budgets) exchange(ctx context.Context) error {
	accounts, keys, now := b.open()
	if len(accounts) == 0 {
		return nil
	}
	items, err := b.store.Get(ctx, table, keys...)
	if err != nil {
		return err
	}
	batch, err := b.plan(accounts, items, now)
	if err == nil && len(batch.Writes) > 0 {
		err = b.store.Commit(ctx, batch)
	}
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range accounts {
		if a.adopt(); a.retired && a.closed() {
			delete(b.accounts, a.limit.Key)
		}
	}
	return nil
}

func (b *Budgets) open() (accounts []*account, keys []string, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now = b.now()
	accounts = slices.Collect(maps.Values(b.accounts))
	for _, a := range accounts {
		a.turnPage(b.replica, now)
		keys = append(keys, a.key)
	}
	return accounts, keys, now
}

func (b *Budgets) now() time.Time { return time.Now().Add(b.offset) }

func (b *Budgets) plan(accounts []*account, items []store.Item, now time.Time) (store.Batch, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var batch store.Batch
	for i, a := range accounts {
		changed, err := a.plan(items[i].Value, now)
		if err != nil {
			return batch, err
		}
		if changed != nil {
			batch.Expects = append(batch.Expects, store.Expect{Table: table, Key: a.key, Version: items[i].Version})
			batch.Writes = append(batch.Writes, store.Write{Table: table, Key: a.key, Value: changed})
		}
	}
	return batch, nil
}
