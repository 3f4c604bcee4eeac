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
	// name is what --rows takes. A row that has its table to itself needs no title.
	name, title string
	// peers are compared with the first.
	peers []peer
	// method is set from the row's group. Cores default to proxyCore, and duration to a second.
	method   *method
	cores    string
	duration time.Duration
	load     load
	backend  backendOptions
	tls      bool
	// once is for rows that take long and vary little. thrice is for close calls, and triples the rounds.
	once, thrice bool
}

func (r row) rounds(usual int) int {
	switch {
	case r.once:
		return 1
	case r.thrice:
		return 3 * usual
	}
	return usual
}

// group is rows that share a table.
type group struct {
	title string
	// about adds to what the method says of itself.
	about  string
	method *method
	rows   []row
}

// entry is one peer's part in a row.
type entry struct {
	peer
	proxy *proxy
	// first is the one that the others are compared with.
	first bool
	// rounds holds a figure per column for each round.
	rounds [][]float64
	err    error
}

// runGroups measures the rows that --rows allows and prints a table for each group.
func (b *bench) runGroups(groups ...group) error {
	var failures []error
	for _, g := range groups {
		t := table{title: g.title}
		for _, r := range g.rows {
			if !b.wants(r.name) || b.ctx.Err() != nil {
				continue
			}
			r.method, r.cores = g.method, cmp.Or(r.cores, proxyCore)
			r.duration = cmp.Or(b.duration, r.duration, time.Second)
			progress("%s", r.name)
			entries := b.entries(r)
			err := b.runRow(r, entries)
			b.stopAll()
			for _, e := range entries {
				if e.err = cmp.Or(err, e.err); e.err != nil {
					failures = append(failures, fmt.Errorf("%s, %s: %w", r.name, e.name, e.err))
				}
			}
			t.method = cmp.Or(t.method, strings.TrimSpace(fmt.Sprintf("%s Median of %d rounds of %s, taken in turns. %s",
				g.method.about, r.rounds(b.rounds), r.duration, g.about)))
			r.addTo(&t, entries)
		}
		t.print()
	}
	return errors.Join(failures...)
}

// runRow leaves each peer's figures, or its failure, in its entry.
func (b *bench) runRow(r row, entries []*entry) (err error) {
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
	// Peers take turns, so that a slow spell of the machine falls on all of them.
	for range r.rounds(b.rounds) {
		for _, e := range entries {
			if e.err == nil {
				e.err = b.takeTurn(r, s, e)
			}
		}
	}
	return nil
}

// entries are the row's peers that --peers allows and that are installed.
func (b *bench) entries(r row) (entries []*entry) {
	for _, p := range r.peers {
		isBaseline := r.method == atFixedRate && p.name == direct.name
		if len(b.peers) > 0 && !slices.Contains(b.peers, p.name) && !isBaseline {
			continue
		}
		if i := slices.IndexFunc(p.needs, missing); i >= 0 {
			progress("%s is left out of %s: %s is not on PATH", p.name, r.name, p.needs[i])
			continue
		}
		entries = append(entries, &entry{peer: p, first: len(entries) == 0})
	}
	return entries
}

func missing(program string) bool {
	_, err := exec.LookPath(program)
	return err != nil
}

func (b *bench) takeTurn(r row, s setup, e *entry) (err error) {
	r.load.newEntities = e.newEntities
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

// against returns the median of a ratio to another entry's figure in the same
// round, which cancels the machine's slow spells.
func (e *entry) against(first *entry, column int, ratio func(first, own float64) float64) float64 {
	ratios := e.column(column)
	for round, own := range ratios {
		ratios[round] = ratio(first.rounds[round][column], own)
	}
	return median(ratios)
}

func (e *entry) medians() []float64 {
	medians := make([]float64, len(e.rounds[0]))
	for i := range medians {
		medians[i] = median(e.column(i))
	}
	return medians
}

// addTo adds the row's medians to a table, and withholds the figures of a peer that failed.
func (r row) addTo(t *table, entries []*entry) {
	header, lines := r.method.tabulate(slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.err != nil }))
	for _, e := range entries {
		if e.err != nil {
			lines = append(lines, []string{e.name, failed})
		}
	}
	if r.title != "" {
		header = slices.Insert(header, 0, "Work")
		label := fmt.Sprintf("%s (`%s`)", r.title, r.name)
		for i := range lines {
			lines[i], label = slices.Insert(lines[i], 0, label), ""
		}
	}
	t.header, t.lines = header, append(t.lines, lines...)
}
