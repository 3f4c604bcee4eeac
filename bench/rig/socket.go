//go:build linux

package main

import (
	"bytes"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller is an epoll instance. Its system calls are raw, so that Go's scheduler stays out of them.
type poller struct {
	fd     int
	events [512]unix.EpollEvent
	buffer [256 << 10]byte
}

func newPoller() *poller { return &poller{fd: must(unix.EpollCreate1(0))} }

func (p *poller) watch(op, fd int, events uint32) {
	check(unix.EpollCtl(p.fd, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}))
}

// wait returns the descriptors that are ready within the timeout, which is endless when negative.
func (p *poller) wait(milliseconds int) []unix.EpollEvent {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), uintptr(milliseconds), 0, 0)
	if errno != 0 {
		return nil
	}
	return p.events[:n]
}

// read returns what has arrived, valid until the next read, and whether the connection is still open.
func (p *poller) read(fd int) (data []byte, open bool) {
	n, errno := transfer(unix.SYS_RECVFROM, fd, p.buffer[:], 0)
	return p.buffer[:n], n > 0 || errno == unix.EAGAIN
}

// write returns the part of data that did not fit. A broken connection shows at the next read.
func write(fd int, data []byte) (rest []byte) {
	n, errno := transfer(unix.SYS_SENDTO, fd, data, unix.MSG_NOSIGNAL)
	if errno != 0 && errno != unix.EAGAIN {
		return nil
	}
	return data[n:]
}

func transfer(call uintptr, fd int, data []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), flags|unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func newSocket(address string) (int, unix.Sockaddr) {
	at := must(netip.ParseAddrPort(address))
	fd := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	check(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
	return fd, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
}

// message finds the end of an HTTP message as its bytes arrive.
type message struct {
	head    []byte
	inBody  bool
	chunked bool
	left    int
	// tail is the last bytes of a chunked body, which ends in endOfChunks.
	tail []byte
}

const endOfChunks = "\r\n0\r\n\r\n"

// feed reports whether data completes the message. Its head stays until the next feed.
func (m *message) feed(data []byte) bool {
	if !m.inBody {
		if bytes.HasSuffix(m.head, []byte("\r\n\r\n")) {
			m.head = m.head[:0]
		}
		if len(m.head) > 0 {
			data = append(m.head, data...)
		}
		end := bytes.Index(data, []byte("\r\n\r\n"))
		if end < 0 {
			m.head = append(m.head[:0], data...)
			return false
		}
		m.head, data = append(m.head[:0], data[:end+4]...), data[end+4:]
		m.readHead()
	}
	m.left -= len(data)
	m.inBody = m.left > 0
	if m.chunked {
		m.tail = append(m.tail, data[max(0, len(data)-len(endOfChunks)):]...)
		m.tail = append(m.tail[:0], m.tail[max(0, len(m.tail)-len(endOfChunks)):]...)
		m.inBody = string(m.tail) != endOfChunks
	}
	return !m.inBody
}

func (m *message) readHead() {
	m.left, m.chunked, m.tail = 0, false, m.tail[:0]
	for line := range bytes.Lines(m.head) {
		if value, ok := headerValue(line, "content-length:"); ok {
			m.left, _ = strconv.Atoi(string(value))
			return
		}
		if _, m.chunked = headerValue(line, "transfer-encoding:"); m.chunked {
			return
		}
	}
}

func headerValue(line []byte, name string) ([]byte, bool) {
	if len(line) < len(name) || line[len(name)-1] != ':' || !bytes.EqualFold(line[:len(name)], []byte(name)) {
		return nil, false
	}
	return bytes.TrimSpace(line[len(name):]), true
}
