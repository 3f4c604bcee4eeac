package upstream

import (
	"context"
	"sync"
)

// Canceller lets another goroutine end the calls made with it, one at a time.
// It does a context's job without the allocations. The zero value is ready.
type Canceller struct {
	mu        sync.Mutex
	cancelled bool
	dialing   context.CancelFunc
	using     *conn
}

// Cancel ends the current call and refuses later ones.
func (k *Canceller) Cancel() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.cancelled = true
	if k.dialing != nil {
		k.dialing()
	}
	if k.using != nil {
		k.using.close()
	}
}

// Cancelled reports whether Cancel was called.
func (k *Canceller) Cancelled() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.cancelled
}

// watch sets what Cancel interrupts, and reports whether the call may go on.
func (k *Canceller) watch(dialing context.CancelFunc, using *conn) bool {
	k.mu.Lock()
	k.dialing, k.using = dialing, using
	live := !k.cancelled
	k.mu.Unlock()
	return live
}
