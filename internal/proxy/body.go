package proxy

import (
	"bytes"
	"errors"
	"io"
	"math/bits"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// smallBody is the most that a request holds without counting against MaxHeld.
	smallBody   = 16 << 10
	leastBuffer = 512
	// A buffer grows by this factor as a body really arrives, so that a client
	// cannot tie up memory by announcing a length.
	growth = 16
	// After headTimeout, a body must have come at this many bytes a second.
	minUploadRate = 16 << 10
)

// bodyBuffers lends buffers in powers of two, and large ones up to a total.
type bodyBuffers struct {
	lent  atomic.Int64
	pools [64]sync.Pool
}

// get returns nil when the buffer would exceed the limit. A lone request is
// never refused: the limit on one body is what bounds it.
func (b *bodyBuffers) get(size int, limit, own int64) *[]byte {
	class := bits.Len(uint(max(size, leastBuffer) - 1))
	if size > smallBody {
		if lent := b.lent.Add(1 << class); lent > limit && lent > own+1<<class {
			b.lent.Add(-1 << class)
			return nil
		}
	}
	if buffer, ok := b.pools[class].Get().(*[]byte); ok {
		return buffer
	}
	return new(make([]byte, 0, 1<<class))
}

func (b *bodyBuffers) put(buffer *[]byte) {
	if cap(*buffer) > smallBody {
		b.lent.Add(-int64(cap(*buffer)))
	}
	b.pools[bits.Len(uint(cap(*buffer)-1))].Put(buffer)
}

// hold returns an empty buffer of at least size bytes, kept until letGo.
func (x *exchange) hold(size int) ([]byte, error) {
	buffer := x.bodies.get(size, x.table.MaxHeld, x.heldLarge())
	if buffer == nil {
		return nil, errHeld
	}
	x.held = append(x.held, buffer)
	return *buffer, nil
}

func (x *exchange) holdCopy(body []byte) ([]byte, error) {
	room, err := x.hold(len(body))
	if err != nil {
		return nil, err
	}
	return append(room, body...), nil
}

// heldLarge is what the exchange counts for against MaxHeld.
func (x *exchange) heldLarge() (size int64) {
	for _, buffer := range x.held {
		if cap(*buffer) > smallBody {
			size += int64(cap(*buffer))
		}
	}
	return size
}

func (x *exchange) letGo() {
	x.returnShare()
	for _, buffer := range x.held {
		x.bodies.put(buffer)
	}
	clear(x.held)
	x.held = x.held[:0]
}

// forgetRequest gives the request's body back early, because a stream may go on
// for minutes. What the record still needs of it is copied out.
func (x *exchange) forgetRequest() {
	if x.judged || x.pair != nil || (x.route != nil && x.route.Spec.RecordBodies) || !x.call.ForgetBody() {
		return
	}
	x.record.Entity, x.rewritten.Model = bytes.Clone(x.record.Entity), bytes.Clone(x.rewritten.Model)
	x.body, x.text, x.rewritten.Body, x.ask.Entity = nil, nil, nil, nil
	x.in.ForgetBody()
	x.letGo()
}

func (x *exchange) readBody(ctx *fasthttp.RequestCtx) (err error) {
	length, source := ctx.Request.Header.ContentLength(), ctx.RequestBodyStream()
	if int64(length) > x.table.MaxBody {
		return bodyTooLarge(x.table.MaxBody)
	}
	first := min(length, smallBody*growth)
	if length < 0 {
		first = smallBody
	}
	if x.body, err = x.hold(first); err != nil || source == nil {
		return err
	}
	if x.body, err = x.readAll(source, x.body, length); length < 0 || length > smallBody {
		x.record.Time = time.Now() // a slow upload is no variant's latency
	}
	return err
}

// readAll fills a buffer, and larger ones as needed, from a source of this
// length, which is negative if unknown.
func (x *exchange) readAll(source io.Reader, buffer []byte, length int) ([]byte, error) {
	for len(buffer) != length {
		if len(buffer) == cap(buffer) {
			var err error
			if buffer, err = x.grow(buffer, length); err != nil {
				return nil, err
			}
		}
		n, err := source.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		switch {
		case int64(len(buffer)) > x.table.MaxBody:
			return nil, bodyTooLarge(x.table.MaxBody)
		case len(buffer) == length, length < 0 && errors.Is(err, io.EOF):
			return buffer, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, errTooSlow
		case err != nil:
			return nil, errBrokenBody
		case x.client != nil:
			x.client.beats.Store(uint32(len(buffer) / minUploadRate))
			allowed := headTimeout + time.Duration(len(buffer)/minUploadRate)*time.Second
			_ = x.client.SetReadDeadline(x.record.Time.Add(allowed)) // the read reports a closed socket
		}
	}
	return buffer, nil
}

// grow moves a full buffer, which is the last one held, into a larger one.
func (x *exchange) grow(full []byte, length int) ([]byte, error) {
	size := min(len(full)*growth, length)
	if length < 0 {
		size = len(full) * 2
	}
	larger, err := x.hold(size)
	if err != nil {
		return nil, err
	}
	larger = append(larger, full...)
	old := len(x.held) - 2
	x.bodies.put(x.held[old])
	x.held = slices.Delete(x.held, old, old+1)
	return larger, nil
}
