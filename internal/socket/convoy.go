package socket

import (
	"runtime"
	"sync"
	"syscall"
)

const (
	// maxCarried is the longest write that waits for others. A longer one
	// would leave the processor's cache meanwhile.
	maxCarried = 16 << 10
	// A convoy of fewer than worthwhile writes has up to maxPause later ones go alone.
	worthwhile = 4
	maxPause   = 127
	// maxTurns bounds how often the first write lets others run before it leaves.
	maxTurns = 3
)

// convoy makes the writes of a busy core back to back, once every goroutine
// that was ready has had its turn. The kernel's code and ours then stay in the
// cache by turns, and a peer is woken once for many messages.
type convoy struct {
	mu   sync.Mutex
	last *parcel // nil unless a convoy is gathering
	size int
	// skip is how many writes go alone, and pause what the next small convoy sets it to.
	skip, pause int
}

// departures is nil on many cores, which would queue for its lock and for its one sender.
var departures = func() *convoy {
	if runtime.GOMAXPROCS(0) > 2 {
		return nil
	}
	return new(convoy)
}()

// parcel is one connection's write. Its owner keeps the descriptor open while it waits.
type parcel struct {
	fd    uintptr
	data  []byte
	n     int
	errno syscall.Errno
	next  *parcel
	sent  chan struct{}
}

// send returns once the write has been tried, by this goroutine or by its convoy's first.
func (q *convoy) send(p *parcel, fd uintptr, data []byte) (int, syscall.Errno) {
	if q == nil || len(data) > maxCarried {
		return send(fd, data, 0)
	}
	q.mu.Lock()
	if q.skip > 0 {
		q.skip--
		q.mu.Unlock()
		return send(fd, data, 0)
	}
	p.fd, p.data = fd, data
	ahead := q.last
	if q.last, q.size = p, q.size+1; ahead != nil {
		ahead.next = p
	}
	q.mu.Unlock()
	if ahead == nil {
		q.lead(p)
	} else {
		<-p.sent
	}
	p.data, p.next = nil, nil
	return p.n, p.errno
}

func (q *convoy) lead(first *parcel) {
	q.mu.Lock()
	// The scheduler may come back here before all others have run, so wait while they keep joining.
	for turn, seen := 0, 0; turn < maxTurns && q.size > seen; turn++ {
		seen = q.size
		q.mu.Unlock()
		runtime.Gosched()
		q.mu.Lock()
	}
	if q.size < worthwhile {
		q.skip, q.pause = q.pause, min(2*q.pause+1, maxPause)
	} else {
		q.pause = 0
	}
	q.last, q.size = nil, 0
	q.mu.Unlock()
	for p := first; p != nil; p = p.next {
		p.n, p.errno = send(p.fd, p.data, 0)
	}
	for p := first.next; p != nil; {
		next := p.next // its owner may use it again at once
		p.sent <- struct{}{}
		p = next
	}
}
