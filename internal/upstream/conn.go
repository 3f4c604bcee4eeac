package upstream

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/socket"
)

// The sizes of a connection's read buffer.
const (
	// usualBuffer takes most answers in one read.
	usualBuffer = 4 << 10
	// streamBuffer takes an event, and is all that a waiting stream holds.
	streamBuffer = 1 << 10
	// maxHead bounds an answer's headers, and its trailers.
	maxHead = 64 << 10
)

var usualReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, usualBuffer) }}

type conn struct {
	socket *socket.Conn
	stream net.Conn // socket, or TLS over it
	reader *bufio.Reader

	// patience renews the read deadline at each read, while a body is awaited.
	patience time.Duration
	readErr  error // the parsers blur what went wrong
	received bool  // in this call
	brimming bool  // the last read filled its buffer, so more has probably come

	idleSince time.Time
	rested    time.Time // when it may be used again; zero if at once
	answer    answerKind
}

type answerKind int

const (
	wholeAnswer answerKind = iota
	streamedAnswer
)

func (c *conn) Read(p []byte) (int, error) {
	if c.patience > 0 {
		_ = c.socket.SetReadDeadline(time.Now().Add(c.patience)) // the read reports a closed socket
	}
	n, err := c.stream.Read(p)
	c.received = c.received || n > 0
	c.readErr, c.brimming = err, n == len(p)
	return n, err
}

func (c *conn) close() { _ = c.socket.Close() }

// widen gives the connection a buffer of the usual size, in place of a stream's.
func (c *conn) widen() {
	if c.reader == nil || c.reader.Size() < usualBuffer {
		c.reader = usualReaders.Get().(*bufio.Reader)
		c.reader.Reset(c)
	}
}

// narrow trades an empty buffer for a stream's, in place, because the chunk parser holds the reader.
func (c *conn) narrow() {
	if c.reader.Size() == usualBuffer && c.reader.Buffered() == 0 {
		spare := bufio.NewReaderSize(c, streamBuffer)
		*c.reader, *spare = *spare, *c.reader
		spare.Reset(nil)
		usualReaders.Put(spare)
	}
}

// readFields runs a parser that needs all its lines in the buffer at once.
// Every connection would pay for a buffer that fits the rare large ones.
func (c *conn) readFields(parse func(*bufio.Reader) error) error {
	err := parse(c.reader)
	if size := c.reader.Size(); err != nil && c.readErr == nil && size < maxHead && c.reader.Buffered() == size {
		seen, _ := c.reader.Peek(size)
		c.reader = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(seen), c), maxHead)
		err = parse(c.reader)
	}
	return err
}
