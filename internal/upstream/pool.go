package upstream

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxIdle is under the 5 s after which common model servers close unannounced.
	maxIdle = 4 * time.Second

	// Some servers close just after an answer that promised keep-alive, as
	// llama-server does after each stream. A request sent into that gap is lost
	// and may not be repeated. So a used connection rests before its next call,
	// until enough have outlived their rest to show that this backend is not one.
	shortRest  = 50 * time.Millisecond
	longRest   = time.Second // after a stream, once the backend was seen to close there
	proofs     = 16
	maxResting = 256

	// unprobed is how long a connection counts as open without asking the kernel.
	// Only Linux can tell afterwards that a request never arrived.
	unprobed = 10 * time.Millisecond
)

type pool struct {
	dialer *dialer
	calls  atomic.Int64
	held   atomic.Int64

	mu      sync.Mutex
	ready   []*conn // the most recently used last
	resting []*conn
	// trust counts, by kind of answer, the connections in a row that outlived
	// their rest. It is negative when one did not.
	trust   [2]int
	sweeper *time.Timer
}

// take returns an idle connection that looks open, or nil.
func (p *pool) take(now time.Time) *conn {
	for {
		c := p.pop(now)
		if c == nil {
			return nil
		}
		idle, rested := now.Sub(c.idleSince), !c.rested.IsZero()
		if !rested && idle < unprobed && runtime.GOOS == "linux" {
			return c
		}
		open := idle < maxIdle && c.socket.Quiet()
		if rested && idle < maxIdle {
			p.learn(c, open)
		}
		if open {
			return c
		}
		c.close()
	}
}

func (p *pool) pop(now time.Time) (c *conn) {
	p.mu.Lock()
	if len(p.resting) > 0 && !now.Before(p.resting[0].rested) {
		c, p.resting[0] = p.resting[0], nil
		p.resting = p.resting[1:]
	} else if last := len(p.ready) - 1; last >= 0 {
		c, p.ready[last] = p.ready[last], nil
		p.ready = p.ready[:last]
	}
	p.mu.Unlock()
	return c
}

// learn notes whether the backend kept a connection open after its last answer.
func (p *pool) learn(c *conn, stayedOpen bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch trust := &p.trust[c.answer]; {
	case stayedOpen:
		*trust = min(*trust+1, proofs)
	case *trust == proofs: // a restart looks the same, so begin again
		*trust = 0
	default:
		*trust = -1
	}
}

// put keeps a connection whose answer was read whole.
func (p *pool) put(c *conn, now time.Time) {
	c.idleSince, c.rested = now, time.Time{}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch trust := p.trust[c.answer]; {
	case trust == proofs:
		p.ready = append(p.ready, c)
	case len(p.resting) >= maxResting:
		c.close()
	default:
		c.rested = now.Add(shortRest)
		if trust < 0 && c.answer == streamedAnswer {
			c.rested = now.Add(longRest)
		}
		at, _ := slices.BinarySearchFunc(p.resting, c.rested, func(c *conn, t time.Time) int { return c.rested.Compare(t) })
		p.resting = slices.Insert(p.resting, at, c)
	}
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(time.Second, p.sweep)
	}
}

// sweep closes connections that idled too long, and runs again while any remain.
func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	expired := func(c *conn) bool {
		if time.Since(c.idleSince) < maxIdle {
			return false
		}
		c.close()
		return true
	}
	p.ready, p.resting = slices.DeleteFunc(p.ready, expired), slices.DeleteFunc(p.resting, expired)
	if len(p.ready)+len(p.resting) == 0 {
		p.sweeper = nil
		return
	}
	p.sweeper.Reset(time.Second)
}
