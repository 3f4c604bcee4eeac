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
// any may close it or ask whether it is [Gone]. Read deadlines belong to the reading one.
type Conn struct {
	*net.TCPConn
	raw syscall.RawConn
	// fd is for Gone, whose answer no longer matters once the number is reused.
	fd int32

	// WriteStall fails a write that makes no progress for this long. Zero means never.
	WriteStall time.Duration
	// Impatient has a read that would wait fail with EAGAIN, which TLS survives.
	Impatient bool

	// A read must end by due. The runtime's timer is at armed, which may be
	// earlier: moving a timer on every request costs more than a rare early wake.
	due, armed time.Time
	in, out    transfer
	stalled    bool
	sent       int64
	announced  int64 // what sent is about to reach
	holding    bool  // the kernel may be waiting for more
	parcel     parcel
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
	c := &Conn{TCPConn: tcp, raw: raw, parcel: parcel{sent: make(chan struct{}, 1)}}
	c.in.step, c.out.step = c.receive, c.transmit
	return c, raw.Control(func(fd uintptr) { c.fd = int32(fd) })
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
	c.in.p = p
	err := c.raw.Read(c.in.step)
	for err != nil && errors.Is(err, os.ErrDeadlineExceeded) && !c.armed.Equal(c.due) {
		if err = c.arm(); err == nil {
			err = c.raw.Read(c.in.step)
		}
	}
	c.in.p = nil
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
	if errno == syscall.EAGAIN && !c.Impatient {
		return false
	}
	if errno != 0 {
		c.in.err = errno
	}
	return true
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
		n, errno := c.send(fd, c.out.p[c.out.n:])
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

func (c *Conn) send(fd uintptr, p []byte) (int, syscall.Errno) {
	if c.holding = c.sent+int64(c.out.n+len(p)) < c.announced; c.holding {
		return send(fd, p, sendMore)
	}
	return departures.send(&c.parcel, fd, p)
}

// Announce promises that n bytes are about to be written, so that the kernel
// can fill its packets across the writes that carry them. It replaces any earlier promise.
func (c *Conn) Announce(n int) { c.announced = c.sent + int64(n) }

// Push sends what the kernel holds back for announced bytes that never came.
func (c *Conn) Push() {
	if c.holding {
		c.holding = false
		_ = c.SetNoDelay(true) // which also flushes, and fails only once closed
	}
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

// Gone reports for each connection whether its peer has closed its side, even
// behind unread data. Asking after all at once saves a system call for each.
func Gone(conns []*Conn) []bool {
	fds := make([]int32, len(conns))
	for i, c := range conns {
		fds[i] = c.fd
	}
	return hungUp(fds)
}

// Unacknowledged returns how many written bytes the peer's kernel has not
// confirmed, or 0 where that cannot be told.
func (c *Conn) Unacknowledged() int64 {
	var n int
	_ = c.raw.Control(func(fd uintptr) { n = unacknowledged(fd) })
	return int64(n)
}
