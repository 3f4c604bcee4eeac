package control

import (
	"context"
	"time"
)

const (
	leaderLease = "leader"
	// leaseTTL lets a leader miss several renewals, and still has another take
	// over within ten seconds of its death.
	leaseTTL = 6 * time.Second
	// hookTimeout keeps one stuck tick from ending all later ones.
	hookTimeout = 30 * time.Second
	// refreshTimeout is how long a read waits for news from other replicas.
	refreshTimeout = 250 * time.Millisecond
)

func every(ctx context.Context, interval func() time.Duration, work func(context.Context)) {
	timer := time.NewTimer(interval())
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			timer.Reset(interval())
			work(ctx)
		}
	}
}

func (c *Control) tickInterval() time.Duration { return time.Duration(c.settings().File.Tick) }

// followInterval keeps the lease alive however long the tick is.
func (c *Control) followInterval() time.Duration { return min(c.tickInterval(), time.Second) }

// follow takes in what other replicas did, and takes or keeps the lead. It
// has logged the error that it returns.
func (c *Control) follow(ctx context.Context) error {
	err := c.inspectStore(ctx)
	if err == nil {
		err = c.exclusively(ctx, c.catchUp)
	}
	if err == nil {
		err = c.campaign(ctx)
	}
	if c.background.Err() != nil {
		return nil
	}
	c.noteStore(err)
	if err != nil {
		c.previewFile(ctx)
	}
	c.publish()
	return err
}

// catchUp reads the fleet's state, and publishes this replica's file if that
// is still to do. It needs the turn.
func (c *Control) catchUp(ctx context.Context) error {
	if err := retryConflicts(ctx, func() error { return c.sync(ctx) }); err != nil || !c.mirror.filePending {
		return err
	}
	if err := c.transact(asFile(ctx), (*tx).applyFile); err != nil {
		return err
	}
	c.mirror.filePending = false
	c.showPreview(nil)
	return nil
}

// Refresh takes in the latest changes of other replicas, so that a read sees a
// write that any of them has acknowledged. It gives up quickly.
func (c *Control) Refresh(ctx context.Context) {
	if !c.health.shared.Load() || c.Degraded() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	_ = c.exclusively(ctx, c.sync) // the read is then served from memory
	c.publish()
}

// campaign takes or renews the lead. The only user of a store always has it.
func (c *Control) campaign(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	leads := true
	if c.health.shared.Load() {
		var err error
		if leads, err = c.store.Lease(ctx, leaderLease, c.replica, leaseTTL); err != nil {
			return err
		}
	}
	if c.health.leader.Swap(leads) != leads {
		c.log.Debug("the lead changed", "leader", leads)
	}
	return nil
}

func (c *Control) resign(ctx context.Context) {
	if c.leading() && c.health.shared.Load() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, _ = c.store.Lease(ctx, leaderLease, c.replica, 0) // else it runs out
	}
}

func (c *Control) tick(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	c.runTickHooks(ctx)
	for _, f := range c.features {
		if f.decide != nil && c.leading() {
			f.decide(ctx, time.Now())
		}
	}
	c.publish()
}

func (c *Control) runTickHooks(ctx context.Context) {
	for _, f := range c.features {
		if f.tick != nil {
			f.tick(ctx, time.Now())
		}
	}
	c.publish()
}
