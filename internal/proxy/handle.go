package proxy

import (
	"bytes"
	"errors"
	"runtime/debug"

	"github.com/valyala/fasthttp"

	"github.com/turnout-gateway/turnout/internal/upstream"
)

const ownPrefix = "/_gateway/"

// handle takes a request up to its answer's head. The body is relayed after it
// returns, and whichever step comes last finishes the exchange.
func (p *Proxy) handle(ctx *fasthttp.RequestCtx) {
	c, t := clientOf(ctx.Conn()), p.current.Load()
	x := p.acquire(t, &ctx.Response.Header, &c.canceller)
	x.client = c
	defer p.survive(ctx)

	err := x.receive(ctx)
	switch {
	case err != nil:
		x.fail(ctx, err)
		ctx.SetConnectionClose() // its body may be unread
		c.linger = true
	case x.isPreflight():
		x.answerPreflight(ctx)
	case bytes.HasPrefix(x.in.Path, []byte(ownPrefix)):
		x.serveOwn(ctx)
	default:
		c.phase.Store(answering)
		if err = x.matchAndForward(); err != nil {
			x.fail(ctx, err)
		} else {
			x.respond(ctx)
		}
	}
	t.showToPage(ctx)
	if p.clients.draining.Load() {
		ctx.SetConnectionClose()
	}
}

func (x *exchange) matchAndForward() error {
	if x.Telemetry.Tracing() {
		x.span = x.Telemetry.StartSpan(x.in.Method, x.in.Header("Traceparent"), x.in.Header("Tracestate"), x.record.Time)
	}
	if i := x.table.matcher.Match(&x.in); i >= 0 {
		if err := x.assign(x.table.routes[i]); err != nil {
			return err
		}
	} else if x.target = x.table.unmatched; x.target == nil {
		return errNoSplit
	}
	return x.forward()
}

// respond passes on the head of the backend's answer, and arranges for its body.
func (x *exchange) respond(ctx *fasthttp.RequestCtx) {
	length := x.call.Length()
	if x.reader.Streaming() && length > 0 {
		length = -1 // only chunks are flushed one by one
	}
	x.cleanAnswerHeaders()
	x.label(&ctx.Response.Header)
	switch {
	case x.record.Status == fasthttp.StatusSwitchingProtocols:
		x.takeOver(ctx, x.tunnel)
	case length == 0:
		x.end(nil)
		x.finish()
	case length < 0 && !ctx.Request.Header.IsHTTP11():
		x.takeOver(ctx, x.relayUntilClose)
	default:
		ctx.Response.ImmediateHeaderFlush = x.call.Waiting()
		ctx.SetBodyStream(x, length)
	}
}

// fail answers a request that got no answer from a backend.
func (x *exchange) fail(ctx *fasthttp.RequestCtx, err error) {
	if errors.Is(err, upstream.ErrCancelled) {
		x.client.abort()
	} else {
		refusal := asRefusal(err)
		x.record.Status = refusal.Status
		x.refuse(ctx, refusal)
		x.label(&ctx.Response.Header)
	}
	x.finish()
}

func (x *exchange) serveOwn(ctx *fasthttp.RequestCtx) {
	switch {
	case string(x.in.Path) != ownPrefix+"feedback":
		x.refuse(ctx, errNoEndpoint)
	case !ctx.IsPost():
		x.refuse(ctx, errNotPost)
	default:
		status, answer := x.Feedback(x.decodedBody())
		answerJSON(ctx, status, answer)
	}
	x.release()
}

// survive keeps a bug on one request from ending the process. The exchange is
// in an unknown state, so it is not used again.
func (p *Proxy) survive(ctx *fasthttp.RequestCtx) {
	if cause := recover(); cause != nil {
		p.Log.Error("request failed on a bug in the gateway", "panic", cause, "stack", string(debug.Stack()))
		if ctx != nil {
			clientOf(ctx.Conn()).canceller.Cancel()
			p.refuse(ctx, errInternal)
			ctx.SetConnectionClose()
		}
	}
}
