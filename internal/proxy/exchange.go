package proxy

import (
	"github.com/valyala/fasthttp"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/sticky"
	"github.com/turnout-gateway/turnout/internal/telemetry"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// exchange is one request on its way through: a client's, an admin's or a
// shadow copy. Exchanges are pooled, so that a request allocates nothing.
type exchange struct {
	*Proxy
	progress

	in       routing.Request
	call     upstream.Call
	reader   protocol.Reader
	response protocol.Document
	ask      sticky.Ask
	id       []byte
	held     []*[]byte
	unwanted []byte // the answer's headers to remove
}

// progress is what starts from zero for each request.
type progress struct {
	table  *table
	client *client // nil for an admin's call or a shadow
	// rawPath and rawQuery are as sent, the query with its "?".
	rawPath, rawQuery []byte
	body              []byte // as sent; nil if the request has none
	text              []byte // the body decompressed, once that was needed
	undecoded         error  // why it could not be
	api               protocol.API
	websocket         bool

	route     *route // nil for the default backend
	target    *target
	rewritten protocol.Rewritten
	record    split.Prediction
	span      *telemetry.Span

	// sharer is the backend that the held bytes, shared of them, are charged to.
	sharer *upstream.Backend
	shared int64

	purse    split.Purse
	reserved float64
	// judged and pair are set when the judge or a shadow wants the answer.
	judged bool
	pair   *pair

	// begun is set once the request counts, and reading once an answer is being read.
	begun, reading bool
	// ended is set once the answer is complete or has failed.
	ended bool
	// free is set when the call cannot have cost anything.
	free   bool
	result protocol.Result
}

func newExchange(p *Proxy) *exchange {
	x := &exchange{Proxy: p}
	// Room for a usual request, which saves each new connection the garbage of growing.
	x.in.Headers, x.call.Head, x.id = make([]routing.Header, 0, 8), make([]byte, 0, 320), make([]byte, 0, 48)
	x.in.Body = x.decodedBody
	return x
}

// acquire returns an exchange whose answer's head will be read into header.
func (p *Proxy) acquire(t *table, header *fasthttp.ResponseHeader, canceller *upstream.Canceller) *exchange {
	x := p.exchanges.Get().(*exchange)
	x.table, x.call.Header, x.call.Canceller = t, header, canceller
	return x
}

func (x *exchange) release() {
	x.letGo()
	x.progress = progress{}
	x.in.Reset()
	x.call.Body, x.call.Header, x.call.Canceller = nil, nil, nil
	x.ask.Entity, x.id = nil, x.id[:0]
	x.exchanges.Put(x)
}

// counted reports whether the exchange becomes a prediction.
func (x *exchange) counted() bool { return x.route != nil && !x.route.Stopped }
