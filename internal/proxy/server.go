package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// maxHead bounds a request's first line and headers together.
	maxHead = 40 << 10
	// writeBuffer takes most answers whole.
	writeBuffer = 4 << 10
	// headTimeout bounds a TLS handshake, and a head with the start of its body.
	headTimeout = 30 * time.Second
	// keepAlive outlasts the idle limits of common clients and load balancers,
	// so that it is they who close.
	keepAlive = 11 * time.Minute
	// writeStall is how long a client may read nothing of its answer.
	writeStall = time.Minute
)

func init() {
	// Otherwise one large feedback answer stays allocated with its connection.
	fasthttp.SetBodySizePoolLimit(smallBody, smallBody)
}

// Serve answers the listener's connections, over TLS if secure is set, until Shutdown.
func (p *Proxy) Serve(l net.Listener, secure *tls.Config) error {
	local, _ := l.Addr().(*net.TCPAddr)
	accepting := &listener{Listener: l, clients: &p.clients, secure: secure, loopback: local != nil && local.IP.IsLoopback()}
	if !p.clients.open(l) {
		return l.Close()
	}
	server := &fasthttp.Server{
		Handler:       p.handle,
		ErrorHandler:  p.refuseUnparsed,
		ExpectHandler: p.expect,
		ConnState:     trackState,
		Logger:        serverLog{p},

		Concurrency:     math.MaxInt32, // the listener sheds, in the gateway's own words
		ReadBufferSize:  maxHead,
		WriteBufferSize: writeBuffer,

		StreamRequestBody:            true, // so that keys and limits are checked before a body is held
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		NoDefaultDate:                true,
		SecureErrorLogMessage:        true,
	}
	return server.Serve(accepting)
}

// Shutdown stops accepting and waits for requests in flight. When ctx ends
// first, it breaks them off and says so.
func (p *Proxy) Shutdown(ctx context.Context) error {
	left := p.clients.drain(ctx)
	p.shadows.stop(ctx)
	if left > 0 {
		return fmt.Errorf("%d connections were still busy: %w", left, ctx.Err())
	}
	return nil
}

// refuseUnparsed answers what could not be read as a request.
func (p *Proxy) refuseUnparsed(ctx *fasthttp.RequestCtx, err error) {
	var small *fasthttp.ErrSmallBuffer
	var timeout net.Error
	why := errMalformed
	switch {
	case errors.As(err, &small):
		why = errHeadTooLarge
	case errors.As(err, &timeout) && timeout.Timeout():
		why = errTooSlow
	}
	clientOf(ctx.Conn()).linger = why != errTooSlow
	p.refuse(ctx, why)
}

// expect holds back "100 Continue" from a body that would be refused unread.
func (p *Proxy) expect(ctx *fasthttp.RequestCtx) int {
	if limit := p.current.Load().MaxBody; int64(ctx.Request.Header.ContentLength()) > limit {
		clientOf(ctx.Conn()).linger = true
		p.refuse(ctx, bodyTooLarge(limit))
		return fasthttp.StatusRequestEntityTooLarge
	}
	return fasthttp.StatusContinue
}

// serverLog keeps fasthttp's remarks on clients' connections out of a quiet log.
type serverLog struct{ *Proxy }

func (l serverLog) Printf(format string, args ...any) { l.Log.Debug(fmt.Sprintf(format, args...)) }
