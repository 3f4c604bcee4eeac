// Package judge has an LLM grade answers, and compares variants on scenarios.
package judge

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

const (
	attempts     = 4
	firstBackoff = 200 * time.Millisecond
	longestWait  = 2 * time.Minute // a backend that asks for more is given up on
)

// ErrBudget stops a call that the day's budget cannot pay for.
var ErrBudget = errors.New("budgets.daily_usd cannot pay for another call")

// Spending is what a number of calls cost.
type Spending struct {
	USD      float64
	Calls    int
	Unpriced int // calls that USD lacks, as their usage or price is unknown
}

// Plus adds two amounts.
func (s Spending) Plus(o Spending) Spending {
	return Spending{s.USD + o.USD, s.Calls + o.Calls, s.Unpriced + o.Unpriced}
}

// Known returns the amount, or nil if no call's cost is known.
func (s Spending) Known() *float64 {
	if s.Calls > 0 && s.Unpriced == s.Calls {
		return nil
	}
	return rounded(s.USD)
}

// caller calls one backend within a budget, with retries.
type caller struct {
	backend *upstream.Backend
	purse   Purse

	mu    sync.Mutex
	spent Spending
}

// call is one request to make.
type call struct {
	path  string
	api   protocol.API
	model []byte
	body  []byte
}

// statusError is an answer with a status from 300 up. It leaves out the
// backend's own words, which may quote a key or a prompt.
type statusError struct {
	status     int
	code       string
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the backend answered %d %s", e.status, http.StatusText(e.status))
	if e.code != "" {
		text += " (" + e.code + ")"
	}
	return text
}

var plainCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

func newStatusError(reply upstream.Reply) *statusError {
	e := &statusError{status: reply.Status, retryAfter: reply.RetryAfter}
	var d protocol.Document
	d.Reset(reply.Body)
	for _, path := range []string{"error.type", "error.code"} {
		if code := protocol.Text(d.Get(protocol.ParsePath(path))); plainCode.Match(code) {
			e.code = string(code)
		}
	}
	return e
}

// do makes the call, again if it fails in a way that may pass.
func (c *caller) do(ctx context.Context, request call) (protocol.Result, error) {
	for attempt := 1; ; attempt++ {
		result, err := c.once(ctx, request)
		wait, again := retryDelay(err, attempt)
		if !again {
			return result, err
		}
		if err := sleep(ctx, wait); err != nil {
			return result, err
		}
	}
}

func retryDelay(err error, attempt int) (wait time.Duration, again bool) {
	backoff := firstBackoff << (attempt - 1)
	backoff += rand.N(backoff / 2)
	if e, ok := errors.AsType[*statusError](err); ok {
		passing := e.status >= 500 || e.status == http.StatusTooManyRequests || e.status == http.StatusRequestTimeout
		return max(e.retryAfter, backoff), passing && attempt < attempts && e.retryAfter <= longestWait
	}
	e, ok := errors.AsType[*upstream.Error](err)
	return backoff, ok && attempt < attempts && (!e.Sent || e.Failure == split.NoConnection || e.Failure == split.CutShort)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (c *caller) once(ctx context.Context, request call) (protocol.Result, error) {
	price, priced := c.backend.Price(request.model)
	reserved, _ := protocol.Ceiling(request.body, request.api, &price) // an estimate will do
	if err := c.purse.ReserveWait(ctx, reserved); err != nil {
		return protocol.Result{}, fmt.Errorf("%w: %w", ErrBudget, err)
	}
	result, err := c.send(ctx, request)

	spent, paid := Spending{Calls: 1, Unpriced: 1}, reserved
	if e, ok := errors.AsType[*upstream.Error](err); ok && !e.Sent {
		spent, paid = Spending{}, 0
	} else if _, refused := errors.AsType[*statusError](err); refused {
		spent, paid = Spending{}, 0
	} else if priced && result.Usage.Known {
		paid = price.Cost(result.Usage)
		spent = Spending{USD: paid, Calls: 1}
	}
	c.purse.Settle(reserved, paid)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spent = c.spent.Plus(spent)
	return result, err
}

func (c *caller) send(ctx context.Context, request call) (protocol.Result, error) {
	reply, err := c.backend.Post(ctx, request.path, request.body)
	if err != nil {
		return protocol.Result{}, err
	}
	if reply.Status >= http.StatusMultipleChoices {
		return protocol.Result{}, newStatusError(reply)
	}
	var reader protocol.Reader
	reader.Reset(protocol.Reading{
		API: request.api, Strict: c.backend.Spec.Protocol.IsLLM(), ContentType: []byte(reply.ContentType), Keep: true,
	})
	reader.Feed(reply.Body, true)
	result := reader.Result()
	if result.Failure != 0 {
		return result, fmt.Errorf("the backend's answer failed (%s)", result.Failure)
	}
	return result, nil
}

func (c *caller) spending() Spending {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spent
}
