package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/turnout-gateway/turnout/internal/socket"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// lingerFor is how long the rest of a refused request is read and dropped.
// Closing on unread data resets the connection, which can destroy the refusal.
const lingerFor = 2 * time.Second

// What a client's connection is doing.
const (
	idle int32 = iota
	reading
	answering
	tunnelling
)

// client is one connection to the traffic port.
type client struct {
	*socket.Conn
	from      *listener
	address   string
	canceller upstream.Canceller
	// shed marks a connection over the limit, which only gets a 503.
	shed   bool
	linger bool
	// hijacked is the exchange that waits to take the connection over.
	hijacked *exchange

	phase atomic.Int32
	// beats counts signs of life. The sweep keeps what it last saw, and how many
	// times in a row that had not changed.
	beats     atomic.Uint32
	seenBeats uint32
	silence   int
}

func clientOf(c net.Conn) *client {
	if secured, ok := c.(*tls.Conn); ok {
		c = secured.NetConn()
	}
	return c.(*client)
}

// trackState also sets the read deadlines, for which fasthttp would read the clock twice a request.
func trackState(conn net.Conn, state fasthttp.ConnState) {
	c := clientOf(conn)
	switch state {
	case fasthttp.StateNew:
		c.enter(idle, headTimeout)
	case fasthttp.StateActive:
		c.enter(reading, headTimeout)
	case fasthttp.StateIdle:
		c.Push() // an answer may have filled the write buffer exactly
		c.enter(idle, keepAlive)
	case fasthttp.StateClosed:
		if c.hijacked != nil { // the connection broke before it was handed over
			c.hijacked.finish()
		}
	}
}

func (c *client) enter(phase int32, patience time.Duration) {
	c.beats.Add(1)
	c.phase.Store(phase)
	_ = c.SetReadDeadline(c.from.clients.swept.Load().Add(patience)) // the read reports a closed socket
}

// Close is for the goroutine that serves the connection. Others call abort.
func (c *client) Close() error {
	if c.linger {
		c.linger = false
		_ = c.CloseWrite()
		_ = c.SetReadDeadline(time.Now().Add(lingerFor))
		_, _ = io.Copy(io.Discard, struct{ io.Reader }{c})
	}
	c.from.clients.remove(c)
	return c.Conn.Close()
}

func (c *client) abort() {
	c.canceller.Cancel()
	_ = c.Conn.Close()
}

type listener struct {
	net.Listener
	clients  *clients
	secure   *tls.Config
	loopback bool
}

// Accept outlasts a shortage of descriptors, which would end fasthttp's loop.
func (l *listener) Accept() (net.Conn, error) {
	for {
		plain, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		sock, err := socket.Wrap(plain)
		if err != nil {
			return nil, errors.Join(err, plain.Close())
		}
		sock.WriteStall = writeStall
		c := &client{Conn: sock, from: l}
		if remote, ok := plain.RemoteAddr().(*net.TCPAddr); ok {
			c.address = remote.IP.String()
		}
		switch {
		case !l.clients.add(c):
			c.abort()
		case l.secure != nil:
			return tls.Server(c, l.secure), nil
		default:
			return c, nil
		}
	}
}
