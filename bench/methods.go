package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// method is a way to measure a proxy and to show the result.
type method struct {
	// about says how, under the table's heading.
	about    string
	measure  func(*bench, row, *proxy) ([]float64, error)
	tabulate func([]*entry) (header []string, lines [][]string)
}

const flatOutAbout = "wrk sends requests as fast as they are answered. The proxy and its Redis share one core, the load and the backend the other. Ratios are taken within each round."

var (
	againstPeers = &method{flatOutAbout + " A lead above 1 favours the first line.", measureRate, tabulateRate(
		[2]string{"First's lead in rate", "in CPU"}, func(first, own float64) float64 { return first / own })}
	againstFirst = &method{flatOutAbout, measureRate, tabulateRate(
		[2]string{"Rate against the first", "Requests per CPU second against it"}, func(first, own float64) float64 { return own / first })}
	atFixedRate = &method{
		"Requests leave on a fixed schedule, and each is timed from when it was due. Direct is the backend without a proxy.",
		measureLatency, tabulateLatency,
	}
	whileStreaming = &method{
		"Measured in a fresh process, from when all streams are open until the first ends. Every event must arrive.",
		measureStreams, columns("CPU µs per event", "KB per open stream"),
	}
)

const (
	fixedRate   = 10000
	openStreams = 3000
	eventEvery  = 100 * time.Millisecond
)

// warmUp opens connections, fills caches and assigns the entities.
func (b *bench) warmUp(r row, p *proxy) error {
	if r.method == whileStreaming || r.backend.delay >= time.Second {
		return nil // no answer would come in time
	}
	_, err := b.drive(r, p, time.Second)
	return err
}

// drive sends the row's load and waits until the proxy has done all the work that it causes.
func (b *bench) drive(r row, p *proxy, d time.Duration) (driven, error) {
	result, err := b.wrk(baseURL(p.addr, r.tls), r.load, d)
	if err != nil {
		return result, err
	}
	if result.Bytes < result.Requests*int64(r.backend.answerSize()) {
		return result, fmt.Errorf("%d answers had only %d bytes", result.Requests, result.Bytes)
	}
	return result, b.settle(p, result.Requests, int64(r.load.connectionCount()))
}

// settle checks the gateway's records. Waiting for them also charges it for writing them.
func (b *bench) settle(p *proxy, answered, abandoned int64) error {
	if p.gateway == nil {
		return nil
	}
	p.answered, p.abandoned = p.answered+answered, p.abandoned+abandoned
	return b.checkRecorded(p.gateway, measuredSplit, p.answered, p.abandoned)
}

func measureRate(b *bench, r row, p *proxy) ([]float64, error) {
	before, _ := usageOf(p.processes...)
	result, err := b.drive(r, p, max(r.duration, r.backend.delay+time.Second))
	if err != nil {
		return nil, err
	}
	after, memory := usageOf(p.processes...)
	spent := float64((after - before).Microseconds())
	return []float64{result.perSecond(), spent / float64(result.Requests), 100 * spent / float64(result.Microseconds), float64(memory) / 1e6}, nil
}

// tabulateRate compares each peer's rate, and its requests per CPU second, with the first's.
func tabulateRate(names [2]string, ratio func(first, own float64) float64) func([]*entry) ([]string, [][]string) {
	return func(entries []*entry) (header []string, lines [][]string) {
		header, lines = columns("Requests/s", "CPU µs per request", "% of a core", "Memory MB")(entries)
		for i, e := range entries {
			own, rates := e.medians(), e.column(0)
			spread := ""
			if len(rates) > 1 {
				spread = fmt.Sprintf("%.0f%%", 100*(slices.Max(rates)-slices.Min(rates))/own[0])
			}
			switch lines[i] = append(lines[i], spread); {
			case e.name == direct.name:
				lines[i] = []string{e.name, lines[i][1], "", "", "", spread}
			case i > 0 && entries[0].first:
				lines[i] = append(lines[i], times(e.against(entries[0], 0, ratio)), times(1/e.against(entries[0], 1, ratio)))
			}
		}
		return append(header, "Spread of rounds", names[0], names[1]), lines
	}
}

// columns shows each peer's medians as they are.
func columns(names ...string) func([]*entry) ([]string, [][]string) {
	return func(entries []*entry) (header []string, lines [][]string) {
		for _, e := range entries {
			line := []string{e.name}
			for _, value := range e.medians() {
				line = append(line, figure(value))
			}
			lines = append(lines, line)
		}
		return append([]string{"Proxy"}, names...), lines
	}
}

// paced is a line printed by `rig load`.
type paced struct {
	P50, P99 time.Duration
	Events   int64
}

// pace sends requests on a schedule and hands each line of the result to heard as it comes.
func (b *bench) pace(p *proxy, body string, rate, requests, connections, events int, heard func(paced)) error {
	rig, err := b.build("bench/rig")
	if err != nil {
		return err
	}
	cmd := b.pinned(loadCore, rig, "load", "-rate", strconv.Itoa(rate), "-requests", strconv.Itoa(requests),
		"-connections", strconv.Itoa(connections), "-events", strconv.Itoa(events), p.addr)
	cmd.Stdin, cmd.Stderr = strings.NewReader(body), os.Stderr
	out, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	var line paced
	for lines := json.NewDecoder(out); lines.Decode(&line) == nil; {
		heard(line)
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("the paced load: %w", err)
	}
	return b.settle(p, int64(requests), 0)
}

func measureLatency(b *bench, r row, p *proxy) (figures []float64, err error) {
	err = b.pace(p, chatBody(1000), fixedRate, int(fixedRate*r.duration.Seconds()), 64, 0, func(result paced) {
		figures = []float64{result.P50.Seconds() * 1e6, result.P99.Seconds() * 1e6}
	})
	return figures, err
}

func tabulateLatency(entries []*entry) (header []string, lines [][]string) {
	header, lines = columns("p50 µs", "p99 µs")(entries)
	baseline := slices.IndexFunc(entries, func(e *entry) bool { return e.name == direct.name })
	if baseline < 0 {
		return header, lines
	}
	for i, e := range entries {
		for column, base := range entries[baseline].medians() {
			lines[i] = append(lines[i], figure(e.medians()[column]-base))
		}
	}
	return append(header, "Added p50 µs", "Added p99 µs"), lines
}

// streamingBackend makes streams last for the second that it takes to open them, and d more.
func streamingBackend(d time.Duration) backendOptions {
	return backendOptions{delay: eventEvery, events: int((time.Second + d) / eventEvery)}
}

// measureStreams covers the time from when all streams are open until the first ends.
func measureStreams(b *bench, r row, p *proxy) ([]float64, error) {
	type moment struct {
		cpu            time.Duration
		memory, events int64
	}
	var moments []moment
	_, idle := usageOf(p.processes...)
	body := `{"stream":true,"stream_options":{"include_usage":true},` + chatBody(1000)[1:]
	err := b.pace(p, body, openStreams, openStreams, openStreams, r.backend.events, func(line paced) {
		cpu, memory := usageOf(p.processes...)
		moments = append(moments, moment{cpu, memory, line.Events})
	})
	if err != nil {
		return nil, err
	}
	open, ending := moments[0], moments[1]
	return []float64{
		float64((ending.cpu - open.cpu).Microseconds()) / float64(ending.events),
		float64(max(open.memory, ending.memory)-idle) / 1e3 / openStreams,
	}, nil
}
