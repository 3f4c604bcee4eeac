//go:build linux

package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// pacer sends requests on a fixed schedule. A latency counts from when its
// request was due, so a stalled proxy cannot hide by holding up the sender.
type pacer struct {
	*poller
	before, after []byte // the request around its entity
	request       []byte
	started       time.Time
	interval      time.Duration
	total, sent   int
	calls         map[int32]*call
	idle          []*call
	latencies     []time.Duration
	// For streams: how many have begun, and the events since all had.
	begun, events, eventsEach int
}

type call struct {
	fd     int
	due    time.Time
	answer message
	events int
}

// sendLoad posts its standard input and prints JSON: the quantiles in the end,
// and for streams a line when all are open and another when the first ends.
func sendLoad(args []string) {
	flags := flag.NewFlagSet("load", flag.ExitOnError)
	rate := flags.Int("rate", 10000, "requests per second")
	total := flags.Int("requests", 10000, "requests in all")
	connections := flags.Int("connections", 64, "connections, opened beforehand")
	events := flags.Int("events", 0, "the events that each answer must have")
	check(flags.Parse(args))
	body := must(io.ReadAll(os.Stdin))
	p := &pacer{
		poller: newPoller(), interval: time.Second / time.Duration(*rate), total: *total, eventsEach: *events,
		calls: map[int32]*call{}, latencies: make([]time.Duration, 0, *total),
		before: fmt.Appendf(nil, "POST /v1/chat/completions HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n"+
			"Content-Length: %d\r\nX-Entity-Id: user-", flags.Arg(0), len(body)),
		after: append([]byte("\r\n\r\n"), body...),
	}
	for range *connections {
		fd, at := newSocket(flags.Arg(0))
		check(unix.Connect(fd, at))
		p.watch(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN)
		c := &call{fd: fd}
		p.calls[int32(fd)], p.idle = c, append(p.idle, c)
	}
	p.run()
	slices.Sort(p.latencies)
	fmt.Printf(`{"p50": %d, "p99": %d}`+"\n", p.latencies[p.total/2], p.latencies[p.total*99/100])
}

func (p *pacer) run() {
	timer := must(unix.TimerfdCreate(unix.CLOCK_MONOTONIC, 0))
	p.watch(unix.EPOLL_CTL_ADD, timer, unix.EPOLLIN)
	tick := unix.NsecToTimespec(p.interval.Nanoseconds())
	p.started = time.Now()
	check(unix.TimerfdSettime(timer, 0, &unix.ItimerSpec{Value: tick, Interval: tick}, nil))
	for heard := p.started; len(p.latencies) < p.total; p.sendDue() {
		for _, event := range p.wait(1000) {
			if c := p.calls[event.Fd]; c != nil {
				p.receive(c)
				heard = time.Now()
			} else if must(unix.Read(timer, p.buffer[:8])); p.sent == p.total {
				p.watch(unix.EPOLL_CTL_DEL, timer, 0)
			}
		}
		if time.Since(heard) > 30*time.Second {
			check(errors.New("no answer for 30 seconds"))
		}
	}
}

func (p *pacer) sendDue() {
	for p.sent < p.total && len(p.idle) > 0 {
		due := p.started.Add(time.Duration(p.sent+1) * p.interval)
		if time.Now().Before(due) {
			return
		}
		c := p.idle[len(p.idle)-1]
		p.idle, c.due, c.events = p.idle[:len(p.idle)-1], due, 0
		p.request = append(strconv.AppendInt(append(p.request[:0], p.before...), int64(p.sent%10000+1), 10), p.after...)
		if len(write(c.fd, p.request)) > 0 {
			check(errors.New("a request did not fit the socket's buffer"))
		}
		p.sent++
	}
}

func (p *pacer) receive(c *call) {
	data, open := p.read(c.fd)
	if !open {
		check(errors.New("the proxy closed a connection"))
	}
	if p.eventsEach > 0 {
		p.countEvents(c, bytes.Count(data, []byte(eventMark)))
	}
	if len(data) == 0 || !c.answer.feed(data) {
		return
	}
	if !bytes.HasPrefix(c.answer.head, []byte("HTTP/1.1 200")) || c.events != p.eventsEach {
		check(fmt.Errorf("a bad answer, with %d of %d events: %s", c.events, p.eventsEach, c.answer.head))
	}
	if p.eventsEach > 0 && len(p.latencies) == 0 {
		if p.begun < p.total {
			check(errors.New("a stream ended before all had begun"))
		}
		fmt.Printf(`{"events": %d}`+"\n", p.events)
	}
	p.latencies, p.idle = append(p.latencies, time.Since(c.due)), append(p.idle, c)
}

func (p *pacer) countEvents(c *call, n int) {
	p.events += n
	if c.events == 0 && n > 0 {
		if p.begun++; p.begun == p.total {
			p.events = 0
			fmt.Println(`{"events": 0}`)
		}
	}
	c.events += n
}
