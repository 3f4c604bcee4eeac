package control

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// health is how this replica and its store are doing.
type health struct {
	away, shared, leader atomic.Bool
	newer                atomic.Bool // the store is away for having a newer format
	info                 atomic.Pointer[inspection]
	reload               atomic.Pointer[Reload]
}

// inspection is the store's description, and when it was read.
type inspection struct {
	store.Info
	at time.Time
}

// Degraded reports whether the store is away. Traffic is served all the same.
func (c *Control) Degraded() bool { return c.health.away.Load() }

func (c *Control) leading() bool { return c.health.leader.Load() && !c.Degraded() }

// inspectStore learns, at most once a second, what kind of store this is and
// what is wrong with it. A warning is logged when it first appears.
func (c *Control) inspectStore(ctx context.Context) error {
	known := c.health.info.Load()
	if known != nil && time.Since(known.at) < time.Second {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	info, err := c.store.Info(ctx)
	if err != nil {
		return err
	}
	c.health.shared.Store(info.Shared)
	c.health.info.Store(&inspection{info, time.Now()})
	for _, warning := range info.Warnings {
		if known == nil || !slices.Contains(known.Warnings, warning) {
			c.log.Warn(warning)
		}
	}
	return nil
}

// noteStore logs one line for each change of the store's state.
func (c *Control) noteStore(err error) {
	away, newer := err != nil, errors.Is(err, store.ErrNewerFormat)
	if wasAway, wasNewer := c.health.away.Swap(away), c.health.newer.Swap(newer); away == wasAway && (wasNewer || !newer) {
		return
	}
	if err != nil {
		c.log.Warn("the store is away: traffic is served, while feedback and admin writes get a 503", "error", err)
	} else {
		c.log.Info("the store is back")
	}
	for _, s := range c.liveSplits() {
		c.reshape(s.ID)
	}
}

// Reload describes the last attempt to load the file.
type Reload struct {
	Time  time.Time `json:"time"`
	OK    bool      `json:"ok"`
	Error string    `json:"error,omitempty" doc:"Why the file was refused. Only an admin sees it."`
}

// NoteReload records how an attempt to load the file ended.
func (c *Control) NoteReload(err error) {
	reload := &Reload{Time: time.Now().UTC(), OK: err == nil}
	if err != nil {
		reload.Error = err.Error()
	}
	c.health.reload.Store(reload)
}

// Status is the health of the replica that answers.
type Status struct {
	Version     string          `json:"version"`
	Role        config.Role     `json:"role" enum:"viewer,agent,admin" doc:"The caller's."`
	Time        time.Time       `json:"time"`
	Leader      bool            `json:"leader" doc:"This replica takes the fleet's decisions."`
	Store       StoreStatus     `json:"store"`
	LastReload  Reload          `json:"last_reload"`
	Predictions LedgerStatus    `json:"predictions"`
	Budget      BudgetStatus    `json:"budget"`
	Backends    []BackendStatus `json:"backends" nullable:"false"`
}

// StoreStatus is the state of the store.
type StoreStatus struct {
	Kind     string   `json:"kind" enum:"embedded,redis"`
	State    string   `json:"state" enum:"ok,degraded"`
	Warnings []string `json:"warnings" nullable:"false" doc:"Settings of the store that risk data."`
}

// LedgerStatus is the state of the prediction log.
type LedgerStatus struct {
	BufferedBytes    int64  `json:"buffered_bytes" doc:"Waiting for the store."`
	Dropped          uint64 `json:"dropped" doc:"Records lost since this replica started, because its buffer was full."`
	StoredBytes      int64  `json:"stored_bytes"`
	MaxBytes         int64  `json:"max_bytes"`
	RetentionSeconds int64  `json:"retention_seconds" doc:"How long predictions are kept, and so take feedback."`
	Shortened        bool   `json:"retention_shortened" doc:"The size cap makes retention shorter than configured."`
}

// BackendStatus names a backend. Its address may be a secret.
type BackendStatus struct {
	Name     string         `json:"name"`
	Protocol split.Protocol `json:"protocol"`
}

// Status describes this replica. It answers from memory.
func (c *Control) Status(ctx context.Context) *Status {
	file, ledger := c.settings().File, c.ledger.Health()
	status := &Status{
		Version: c.version, Role: CallerOf(ctx).Role, Time: time.Now().UTC(), Leader: c.leading(),
		Store:      c.storeStatus(),
		LastReload: *c.health.reload.Load(),
		Predictions: LedgerStatus{
			BufferedBytes: ledger.Buffered, Dropped: ledger.Dropped, StoredBytes: ledger.Stored, MaxBytes: ledger.MaxSize,
			RetentionSeconds: int64(ledger.Retention.Seconds()), Shortened: ledger.Shortened,
		},
		Budget:   c.budgetStatus(),
		Backends: []BackendStatus{},
	}
	if status.Role != config.RoleAdmin {
		status.LastReload.Error = ""
	}
	for _, name := range slices.Sorted(maps.Keys(file.Backends)) {
		status.Backends = append(status.Backends, BackendStatus{name, cmp.Or(file.Backends[name].Protocol, split.HTTP)})
	}
	return status
}

func (c *Control) storeStatus() StoreStatus {
	status := StoreStatus{Kind: "redis", State: "ok", Warnings: []string{}}
	if info := c.health.info.Load(); info != nil {
		status.Warnings = append(status.Warnings, info.Warnings...)
		if !info.Shared {
			status.Kind = "embedded"
		}
	}
	if c.Degraded() {
		status.State = "degraded"
	}
	return status
}
