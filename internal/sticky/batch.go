package sticky

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

// callTimeout bounds a call to the store. It outlasts the requests' wait, so
// that a late answer still serves the entities' next requests.
const callTimeout = 2 * time.Second

// batch is the claims that gathered while the previous batch was in flight.
type batch struct {
	claims   []store.Claim
	timer    *time.Timer
	once     sync.Once
	done     chan struct{}
	answered bool // set before done is closed
}

func (b *batch) finish(answered bool) {
	b.once.Do(func() {
		b.answered = answered
		close(b.done)
	})
}

func (b *batch) await(patience <-chan time.Time) bool {
	select {
	case <-b.done:
		return b.answered
	case <-patience:
		return false
	}
}

func (m *Memory) enqueue(claim store.Claim) *batch {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.gathering == nil {
		b := &batch{claims: make([]store.Claim, 0, 16), done: make(chan struct{})}
		b.timer = time.AfterFunc(m.wait, func() {
			m.away.Store(true)
			b.finish(false)
		})
		m.gathering = b
		m.due <- struct{}{} // has room: the last signal was taken before the last batch
	}
	m.gathering.claims = append(m.gathering.claims, claim)
	return m.gathering
}

func (m *Memory) sendBatches(ctx context.Context) {
	for {
		select {
		case <-m.due:
		case <-ctx.Done():
			return
		}
		runtime.Gosched() // lets the requests that are ready to run join in
		m.mu.Lock()
		b := m.gathering
		m.gathering = nil
		m.mu.Unlock()

		standing, err := m.call(ctx, b.claims)
		b.timer.Stop()
		now := time.Now()
		for i, s := range standing {
			m.remember(b.claims[i].Key, s, now)
		}
		b.finish(err == nil)
	}
}

// call asks the store. A failure opens the breaker and a prompt answer closes it.
func (m *Memory) call(ctx context.Context, claims []store.Claim) ([]store.Claimed, error) {
	ctx, cancel := context.WithTimeout(ctx, max(callTimeout, m.wait))
	defer cancel()
	start := time.Now()
	standing, err := m.store.Claim(ctx, claims)
	if err != nil {
		m.away.Store(true)
		return nil, err
	}
	if time.Since(start) < m.wait/2 { // a request may have to sit out two calls
		m.away.Store(false)
	}
	return standing, nil
}
