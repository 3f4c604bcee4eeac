package proxy

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/valyala/fasthttp"

	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// maxShadows bounds the copies in flight to one backend, and with them what a slow one can tie up.
const maxShadows = 256

// shadowing is the set of copies in flight.
type shadowing struct {
	mu        sync.Mutex
	inFlight  map[*upstream.Canceller]string // to which backend
	toBackend map[string]int
	stopped   bool

	overCap, unpaid atomic.Int64
}

// SkippedShadows returns how many copies were not sent since the start: for want
// of room, and for want of a price or of budget.
func (p *Proxy) SkippedShadows() (overCap, unpaid int64) {
	return p.shadows.overCap.Load(), p.shadows.unpaid.Load()
}

// enter returns nil when there is no room for another copy. Together they
// keep to the descriptors that clients and their calls leave over.
func (s *shadowing) enter(backend string, clientLimit int) *upstream.Canceller {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || s.toBackend[backend] >= maxShadows || len(s.inFlight) >= max(maxShadows, clientLimit/4) {
		return nil
	}
	if s.inFlight == nil {
		s.inFlight, s.toBackend = map[*upstream.Canceller]string{}, map[string]int{}
	}
	canceller := new(upstream.Canceller)
	s.inFlight[canceller] = backend
	s.toBackend[backend]++
	return canceller
}

func (s *shadowing) leave(canceller *upstream.Canceller) {
	s.mu.Lock()
	s.toBackend[s.inFlight[canceller]]--
	delete(s.inFlight, canceller)
	s.mu.Unlock()
}

// stop cancels the copies, which nobody waits for, and lets them be recorded.
func (s *shadowing) stop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUp)
	defer cancel()
	waitUntil(ctx, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stopped = true
		for canceller := range s.inFlight {
			canceller.Cancel()
		}
		return len(s.inFlight) == 0
	})
}

// pair carries the live answer to its shadows. They read it once done is closed.
type pair struct {
	done chan struct{}
	// answer is set if the live request succeeded and can be compared.
	answer []byte
	graded *Graded
}

// startShadows sends the copies that this request is drawn for.
func (x *exchange) startShadows() {
	for _, arm := range x.route.shadows {
		if rand.Float64() >= x.route.Arms[arm].Shadow || x.websocket || x.stateful() {
			continue
		}
		canceller := x.shadows.enter(x.route.Arms[arm].Backend, x.clients.limit)
		if canceller == nil {
			x.shadows.overCap.Add(1)
			continue
		}
		if x.pair == nil {
			x.pair = &pair{done: make(chan struct{})}
		}
		shadow, err := x.copy(canceller)
		if err != nil {
			x.shadows.overCap.Add(1)
			shadow.release()
			x.shadows.leave(canceller)
			continue
		}
		choice := x.route.Certain(arm, split.ReasonShadow)
		choice.Entity, choice.ByEntity = bytes.Clone(x.record.Entity), x.record.ByEntity
		go shadow.runShadow(x.route, choice, canceller)
	}
}

// copy returns an exchange with its own copy of the request, which can outlive this one.
func (x *exchange) copy(canceller *upstream.Canceller) (*exchange, error) {
	header := new(fasthttp.ResponseHeader)
	header.SetNoDefaultContentType(true)
	twin := x.acquire(x.table, header, canceller)
	twin.pair, twin.judged = x.pair, x.judged
	twin.record.Time, twin.record.ShadowOf = x.record.Time, x.record.Serial
	twin.in.Method, twin.in.Host, twin.in.Path = bytes.Clone(x.in.Method), bytes.Clone(x.in.Host), bytes.Clone(x.in.Path)
	twin.rawPath, twin.rawQuery = bytes.Clone(x.rawPath), bytes.Clone(x.rawQuery)
	for _, h := range x.in.Headers {
		twin.in.Headers = append(twin.in.Headers, routing.Header{Name: bytes.Clone(h.Name), Value: bytes.Clone(h.Value)})
	}
	// Copies leave half of the room for bodies to live traffic.
	if len(x.body) > smallBody && x.bodies.lent.Load() > x.table.MaxHeld/2 {
		return twin, errHeld
	}
	var err error
	if x.body != nil {
		twin.body, err = twin.holdCopy(x.body)
	}
	return twin, err
}

func (x *exchange) runShadow(r *route, choice routing.Choice, canceller *upstream.Canceller) {
	defer x.shadows.leave(canceller)
	defer x.survive(nil)
	switch {
	case x.adopt(r, choice) != nil: // the shadow cannot take this request
	case !x.reserve(x.Shadows):
		x.shadows.unpaid.Add(1)
	default:
		x.begin()
		if x.forward() == nil {
			_, _ = x.WriteTo(io.Discard) // the record has the outcome
		}
	}
	x.finish()
}

// share passes the answer on to the judge and the shadows, or as a shadow's,
// waits for the live one and compares.
func (x *exchange) share() {
	graded := x.graded()
	if x.record.Reason != split.ReasonShadow {
		if graded != nil {
			x.sample(graded, nil)
		}
		if x.pair != nil {
			x.pair.answer, x.pair.graded = bytes.Clone(x.comparable()), graded
			close(x.pair.done)
		}
		return
	}
	<-x.pair.done
	if answer := x.comparable(); answer != nil && x.pair.answer != nil {
		if x.record.Agreement = split.Disagrees; split.SameAnswer(answer, x.pair.answer) {
			x.record.Agreement = split.Agrees
		}
	}
	if graded != nil && x.pair.graded != nil {
		x.sample(x.pair.graded, graded)
	}
}

// comparable returns what two models agree or disagree on. Free text has no such thing.
func (x *exchange) comparable() []byte {
	switch {
	case x.record.Outcome != split.Success:
		return nil
	case x.route.answer.place != "":
		return x.record.Answer
	case x.api.Generates():
		return nil
	}
	return x.result.Body
}
