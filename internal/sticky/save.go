package sticky

import (
	"context"
	"slices"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	// A store that is away is tried every probeEvery. Its epoch is read, and a
	// full one is tried, every checkEvery.
	probeEvery  = 50 * time.Millisecond
	checkEvery  = time.Second
	forgetEvery = time.Minute
	saveBatch   = 512
)

// keepSaved closes the breaker when the store is back, and gives the store
// what only the cache knows: assignments made without it, and claims it lost.
func (m *Memory) keepSaved(ctx context.Context) {
	var epoch string
	var checked time.Time
	var refused bool
	probe, forget := time.NewTicker(probeEvery), time.NewTicker(forgetEvery)
	defer probe.Stop()
	defer forget.Stop()
	for {
		if m.away.Load() {
			_, err := m.call(ctx, []store.Claim{{}})
			refused = err != nil
		}
		if time.Since(checked) > checkEvery {
			var err error
			epoch, err = m.checkEpoch(ctx, epoch)
			checked, refused = time.Now(), err != nil
		}
		refused = refused || !m.save(ctx)
		select {
		case <-probe.C:
		case <-forget.C:
			m.catalog.forgetProposals()
		case <-ctx.Done():
			return
		}
	}
}

// checkEpoch returns the store's epoch. A new one means that it lost all claims.
func (m *Memory) checkEpoch(ctx context.Context, last string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	info, err := m.store.Info(ctx)
	if err != nil {
		return last, err
	}
	if last != "" && info.Epoch != last {
		m.cache.markConfirmed(lost)
	}
	return info.Epoch, nil
}

// save reports whether the store took all that the cache had for it.
func (m *Memory) save(ctx context.Context) bool {
	var claims []store.Claim
	for i := range shards {
		claims = m.cache.appendUnsaved(claims, i, time.Now())
		if len(claims) < saveBatch && i < shards-1 {
			continue
		}
		for some := range slices.Chunk(claims, saveBatch) {
			if !m.saveSome(ctx, some) {
				return false
			}
		}
		claims = claims[:0]
	}
	return true
}

func (m *Memory) saveSome(ctx context.Context, claims []store.Claim) bool {
	standing, err := m.call(ctx, claims)
	all, now := err == nil, time.Now()
	for i, s := range standing {
		if s.Value == nil {
			all = false
			continue
		}
		m.cache.saved(claims[i], m.catalog.intern(s.Value), s, now)
	}
	return all
}
