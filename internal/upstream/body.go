package upstream

import (
	"errors"
	"io"
	"net/http/httputil"
	"os"
	"sync"

	"github.com/valyala/fasthttp"
)

// A piece buffer is held only between a read and the next, so that thousands
// of waiting streams share a few.
type piece [128 << 10]byte

var pieces = sync.Pool{New: func() any { return new(piece) }}

// body reads an answer by whichever framing it has.
type body struct {
	conn      *conn
	left      int       // bytes to come; negative if unknown
	chunks    io.Reader // set for a chunked answer
	piecemeal bool      // the first piece of it was not the last
	keepAlive bool
	piece     *piece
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
		pieces.Put(b.piece)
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
	if r.Buffered() == 0 && b.left > usualBuffer {
		b.piece = pieces.Get().(*piece)
		n, err := r.Read(b.piece[:min(b.left, len(b.piece))])
		b.left -= n
		if n > 0 {
			err = nil // it comes again if it matters
		}
		return b.piece[:n], err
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

func (b *body) nextChunks(h *fasthttp.ResponseHeader) ([]byte, error) {
	if b.piecemeal {
		b.conn.narrow()
	}
	b.piecemeal = true
	if _, err := b.conn.reader.Peek(1); err != nil {
		return nil, err
	}
	b.piece = pieces.Get().(*piece)
	n, err := b.chunks.Read(b.piece[:])
	if errors.Is(err, io.EOF) {
		if err = b.conn.readFields(h.ReadTrailer); err == nil {
			b.left = 0
		}
	}
	return b.piece[:n], err
}
