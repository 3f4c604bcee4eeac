package rows

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxTitleLines is how far down the header is looked for.
const maxTitleLines = 100

var errQuote = errors.New(`has a quote that is not closed: write a " inside a quoted cell as ""`)

type table struct {
	*lines
	separator string
	header    []string // as written
	columns   []string
	wanted    []bool
	buffer    *bufio.Reader
}

func readTable(l *lines, n names, emit func(Row) bool) error {
	t := &table{lines: l, buffer: bufio.NewReader(nil)}
	if err := t.findHeader(n); err != nil {
		return cmp.Or(l.err(), err)
	}
	for line, ok := l.next(); ok; line, ok = l.next() {
		row := Row{Line: l.number, Cells: map[string]Cell{}}
		cells, err := t.cells(line)
		if row.Err = err; err == nil && !slices.Equal(cells, t.header) {
			t.fill(&row, cells)
		}
		if (row.Err != nil || len(row.Cells) > 0) && !emit(row) {
			return nil
		}
	}
	return l.err()
}

func (t *table) findHeader(n names) error {
	isKey := func(cell string) bool { return n.byFold[fold(cell)] == n.key }
	noHeader := fmt.Errorf("found no header with a column %q, nor JSON Lines", n.key)
	for line, ok := t.next(); ok && t.number <= maxTitleLines; line, ok = t.next() {
		if objectStart.MatchString(line) {
			noHeader = errors.New("something stands above the JSON: remove comments and Markdown fences")
		}
		if strings.HasPrefix(line, "PK\x03\x04") {
			return errors.New("this is a workbook or an archive: save the sheet as CSV")
		}
		if strings.ContainsRune(line, 0) {
			return fmt.Errorf("line %d %w", t.number, errEncoding)
		}
		for _, separator := range []string{",", ";", "\t", "|"} {
			if cells, _ := t.split(line, separator); len(cells) > len(t.header) && slices.ContainsFunc(cells, isKey) {
				t.separator, t.header = separator, cells
			}
		}
		for _, written := range t.header {
			name, wanted := n.of(written)
			t.columns, t.wanted = append(t.columns, name), append(t.wanted, wanted)
		}
		if t.header != nil {
			return nil
		}
	}
	return noHeader
}

// cells reads the row that starts with line, and takes the further lines of a quoted cell.
func (t *table) cells(line string) ([]string, error) {
	cells, err := t.split(line, t.separator)
	if err == nil {
		return cells, nil
	}
	oddQuotes := func(line string) bool { return strings.Count(line, `"`)%2 == 1 }
	if !oddQuotes(line) {
		return nil, errQuote
	}
	text, n := t.through(line, oddQuotes)
	if cells, err = t.split(text, t.separator); err != nil {
		return nil, errQuote
	}
	t.skip(n)
	return cells, nil
}

func (t *table) split(text, separator string) ([]string, error) {
	cells := strings.Split(text, separator)
	if !slices.ContainsFunc(cells, func(cell string) bool { return strings.HasPrefix(strings.TrimLeft(cell, " "), `"`) }) {
		return cells, nil
	}
	// Space may follow a closing quote in a file that was typed or aligned.
	t.buffer.Reset(strings.NewReader(strings.TrimRight(text, " ")))
	reader := csv.NewReader(t.buffer)
	reader.Comma, reader.TrimLeadingSpace = rune(separator[0]), separator != "\t"
	return reader.Read()
}

func (t *table) fill(row *Row, cells []string) {
	for i, text := range cells {
		switch text = strings.TrimSpace(text); {
		case text == "":
		case i >= len(t.columns):
			row.Err = fmt.Errorf("has %d cells under a header of %d: put a cell that holds %q in quotes", len(cells), len(t.columns), t.separator)
		default:
			row.set(t.columns[i], t.wanted[i], Cell{Text: unguard(text)})
		}
	}
}
