package proxy

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// errUnfinished breaks the client's connection when a stream closes without its
// ending, which SDKs would otherwise take for a complete answer.
var errUnfinished = errors.New("the stream lacks its ending")

// WriteTo relays the answer's body piece by piece. After an error, the client's
// connection must be broken rather than ended.
func (x *exchange) WriteTo(w io.Writer) (written int64, err error) {
	flushed := x.call.Length() < 0 || x.reader.Streaming()
	for !x.ended {
		var piece []byte
		var last bool
		piece, last, err = x.call.Next()
		piece = x.reader.Feed(piece, last)
		// A write that reaches the socket finds a client that left, so the sweep need not look.
		if x.client != nil && flushed && len(piece) > 0 {
			x.client.beats.Add(1)
		}
		if x.record.FirstToken == 0 && x.reader.SawToken() {
			x.record.FirstToken = x.elapsed()
		}
		if len(piece) > 0 {
			n, refused := x.pass(w, piece, flushed, last)
			if written += int64(n); refused != nil && err == nil {
				err = upstream.ErrCancelled
			}
		}
		if last || err != nil {
			x.end(err)
		}
	}
	if err == nil && x.reader.Streaming() && x.result.Failure == split.CutShort {
		err = errUnfinished
	}
	return written, err
}

// pass writes a piece so that the client's packets are full, although fasthttp's
// buffer cuts it up. Unless each piece is flushed, a full buffer has a rest to wait for.
func (x *exchange) pass(w io.Writer, piece []byte, flushed, last bool) (int, error) {
	if x.client == nil {
		return w.Write(piece)
	}
	coming := len(piece)
	if !flushed {
		coming = max(coming, writeBuffer+1)
	}
	x.client.Announce(coming)
	n, err := w.Write(piece)
	if x.client.Announce(0); !last {
		x.client.Push() // the next piece may be long in coming
	}
	return n, err
}

// SupportsBodyWriteTo has fasthttp call WriteTo, which needs no buffer while it waits.
func (*exchange) SupportsBodyWriteTo() bool { return true }

// Read exists because fasthttp takes a body as a reader.
func (*exchange) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// CloseWithError is fasthttp's last word on a body, whether or not it was written.
func (x *exchange) CloseWithError(error) error {
	x.finish()
	return nil
}

// takeOver has serve write the whole answer to the client's connection, and then closes it.
func (x *exchange) takeOver(ctx *fasthttp.RequestCtx, serve func(net.Conn)) {
	x.client.hijacked = x
	ctx.HijackSetNoResponse(true)
	ctx.Hijack(serve)
}

// relayUntilClose answers an HTTP/1.0 client, which knows no chunks. That is
// how nginx calls its upstreams unless told otherwise.
func (x *exchange) relayUntilClose(conn net.Conn) {
	defer x.finish()
	header := x.call.Header
	header.Del("Transfer-Encoding")
	header.Del("Content-Length")
	header.Del("Trailer")
	header.SetConnectionClose()
	_, err := conn.Write(header.Header())
	if err == nil {
		_, err = x.WriteTo(conn)
	}
	if err != nil {
		_ = x.client.SetLinger(0) // only a reset tells this client that the answer was cut
		x.client.abort()
	}
}

// tunnel passes a WebSocket's bytes both ways until either side closes. Only
// its handshake is recorded.
func (x *exchange) tunnel(conn net.Conn) {
	defer x.release()
	defer x.call.Close(time.Now())
	x.record.Outcome, x.ended, x.free = split.Success, true, true
	if x.record.Latency = x.elapsed(); x.record.FellBack() {
		x.record.Outcome = split.Error
	}
	x.report()

	header := x.call.Header
	header.ResetConnectionClose()
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", "websocket")
	if _, err := conn.Write(header.Header()); err != nil {
		return
	}
	// The copy notices a close itself, after passing on what came before it.
	x.client.phase.Store(tunnelling)
	fromBackend, toBackend := x.call.Tunnel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(toBackend, conn)
		x.client.canceller.Cancel()
	}()
	_, _ = io.Copy(conn, fromBackend)
	x.client.abort()
	<-done
}
