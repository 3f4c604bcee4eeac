package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// failed stands in a table for a figure whose work went wrong.
const failed = "failed"

// grid is a table of the same work at several sizes, one to a column. A cell that fails does not stop the others.
type grid struct {
	b             *bench
	title, method string
	works         []string
	columns       []gridColumn
	failures      []error
}

type gridColumn struct {
	title string
	// figures has nil for work that failed.
	figures map[string]*float64
}

func (b *bench) newGrid(title, method string) *grid { return &grid{b: b, title: title, method: method} }

// column has fill measure a new column, if --rows allows its name, and then stops all servers.
func (g *grid) column(name, title string, fill func() error) {
	if !g.b.wants(name) || g.b.ctx.Err() != nil {
		return
	}
	progress("%s", name)
	g.columns = append(g.columns, gridColumn{fmt.Sprintf("%s (`%s`)", title, name), map[string]*float64{}})
	if err := fill(); err != nil {
		g.measure("Setting up and checking", func() (float64, error) { return 0, err })
	}
	g.b.stopAll()
}

// measure fills a cell of the newest column.
func (g *grid) measure(work string, measure func() (float64, error)) {
	value, err := measure()
	g.set(work, value)
	if column := g.columns[len(g.columns)-1]; err != nil {
		column.figures[work] = nil
		g.failures = append(g.failures, fmt.Errorf("%s, %s: %w", column.title, work, err))
	}
}

func (g *grid) set(work string, value float64) {
	if !slices.Contains(g.works, work) {
		g.works = append(g.works, work)
	}
	g.columns[len(g.columns)-1].figures[work] = &value
}

// print returns the failures. The column at index tenfold has ten times the input of the one before it, and the two are compared.
func (g *grid) print(tenfold int) error {
	t := table{title: g.title, method: g.method, header: []string{"Work"}}
	for _, column := range g.columns {
		t.header = append(t.header, column.title)
	}
	compared := len(g.b.rows) == 0 && tenfold < len(g.columns)
	if compared {
		t.header = slices.Insert(t.header, tenfold+2, "Growth at ten times")
	}
	for _, work := range g.works {
		line := []string{work}
		for i, column := range g.columns {
			line = append(line, column.cell(work))
			if compared && i == tenfold {
				line = append(line, growth(g.columns[i-1].figures[work], column.figures[work]))
			}
		}
		t.lines = append(t.lines, line)
	}
	t.print()
	return errors.Join(g.failures...)
}

func (c gridColumn) cell(work string) string {
	switch value, tried := c.figures[work]; {
	case value != nil:
		return figure(*value)
	case tried:
		return failed
	}
	return ""
}

func growth(small, large *float64) string {
	if small == nil || large == nil || *small == 0 {
		return ""
	}
	return times(*large / *small)
}

// timeMedian returns the median of the milliseconds that work takes.
func timeMedian(runs int, work func() error) (float64, error) {
	took := make([]float64, runs)
	for i := range took {
		began := time.Now()
		if err := work(); err != nil {
			return 0, err
		}
		took[i] = milliseconds(time.Since(began))
	}
	return median(took), nil
}
