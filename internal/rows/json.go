package rows

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

func readObjects(l *lines, n names, emit func(Row) bool) error {
	for line, ok := l.next(); ok; line, ok = l.next() {
		start, text := l.number, strings.TrimSuffix(strings.TrimSpace(line), ",")
		if text == "" {
			continue
		}
		if !gjson.Valid(text) {
			// An indented object ends at the margin, and the next one starts there.
			whole, more := l.through(text, func(line string) bool { return strings.HasPrefix(line, "}") || strings.HasPrefix(line, "{") })
			if gjson.Valid(whole) {
				text = whole
				l.skip(more)
			}
		}
		row := Row{Line: start, Err: syntaxError(text)}
		if row.Err == nil {
			row = objectRow(start, gjson.Parse(text), n)
		}
		if !emit(row) {
			return nil
		}
	}
	return l.err()
}

func syntaxError(text string) error {
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return fmt.Errorf("is not JSON: %w", err)
	}
	return nil
}

func readArray(r io.Reader, n names, emit func(Row) bool) error {
	data, err := io.ReadAll(io.LimitReader(r, MaxArray+1))
	if err != nil {
		return err
	}
	if len(data) > MaxArray {
		return fmt.Errorf("a JSON array may have %d MiB: use JSON Lines, which has no limit", MaxArray>>20)
	}
	text := string(data)
	if syntax, ok := errors.AsType[*json.SyntaxError](syntaxError(text)); ok {
		return fmt.Errorf("line %d is not JSON: %w", 1+strings.Count(text[:max(0, syntax.Offset-1)], "\n"), syntax)
	}
	line, counted := 1, 0
	gjson.Parse(text).ForEach(func(_, item gjson.Result) bool {
		line, counted = line+strings.Count(text[counted:item.Index], "\n"), item.Index
		return emit(objectRow(line, item, n))
	})
	return nil
}

func objectRow(line int, object gjson.Result, n names) Row {
	row := Row{Line: line, Cells: map[string]Cell{}}
	if !object.IsObject() {
		row.Err = errors.New("is not a JSON object")
		return row
	}
	object.ForEach(func(key, value gjson.Result) bool {
		cell := Cell{Text: value.Raw, JSON: value.Raw}
		if value.Type == gjson.String {
			cell.Text = value.Str
		}
		if name, wanted := n.of(key.Str); value.Type != gjson.Null && cell.Text != "" {
			row.set(name, wanted, cell)
		}
		return true
	})
	return row
}
