// Package socket wraps a TCP connection with what a proxy needs and net.Conn
// lacks: deadlines that cost nothing to push back, and the kernel's view of
// whether the peer has left and what it received.
package socket

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// Conn is a TCP connection. One goroutine may read while another writes, and
// any may close it or call Gone. Read deadlines belong to the reading one.
type Conn struct {
	*net.TCPConn
	raw syscall.RawConn

	// WriteStall fails a write that makes no progress for this long. Zero means never.
	WriteStall time.Duration

	// A read must end by due. The runtime's timer is at armed, which may be
	// earlier: moving a timer on every request costs more than a rare early wake.
	due, armed time.Time
	in, out    transfer
	stalled    bool
	sent       int64

	// drained is set when the last read took all there was, and waited when this one found nothing.
	drained, waited bool
	turns           turns
}

// transfer is one direction's system call, kept here so that calls allocate nothing.
type transfer struct {
	step func(fd uintptr) (done bool)
	p    []byte
	n    int
	err  error
}

// Wrap takes over a TCP connection.
func Wrap(plain net.Conn) (*Conn, error) {
	tcp, ok := plain.(*net.TCPConn)
	if !ok {
		return nil, fmt.Errorf("%T is not a TCP connection", plain)
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	c := &Conn{TCPConn: tcp, raw: raw}
	c.in.step, c.out.step = c.receive, c.transmit
	return c, nil
}

// SetReadDeadline sets the deadline of later reads.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.due = t
	if t.IsZero() || (!c.armed.IsZero() && !t.Before(c.armed)) {
		return nil
	}
	return c.arm()
}

// SetDeadline sets the deadlines of later reads and writes.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *Conn) arm() error {
	c.armed = c.due
	return c.TCPConn.SetReadDeadline(c.due)
}

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	yielded := c.drained && c.turns.give()
	c.in.p, c.waited = p, false
	err := c.raw.Read(c.in.step)
	for err != nil && errors.Is(err, os.ErrDeadlineExceeded) && !c.armed.Equal(c.due) {
		if err = c.arm(); err == nil {
			err = c.raw.Read(c.in.step)
		}
	}
	if yielded {
		c.turns.learn(!c.waited)
	}
	c.in.p, c.drained = nil, c.in.n < len(p)
	switch {
	case err != nil:
		return 0, err
	case c.in.err != nil:
		return 0, c.in.err
	case c.in.n == 0:
		return 0, io.EOF
	}
	return c.in.n, nil
}

func (c *Conn) receive(fd uintptr) bool {
	n, errno := recv(fd, c.in.p, 0)
	c.in.n, c.in.err = n, nil
	if errno != 0 && errno != syscall.EAGAIN {
		c.in.err = errno
	}
	c.waited = c.waited || errno == syscall.EAGAIN
	return errno != syscall.EAGAIN
}

func (c *Conn) Write(p []byte) (int, error) {
	c.out.p, c.out.n, c.out.err = p, 0, nil
	err := c.raw.Write(c.out.step)
	if c.stalled {
		c.stalled = false
		_ = c.SetWriteDeadline(time.Time{}) // fails only once closed
	}
	c.out.p = nil
	c.sent += int64(c.out.n)
	if err == nil {
		err = c.out.err
	}
	return c.out.n, err
}

func (c *Conn) transmit(fd uintptr) bool {
	for c.out.n < len(c.out.p) {
		n, errno := send(fd, c.out.p[c.out.n:])
		switch {
		case errno == syscall.EAGAIN:
			if c.WriteStall > 0 {
				c.stalled = true
				_ = c.SetWriteDeadline(time.Now().Add(c.WriteStall)) // fails only once closed
			}
			return false
		case errno != 0:
			c.out.err = errno
			return true
		}
		c.out.n += n
	}
	return true
}

// Sent returns how many bytes have been written so far.
func (c *Conn) Sent() int64 { return c.sent }

// Quiet reports whether the connection is open and has nothing to read.
func (c *Conn) Quiet() bool {
	var errno syscall.Errno
	err := c.raw.Control(func(fd uintptr) {
		var one [1]byte
		_, errno = recv(fd, one[:], syscall.MSG_PEEK)
	})
	return err == nil && errno == syscall.EAGAIN
}

// Gone reports whether the peer has closed its side, even behind unread data.
func (c *Conn) Gone() bool {
	gone := true
	_ = c.raw.Control(func(fd uintptr) { gone = peerClosed(fd) })
	return gone
}

// Unacknowledged returns how many written bytes the peer's kernel has not
// confirmed, or 0 where that cannot be told.
func (c *Conn) Unacknowledged() int64 {
	var n int
	_ = c.raw.Control(func(fd uintptr) { n = unacknowledged(fd) })
	return int64(n)
}
