//go:build linux

package main

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// eventMark is in each streamed token and nowhere else, so that the load can count events.
const eventMark = "^"

// backend gives every request the same answer: its parts in turn, each after the delay.
type backend struct {
	*poller
	parts [][]byte
	delay time.Duration
	// connections is indexed by descriptor. A listener's is nil.
	connections [1 << 16]*connection
	// waiting is in order of time, because there is only one delay.
	waiting []*connection
}

type connection struct {
	fd      int
	request message
	part    int
	due     time.Time
	unsent  []byte
}

func serveBackend(args []string) {
	flags := flag.NewFlagSet("backend", flag.ExitOnError)
	size := flags.Int("answer", 900, "bytes in an answer")
	delay := flags.Duration("delay", 0, "the wait before an answer or an event")
	events := flags.Int("events", 0, "stream this many events")
	check(flags.Parse(args))
	b := &backend{poller: newPoller(), parts: answer(*size), delay: *delay}
	if *events > 0 {
		b.parts = stream(*events)
	}
	for _, address := range flags.Args() {
		fd, at := newSocket(address)
		check(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
		check(unix.Bind(fd, at))
		check(unix.Listen(fd, 1<<16))
		check(unix.SetNonblock(fd, true))
		b.watch(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN)
	}
	for {
		for _, event := range b.wait(b.sendDue()) {
			b.handle(event)
		}
	}
}

const usage = `"usage":{"prompt_tokens":250,"completion_tokens":160,"total_tokens":410}`

func answer(size int) [][]byte {
	const before, after = `{"object":"chat.completion","choices":[{"message":{"role":"assistant","content":"`, `"},"finish_reason":"stop"}],` + usage + `}`
	const words = "It left our warehouse today and arrives on Friday. "
	body := before + strings.Repeat(words, size/len(words)+1)[:max(0, size-len(before)-len(after))] + after
	return [][]byte{fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)}
}

func stream(events int) [][]byte {
	const head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nX-Accel-Buffering: no\r\nTransfer-Encoding: chunked\r\n\r\n"
	const opening = `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1790000000,"model":"gpt-4.1",`
	chunk := func(text string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(text), text) }
	parts := make([][]byte, events)
	parts[0] = []byte(head)
	for i := range parts {
		parts[i] = append(parts[i], chunk(opening+`"choices":[{"index":0,"delta":{"content":"word`+eventMark+`"},"finish_reason":null}],"usage":null}`+"\n\n")...)
	}
	return append(parts, []byte(chunk(opening+`"choices":[],`+usage+"}\n\ndata: [DONE]\n\n")+chunk("")))
}

func (b *backend) handle(event unix.EpollEvent) {
	c := b.connections[event.Fd]
	if c == nil {
		b.accept(int(event.Fd))
		return
	}
	if event.Events&unix.EPOLLOUT != 0 {
		if c.unsent = write(c.fd, c.unsent); len(c.unsent) == 0 {
			b.watch(unix.EPOLL_CTL_MOD, c.fd, unix.EPOLLIN)
		}
		return
	}
	data, open := b.read(c.fd)
	if !open {
		check(unix.Close(c.fd))
		b.connections[c.fd] = nil
	} else if len(data) > 0 && c.request.feed(data) {
		c.part = 0
		b.schedule(c)
	}
}

func (b *backend) accept(listener int) {
	for {
		fd, _, err := unix.Accept(listener)
		if err != nil {
			return
		}
		b.connections[fd] = &connection{fd: fd}
		b.watch(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN)
	}
}

func (b *backend) schedule(c *connection) {
	if b.delay == 0 {
		b.send(c)
		return
	}
	c.due = time.Now().Add(b.delay)
	b.waiting = append(b.waiting, c)
}

func (b *backend) send(c *connection) {
	if part := b.parts[c.part]; len(c.unsent) > 0 {
		c.unsent = append(c.unsent, part...)
	} else if c.unsent = write(c.fd, slices.Clip(part)); len(c.unsent) > 0 {
		b.watch(unix.EPOLL_CTL_MOD, c.fd, unix.EPOLLIN|unix.EPOLLOUT)
	}
	if c.part++; c.part < len(b.parts) {
		b.schedule(c)
	}
}

// sendDue sends what is due and returns the milliseconds until more is, or -1.
func (b *backend) sendDue() int {
	for len(b.waiting) > 0 {
		c := b.waiting[0]
		if wait := time.Until(c.due); wait > 0 {
			return int(wait.Milliseconds()) + 1
		}
		if b.waiting = b.waiting[1:]; b.connections[c.fd] == c {
			b.send(c)
		}
	}
	return -1
}
