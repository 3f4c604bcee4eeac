package main

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// row is one shape of traffic, sent through several proxies.
type row struct {
	// name is what --rows takes.
	name, title string
	// peers are compared with the first.
	peers []peer
	// method defaults to flatOut, cores to proxyCore and duration to a second.
	method   *method
	cores    string
	duration time.Duration
	load     load
	backend  backendOptions
	tls      bool
	// once is for rows that take long and vary little.
	once bool
}

// entry is one peer's part in a row.
type entry struct {
	peer
	proxy *proxy
	// rounds holds a figure per column for each round.
	rounds [][]float64
	err    error
}

// runRows measures the rows that --rows allows and prints a table for each.
func (b *bench) runRows(rows []row) error {
	var failures []error
	for _, r := range rows {
		if !b.wants(r.name) || b.ctx.Err() != nil {
			continue
		}
		r.method, r.cores = cmp.Or(r.method, flatOut), cmp.Or(r.cores, proxyCore)
		r.duration = cmp.Or(b.duration, r.duration, time.Second)
		if err := b.runRow(r); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", r.name, err))
		}
		b.stopAll()
	}
	return errors.Join(failures...)
}

func (b *bench) runRow(r row) (err error) {
	entries := b.entries(r)
	if len(entries) == 0 {
		return nil
	}
	if r.method == whileStreaming {
		r.backend = streamingBackend(r.duration)
	}
	s := setup{cores: r.cores}
	if s.backends, err = b.startBackend(r.backend); err != nil {
		return err
	}
	if r.tls {
		if s.certificate, err = b.writeCertificate(); err != nil {
			return err
		}
	}
	rounds := b.rounds
	if r.once {
		rounds = 1
	}
	// Peers take turns, so that a slow spell of the machine falls on all of them.
	for range rounds {
		for _, e := range entries {
			if e.err == nil {
				e.err = b.takeTurn(r, s, e)
			}
		}
	}
	return r.print(entries, rounds)
}

// entries are the row's peers that --peers allows and that are installed.
func (b *bench) entries(r row) (entries []*entry) {
	for _, p := range r.peers {
		isBaseline := r.method == atFixedRate && p.name == direct.name
		if len(b.peers) > 0 && !slices.Contains(b.peers, p.name) && !isBaseline {
			continue
		}
		if i := slices.IndexFunc(p.needs, missing); i >= 0 {
			fmt.Printf("\n%s is left out of %s: %s is not on PATH.\n", p.name, r.name, p.needs[i])
			continue
		}
		entries = append(entries, &entry{peer: p})
	}
	return entries
}

func missing(program string) bool {
	_, err := exec.LookPath(program)
	return err != nil
}

func (b *bench) takeTurn(r row, s setup, e *entry) (err error) {
	if e.proxy == nil {
		if e.proxy, err = e.start(b, s); err != nil {
			return err
		}
		if err := b.warmUp(r, e.proxy); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
	}
	figures, err := r.method.measure(b, r, e.proxy)
	if err != nil {
		return err
	}
	e.rounds = append(e.rounds, figures)
	if r.method == whileStreaming { // memory per stream shows only in a fresh process
		for _, p := range e.proxy.processes {
			p.stop()
		}
		e.proxy = nil
	}
	return nil
}

func (e *entry) column(i int) []float64 {
	values := make([]float64, len(e.rounds))
	for round, figures := range e.rounds {
		values[round] = figures[i]
	}
	return values
}

func (e *entry) medians() []float64 {
	medians := make([]float64, len(e.rounds[0]))
	for i := range medians {
		medians[i] = median(e.column(i))
	}
	return medians
}

// print shows the medians, and returns the failures, whose figures it withholds.
func (r row) print(entries []*entry, rounds int) error {
	var failures []error
	var lines [][]string
	for _, e := range entries {
		if e.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", e.name, e.err))
			reason, _, _ := strings.Cut(e.err.Error(), "\n")
			lines = append(lines, []string{e.name, "failed: " + reason})
		}
	}
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.err != nil })
	header, measured := r.method.tabulate(entries)
	printTable(fmt.Sprintf("%s (`%s`, median of %d × %s)", r.title, r.name, rounds, r.duration), header, append(measured, lines...))
	return errors.Join(failures...)
}
