// Package rows reads records from files as people and spreadsheets save them:
// CSV with any usual separator, JSON Lines or a JSON array, in UTF-8 or UTF-16.
package rows

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxRow is the longest row, in bytes.
	MaxRow = 4 << 20
	// MaxArray is the longest JSON array, which is read whole.
	MaxArray = 256 << 20
)

// Row is one record.
type Row struct {
	Line int // where it starts, from 1
	// Cells leaves out what is empty or null. The columns that were asked for
	// have the names that they were asked for by; others are as written.
	Cells map[string]Cell
	// Err says why this row cannot be read. The rows after it still can.
	Err error
}

// Read yields the rows of a file, or last an error that concerns all the rest
// of it. A table's header is the first line that names the first of columns,
// whatever its case and spacing. A column may have other names after a bar, as
// in "prediction_id|id". Title lines above the header and empty rows are skipped.
func Read(r io.Reader, columns ...string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		text := bufio.NewReader(transform.NewReader(r, textunicode.BOMOverride(textunicode.UTF8.NewDecoder())))
		head, _ := text.Peek(text.Size()) // an error comes again on reading
		names, emit := newNames(columns), func(row Row) bool { return yield(row, nil) }
		var err error
		switch {
		case arrayStart.Match(head):
			err = readArray(text, names, emit)
		case objectStart.Match(head):
			err = readObjects(newLines(text), names, emit)
		default:
			err = readTable(newLines(text), names, emit)
		}
		if err != nil {
			yield(Row{}, err)
		}
	}
}

var (
	arrayStart  = regexp.MustCompile(`^\s*\[\s*[{\]]`)
	objectStart = regexp.MustCompile(`^\s*\{`)

	errEncoding = errors.New("has text that is not UTF-8: save the file as UTF-8")
)

// names maps the ways in which columns are written to the names asked for.
type names struct {
	key    string
	byFold map[string]string
}

func newNames(columns []string) names {
	n := names{byFold: map[string]string{}}
	for i, column := range columns {
		spellings := strings.Split(column, "|")
		if i == 0 {
			n.key = spellings[0]
		}
		for _, spelling := range spellings {
			n.byFold[fold(spelling)] = spellings[0]
		}
	}
	return n
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// of returns a column's name, and whether it was asked for.
func (n names) of(written string) (string, bool) {
	if name, ok := n.byFold[fold(written)]; ok {
		return name, true
	}
	return strings.TrimSpace(written), false
}

func (r *Row) set(name string, wanted bool, cell Cell) {
	if earlier, ok := r.Cells[name]; wanted && ok && earlier != cell {
		r.Err = fmt.Errorf("has two values for %s", name)
	}
	if wanted && strings.ContainsRune(cell.Text, unicode.ReplacementChar) {
		r.Err = fmt.Errorf("%s %w", name, errEncoding)
	}
	r.Cells[name] = cell
}
