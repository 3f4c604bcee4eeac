package upstream

import (
	"errors"
	"io"
	"net/http/httputil"
	"os"

	"github.com/valyala/fasthttp"
)

// body reads an answer by whichever framing it has.
type body struct {
	conn      *conn
	left      int       // bytes to come; negative if unknown
	chunks    io.Reader // set for a chunked answer
	piecemeal bool      // the first piece of it was not the last
	keepAlive bool
	piece     *[]byte
}

func (b *body) start(c *conn, h *fasthttp.ResponseHeader, toHead bool) {
	status := h.StatusCode()
	*b = body{conn: c, left: h.ContentLength(), keepAlive: !h.ConnectionClose() && status >= 200}
	c.answer = wholeAnswer
	switch {
	case toHead || status < 200 || status == fasthttp.StatusNoContent || status == fasthttp.StatusNotModified:
		b.left = 0
	case b.left == -1:
		b.chunks, c.answer = httputil.NewChunkedReader(c.reader), streamedAnswer
	case b.left < 0:
		b.keepAlive = false
	}
}

func (b *body) reusable() bool {
	return b.keepAlive && b.left == 0 && b.conn.reader.Buffered() == 0
}

func (b *body) releasePiece() {
	if b.piece != nil {
		putPiece(b.piece)
		b.piece = nil
	}
}

func (b *body) release() {
	b.releasePiece()
	*b = body{}
}

// Length returns how many bytes of the body are to come, or -1 if that is unknown.
func (c *Call) Length() int { return max(c.body.left, -1) }

// Waiting reports whether the client would be kept waiting for the body's start:
// nothing of it has arrived, or only part of a stated length.
func (c *Call) Waiting() bool {
	arrived := c.conn.reader.Buffered()
	return arrived == 0 || (arrived < c.body.left && !c.conn.brimming)
}

// Next waits for the next piece of the body, which is valid until the next call
// of Next or Close. It may come with an [*Error] or [ErrCancelled].
func (c *Call) Next() (p []byte, last bool, err error) {
	b := &c.body
	b.releasePiece()
	switch {
	case b.left == 0:
	case b.chunks != nil:
		p, err = b.nextChunks(c.Header)
	default:
		p, err = b.nextPlain()
	}
	switch {
	case err == nil:
		return p, b.left == 0, nil
	case c.Canceller.Cancelled():
		return p, false, ErrCancelled
	case errors.Is(b.conn.readErr, os.ErrDeadlineExceeded):
		return p, false, errIdle
	}
	return p, false, errCut
}

func (b *body) nextPlain() ([]byte, error) {
	r := b.conn.reader
	if held := r.Buffered(); held == 0 && b.left > r.Size() || held > 0 && b.left > held && b.conn.brimming {
		return b.nextLarge()
	}
	if _, err := r.Peek(1); err != nil {
		if b.left < 0 && errors.Is(err, io.EOF) {
			b.left, err = 0, nil
		}
		return nil, err
	}
	n := r.Buffered()
	if b.left > 0 {
		n = min(n, b.left)
		b.left -= n
	}
	p, _ := r.Peek(n)
	_, err := r.Discard(n)
	return p, err
}

// nextLarge reads past the connection's buffer. What that holds goes in front,
// and does not wait for more.
func (b *body) nextLarge() ([]byte, error) {
	b.piece = getPiece(b.left)
	r, p := b.conn.reader, (*b.piece)[:min(b.left, len(*b.piece))]
	held, _ := r.Read(p[:r.Buffered()])
	b.conn.socket.Impatient = held > 0
	n, err := r.Read(p[held:])
	b.conn.socket.Impatient = false
	if n += held; n > 0 {
		err = nil // it comes again if it matters
	}
	b.left -= n
	return p[:n], err
}

func (b *body) nextChunks(h *fasthttp.ResponseHeader) ([]byte, error) {
	if b.piecemeal {
		b.conn.narrow()
	}
	b.piecemeal = true
	if _, err := b.conn.reader.Peek(1); err != nil {
		return nil, err
	}
	size := b.conn.reader.Buffered()
	if b.conn.brimming {
		size = largePiece
	}
	b.piece = getPiece(size)
	n, err := b.chunks.Read(*b.piece)
	if errors.Is(err, io.EOF) {
		if err = b.conn.readFields(h.ReadTrailer); err == nil {
			b.left = 0
		}
	}
	return (*b.piece)[:n], err
}
