package proxy

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/turnout-gateway/turnout/internal/socket"
)

const (
	sweepEvery = 200 * time.Millisecond
	// An idle connection is closed for a stop, or to make room, only after this
	// many silent sweeps: a client at work has sent its next request by then.
	idleSweeps = 3
	// A request that trickles in gives way after this many, when room is short.
	slowSweeps = 10

	maxClients = 50_000
	// cleanUp is how long requests that were broken off get to be recorded.
	cleanUp = 2 * time.Second
)

// clients is the set of open connections. One sweep over it notices clients
// that left, which costs less than a goroutine or a timer for each request.
type clients struct {
	draining atomic.Bool
	// swept is the time of the last sweep, which is near enough for deadlines.
	swept atomic.Pointer[time.Time]

	mu        sync.Mutex
	listeners []net.Listener
	all       map[*client]struct{}
	limit     int
	sweeper   *time.Timer
}

// open notes a listener, and reports false if the proxy has already stopped.
func (cs *clients) open(l net.Listener) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.all == nil {
		cs.all = map[*client]struct{}{}
	}
	cs.listeners = append(cs.listeners, l)
	return !cs.draining.Load()
}

// clientLimit leaves a descriptor for each client's backend call, and some over.
func clientLimit() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return maxClients
	}
	return int(min(maxClients, files.Cur/5*2))
}

// add reports whether there is room for the connection, if only to refuse it.
func (cs *clients) add(c *client) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.all) >= cs.limit+cs.limit/4 {
		return false
	}
	c.shed = len(cs.all) >= cs.limit
	cs.all[c] = struct{}{}
	if cs.sweeper == nil {
		cs.swept.Store(new(time.Now()))
		cs.sweeper = time.AfterFunc(sweepEvery, cs.sweep)
	}
	return true
}

func (cs *clients) remove(c *client) {
	cs.mu.Lock()
	delete(cs.all, c)
	cs.mu.Unlock()
}

func (cs *clients) sweep() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.swept.Store(new(time.Now()))
	crowded, draining := len(cs.all) > cs.limit/10*9, cs.draining.Load()
	var waiting []*client
	var sockets []*socket.Conn
	for c := range cs.all {
		if beats := c.beats.Load(); beats != c.seenBeats {
			c.seenBeats, c.silence = beats, 0
			continue
		}
		c.silence++
		switch phase := c.phase.Load(); {
		case phase == answering:
			waiting, sockets = append(waiting, c), append(sockets, c.Conn)
		case phase == idle && c.silence >= idleSweeps && (crowded || draining),
			phase == reading && c.silence >= slowSweeps && crowded:
			c.abort()
		}
	}
	for i, gone := range socket.Gone(sockets) {
		if gone {
			waiting[i].abort()
		}
	}
	if len(cs.all) == 0 {
		cs.sweeper = nil
		return
	}
	cs.sweeper.Reset(sweepEvery)
}

// drain waits for every connection to end, and returns how many it had to break off.
func (cs *clients) drain(ctx context.Context) int {
	cs.mu.Lock()
	cs.draining.Store(true)
	for _, l := range cs.listeners {
		_ = l.Close() // it may be closed already
	}
	cs.mu.Unlock()
	if waitUntil(ctx, cs.empty) {
		return 0
	}
	cs.mu.Lock()
	left := len(cs.all)
	for c := range cs.all {
		c.abort()
	}
	cs.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUp)
	defer cancel()
	waitUntil(ctx, cs.empty)
	return left
}

func (cs *clients) empty() bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.all) == 0
}

func waitUntil(ctx context.Context, done func() bool) bool {
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	return true
}
