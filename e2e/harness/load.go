package harness

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/testenv"
)

// Traffic describes a load. Each client sends its next request a moment after its last answer.
type Traffic struct {
	// Gateways take the requests in turn.
	Gateways   []*Gateway
	Path, Body string
	// Entities is how many entities the requests cycle through. With 0, each has a new one.
	Entities int
	// Clients is 4 when 0.
	Clients int
	// After, if set, runs on the client's goroutine after each exchange: for feedback.
	After func(Exchange)
}

// Exchange is one request of a load, with its answer.
type Exchange struct {
	Response
	Gateway *Gateway
	Entity  string
	Start   time.Time
	Took    time.Duration
}

// History is a load's exchanges in the order in which they ended.
type History []Exchange

// Failures returns the exchanges that failed.
func (h History) Failures() History {
	return slices.DeleteFunc(slices.Clone(h), func(e Exchange) bool { return !e.Failed() })
}

// WantNoFailure fails the test if an exchange failed.
func (h History) WantNoFailure(t testing.TB) {
	t.Helper()
	if failures := h.Failures(); len(failures) > 0 {
		t.Errorf("%d of %d requests failed, the first with %v", len(failures), len(h), failures[0].Response)
	}
}

// Load is running traffic.
type Load struct {
	t       testing.TB
	cancel  context.CancelFunc
	clients sync.WaitGroup
	sent    atomic.Int64

	mu      sync.Mutex
	history History
}

// StartLoad sends traffic until Stop, or the end of the test.
func StartLoad(t testing.TB, traffic Traffic) *Load {
	ctx, cancel := context.WithCancel(t.Context())
	l := &Load{t: t, cancel: cancel}
	if traffic.Clients == 0 {
		traffic.Clients = 4
	}
	for range traffic.Clients {
		l.clients.Go(func() {
			for ctx.Err() == nil {
				l.send(traffic)
				time.Sleep(5 * time.Millisecond) // leaves the cores to tests beside this one
			}
		})
	}
	t.Cleanup(l.clients.Wait)
	return l
}

func (l *Load) send(traffic Traffic) {
	n := int(l.sent.Add(1) - 1)
	entity, turn := n, n
	if traffic.Entities > 0 {
		entity = n % traffic.Entities
		turn = entity + n/traffic.Entities // so that every entity meets every gateway
	}
	e := Exchange{Gateway: traffic.Gateways[turn%len(traffic.Gateways)], Entity: fmt.Sprint("user-", entity), Start: time.Now()}
	e.Response = e.Gateway.Send(traffic.Path, traffic.Body, "X-Entity-Id", e.Entity)
	e.Took = time.Since(e.Start)
	if traffic.After != nil {
		traffic.After(e)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = append(l.history, e)
}

// History returns the exchanges that have ended so far.
func (l *Load) History() History {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.history)
}

// WaitFor waits until n more exchanges have ended.
func (l *Load) WaitFor(n int) {
	l.t.Helper()
	goal := len(l.History()) + n
	testenv.Eventually(l.t, fmt.Sprint(n, " more requests end"), func() bool { return len(l.History()) >= goal })
}

// Stop lets the requests in flight end, and returns the whole history.
func (l *Load) Stop() History {
	l.cancel()
	l.clients.Wait()
	return l.History()
}
