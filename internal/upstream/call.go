package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// maxJoinedBody is the largest body that is copied behind the head and sent
	// in one write. A larger one is sent while the answer is awaited, because a
	// backend may answer, or echo, before it has read it all.
	maxJoinedBody = 32 << 10
	// maxInterim bounds the 1xx answers before the real one.
	maxInterim = 16
)

// Call is one request and its answer. Fill the exported fields, pass it to
// [Backend.Send], read the body with Next, and Close it. It can then be used again.
type Call struct {
	// Head comes from [Backend.AppendHead]. Send appends to it.
	Head []byte
	// Body must stay untouched until Close or ForgetBody. When nil, no length is sent.
	Body []byte
	// Header receives the answer's status and headers.
	Header    *fasthttp.ResponseHeader
	Canceller *Canceller

	backend *Backend
	conn    *conn
	sending chan error // the write of a large body
	body    body
}

// Send makes the call and reads the answer's head. It returns an [*Error] or
// [ErrCancelled], and then the call is already closed.
func (b *Backend) Send(c *Call, now time.Time) error {
	c.backend = b
	if b.pool.calls.Add(1) > b.maxCalls {
		c.Close(now)
		return errOverloaded
	}
	if c.Body != nil {
		c.Head = append(strconv.AppendInt(append(c.Head, "Content-Length: "...), int64(len(c.Body)), 10), "\r\n"...)
	}
	c.Head = append(c.Head, "\r\n"...)
	err := c.deliver(now)
	if err != nil {
		c.Close(now)
		if c.Canceller.Cancelled() {
			return ErrCancelled
		}
	}
	return err
}

// deliver tries an idle connection, and a new one if there is none or the
// request provably never reached the backend.
func (c *Call) deliver(now time.Time) error {
	pool := c.backend.pool
	if c.conn = pool.take(now); c.conn != nil {
		used, before := c.conn, c.conn.socket.Sent()
		err := c.roundTrip(now)
		if err == nil || used.received || !errors.Is(err, errNoAnswer) || c.Canceller.Cancelled() {
			return err
		}
		if now.Sub(used.idleSince) < shortRest {
			pool.learn(used, false)
		}
		// An orderly close acknowledges all that had arrived before it. A reset
		// proves nothing: the backend may have crashed on this very request.
		unconfirmed := used.socket.Unacknowledged()
		c.drop()
		sent := used.socket.Sent() - before
		if sent > 0 && (!errors.Is(used.readErr, io.EOF) || unconfirmed < sent) {
			return err
		}
	}
	if err := c.dial(); err != nil {
		return err
	}
	return c.roundTrip(time.Now())
}

func (c *Call) dial() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.backend.connect)
	defer cancel()
	if !c.Canceller.watch(cancel, nil) {
		return ErrCancelled
	}
	if c.conn, err = c.backend.pool.dialer.dial(ctx); err != nil {
		return unreachable(err)
	}
	return nil
}

func (c *Call) roundTrip(now time.Time) error {
	conn := c.conn
	if !c.Canceller.watch(nil, conn) {
		return ErrCancelled
	}
	conn.patience, conn.readErr, conn.received = 0, nil, false
	conn.socket.WriteStall = c.backend.firstByte
	_ = conn.socket.SetReadDeadline(now.Add(c.backend.firstByte)) // the read reports a closed socket
	c.write()
	if err := c.readHead(); err != nil {
		switch {
		case errors.Is(conn.readErr, os.ErrDeadlineExceeded):
			return errLate
		case conn.readErr != nil:
			return errNoAnswer
		}
		return ErrNotHTTP
	}
	conn.patience = c.backend.idle
	c.body.start(conn, c.Header, bytes.HasPrefix(c.Head, []byte("HEAD ")))
	return nil
}

// write reports no failure, because the read will, and may still find an early answer.
func (c *Call) write() {
	stream, size := c.conn.stream, len(c.Head)+len(c.Body)
	c.conn.socket.Announce(size)
	if len(c.Body) <= maxJoinedBody {
		joined := getPiece(size)
		_, _ = stream.Write(append(append((*joined)[:0], c.Head...), c.Body...))
		putPiece(joined)
	} else if _, err := stream.Write(c.Head); err == nil {
		done, body := make(chan error, 1), c.Body
		c.sending = done
		go func() {
			_, err := stream.Write(body)
			done <- err
		}()
	}
}

// ForgetBody reports whether the request's body has been sent, and if so lets go of it.
func (c *Call) ForgetBody() bool {
	if c.sending != nil && len(c.sending) == 0 {
		return false
	}
	c.Body = nil
	return true
}

func (c *Call) readHead() error {
	c.conn.widen()
	for range maxInterim {
		err := c.conn.readFields(c.Header.Read)
		if status := c.Header.StatusCode(); err != nil || status >= 200 || status == fasthttp.StatusSwitchingProtocols {
			return err
		}
	}
	return ErrNotHTTP
}

// Close ends the call, and keeps the connection if the answer was read whole.
func (c *Call) Close(now time.Time) {
	if c.backend == nil {
		return
	}
	live := c.Canceller.watch(nil, nil)
	if conn := c.conn; conn != nil && live && c.body.reusable() && c.sentWhole() {
		c.backend.pool.put(conn, now)
		c.conn = nil
	}
	c.drop()
	c.body.release()
	c.backend.pool.calls.Add(-1)
	c.backend = nil
}

func (c *Call) sentWhole() bool {
	if c.sending == nil {
		return true
	}
	// The writer may be done and yet to say so.
	patience := time.NewTimer(time.Millisecond)
	defer patience.Stop()
	select {
	case err := <-c.sending:
		c.sending = nil
		return err == nil
	case <-patience.C:
		return false
	}
}

// drop closes the connection and waits until the body is no longer in use.
func (c *Call) drop() {
	if c.conn != nil {
		c.conn.close()
		c.conn = nil
	}
	if c.sending != nil {
		<-c.sending
		c.sending = nil
	}
}

// Tunnel returns both directions of a call that was answered with 101. Reads
// have no time limit, and the Canceller ends them.
func (c *Call) Tunnel() (io.Reader, io.Writer) {
	c.conn.patience = 0
	_ = c.conn.socket.SetReadDeadline(time.Time{}) // the read reports a closed socket
	return c.conn.reader, c.conn.stream
}
