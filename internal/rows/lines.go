package rows

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxRowLines is how far the end of a row that spans lines is looked for.
const maxRowLines = 2000

// lines reads lines ahead, so that a row which never ends costs only its first line.
type lines struct {
	scanner *bufio.Scanner
	ahead   []string
	// number is that of the line last taken.
	number int
}

func newLines(r io.Reader) *lines {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, MaxRow)
	scanner.Split(anyLineEnd())
	return &lines{scanner: scanner}
}

// anyLineEnd ends lines at LF, CRLF or the lone CR of spreadsheets on a Mac.
func anyLineEnd() bufio.SplitFunc {
	searched := 0 // so that a long line is not searched again after each read
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		if i := bytes.IndexAny(data[searched:], "\r\n"); i >= 0 {
			end = searched + i
		}
		rest := data[end:]
		if len(data) == 0 || !atEOF && (len(rest) == 0 || string(rest) == "\r") {
			searched = end
			return 0, nil, nil
		}
		if searched = 0; bytes.HasPrefix(rest, []byte("\r\n")) {
			return end + 2, data[:end], nil
		}
		return min(end+1, len(data)), data[:end], nil
	}
}

func (l *lines) peek(i int) (string, bool) {
	for len(l.ahead) <= i {
		if !l.scanner.Scan() {
			return "", false
		}
		l.ahead = append(l.ahead, strings.TrimPrefix(l.scanner.Text(), "\ufeff"))
	}
	return l.ahead[i], true
}

func (l *lines) skip(n int) { l.ahead, l.number = l.ahead[n:], l.number+n }

func (l *lines) next() (string, bool) {
	line, ok := l.peek(0)
	if ok {
		l.skip(1)
	}
	return line, ok
}

// through joins first with the n lines ahead, up to the one that last accepts. It takes none of them.
func (l *lines) through(first string, last func(line string) bool) (text string, n int) {
	for size := len(first); n < maxRowLines && size < MaxRow; {
		line, ok := l.peek(n)
		if !ok {
			break
		}
		if n, size = n+1, size+len(line); last(line) {
			return first + "\n" + strings.Join(l.ahead[:n], "\n"), n
		}
	}
	return first, 0
}

func (l *lines) err() error {
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB", l.number+1, MaxRow>>20)
	}
	return l.scanner.Err()
}
