// Package control holds the gateway's use cases and its tick loop. It is the
// only publisher of routing tables.
package control

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/budget"
	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/proxy"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/telemetry"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// storeTimeout is how long the store may take before it counts as away.
const storeTimeout = 3 * time.Second

// Options are the parts that a Control works with.
type Options struct {
	Store     store.Store
	Ledger    *ledger.Ledger
	Telemetry *telemetry.Telemetry
	Log       *slog.Logger
	Version   string
}

// Control runs one replica's share of the fleet's state. It is safe for concurrent use.
type Control struct {
	store     store.Store
	ledger    *ledger.Ledger
	telemetry *telemetry.Telemetry
	proxy     *proxy.Proxy
	budgets   *budget.Budgets
	pools     *upstream.Pools
	log       *slog.Logger
	version   string
	replica   string

	current   atomic.Pointer[settings]
	features  []feature
	mirror    mirror
	publisher publisher
	health    health
	outbox    outbox
	canaries  canaries
	bandits   bandits

	states *collection[SplitState]

	experiments *collection[experiment.Experiment]

	proposals     *collection[proposalState]
	trials        trials
	evidenceClock *collection[evidenceClock]
	evidence      evidenceIndex

	comparisons *collection[ComparisonJob]
	liveJudge   liveJudge

	background context.Context
	cancel     context.CancelFunc
	running    sync.WaitGroup
}

// settings is what this replica's file says. It is immutable.
type settings struct {
	File      *config.File
	Catalog   *split.Catalog
	Upstreams map[string]*upstream.Backend
	Purse     *budget.Purse
}

// New returns a Control that does nothing until [Control.Start].
func New(file *config.File, o Options) (*Control, error) {
	c := &Control{
		store: o.Store, ledger: o.Ledger, telemetry: o.Telemetry, log: o.Log, version: o.Version,
		pools:   upstream.NewPools(),
		replica: rand.Text(),
		mirror:  mirror{turn: make(chan struct{}, 1), tables: map[string]mirrored{}},
	}
	c.budgets = budget.New(c.store, c.replica)
	c.background, c.cancel = context.WithCancel(context.Background())
	c.states = newCollection(c, "splits", func(s *SplitState) string { return s.ID })
	c.publisher.table.Store(&table{})
	if err := c.adopt(file); err != nil {
		return nil, err
	}
	c.NoteReload(nil)
	c.addFeatures()
	return c, nil
}

// Start publishes the first routing table to p and starts the loops. While the
// store is away, that table comes from the file alone.
func (c *Control) Start(ctx context.Context, p *proxy.Proxy) error {
	c.proxy = p
	if err := c.follow(ctx); errors.Is(err, store.ErrNewerFormat) {
		return err
	}
	if !c.Degraded() {
		c.runTickHooks(ctx) // so that a bandit resumes where it was
	}
	c.spawn(func(ctx context.Context) {
		every(ctx, c.followInterval, func(ctx context.Context) { _ = c.follow(ctx) })
	})
	c.spawn(func(ctx context.Context) { every(ctx, c.tickInterval, c.tick) })
	return nil
}

// Close stops the loops and hands the lead to another replica.
func (c *Control) Close(ctx context.Context) {
	c.cancel()
	c.running.Wait()
	for _, f := range c.features {
		if f.close != nil {
			f.close(ctx)
		}
	}
	c.resign(ctx)
}

func (c *Control) settings() *settings { return c.current.Load() }

// spawn runs work in the background. Close ends its context and waits for it.
func (c *Control) spawn(work func(ctx context.Context)) {
	c.running.Go(func() { work(c.background) })
}
