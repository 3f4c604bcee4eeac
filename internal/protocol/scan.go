package protocol

import (
	"bytes"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// The scanner finds where JSON values begin and end. It does not check scalars,
// so a bare NaN passes, and it counts nesting instead of recursing.

const byteOrderMark = "\xef\xbb\xbf"

// broken is the position returned for a value that does not end.
const broken = -1

var (
	isStructural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}
	endsScalar   = [256]bool{
		'"': true, '{': true, '}': true, '[': true, ']': true, ',': true, ':': true,
		' ': true, '\t': true, '\r': true, '\n': true,
	}
)

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' {
		i++
	}
	return i
}

// firstValue returns where the document's value starts.
func firstValue(b []byte) int {
	if startsWith(b, byteOrderMark) {
		return skipSpace(b, len(byteOrderMark))
	}
	return skipSpace(b, 0)
}

// skipString returns the position after the string that opens at b[i].
func skipString(b []byte, i int) int {
	for {
		n := bytes.IndexByte(b[i+1:], '"')
		if n < 0 {
			return broken
		}
		i += n + 1
		before := i - 1
		for b[before] == '\\' {
			before--
		}
		if (i-before)&1 == 1 {
			return i + 1
		}
	}
}

// skipNested returns the position after the bracket that closes the level open at b[i].
func skipNested(b []byte, i int) int {
	for depth := 1; i < len(b); {
		c := b[i]
		switch {
		case !isStructural[c]:
			i++
		case c == '"':
			if i = skipString(b, i); i == broken {
				return broken
			}
		case c == '{' || c == '[':
			depth++
			i++
		default:
			i++
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return broken
}

// skipValue returns the position after the value that starts at b[i].
func skipValue(b []byte, i int) int {
	if i >= len(b) {
		return broken
	}
	switch b[i] {
	case '"':
		return skipString(b, i)
	case '{', '[':
		return skipNested(b, i+1)
	}
	end := i
	for end < len(b) && !endsScalar[b[end]] {
		end++
	}
	if end == i {
		return broken
	}
	return end
}

// span locates a member of an object or an element of an array.
type span struct {
	key         []byte // decoded; nil in an array
	start, end  int    // of the value
	lead, trail int    // from after the comma before it to the comma after it
}

// cursor walks the members of an object or the elements of an array.
type cursor struct {
	span
	b      []byte
	at     int  // the next byte to read; after the container once it is closed
	closer byte // 0 once the walk is over
	closed bool // the container ended properly
}

// walk starts a cursor over the container at b[0]. Anything else has no items.
func walk(b []byte) cursor {
	c := cursor{b: b, at: 1}
	if !isObject(b) && !isArray(b) {
		return c
	}
	c.closer = b[0] + 2 // ASCII puts each closing bracket two after its opening one
	if i := skipSpace(b, 1); i < len(b) && b[i] == c.closer {
		c.at, c.closer, c.closed = i+1, 0, true
	}
	return c
}

func (c *cursor) next() bool {
	closer, b := c.closer, c.b
	if closer == 0 {
		return false
	}
	c.closer = 0
	i := skipSpace(b, c.at)
	if closer == '}' {
		if i = c.readKey(i); i == broken {
			return false
		}
	}
	end := skipValue(b, i)
	if end == broken {
		return false
	}
	trail := skipSpace(b, end)
	switch {
	case trail < len(b) && b[trail] == ',':
		c.closer = closer
	case trail < len(b) && b[trail] == closer:
		c.closed = true
	default:
		return false
	}
	c.lead, c.start, c.end, c.trail, c.at = c.at, i, end, trail, trail+1
	return true
}

// readKey reads the key at b[i] and returns where its value starts.
func (c *cursor) readKey(i int) int {
	b := c.b
	if i >= len(b) || b[i] != '"' {
		return broken
	}
	end := i + 1
	for end < len(b) && b[end] != '"' && b[end] != '\\' {
		end++
	}
	if end < len(b) && b[end] == '"' {
		c.key = b[i+1 : end]
		end++
	} else if end = skipString(b, i); end != broken {
		c.key = Text(b[i:end])
	} else {
		return broken
	}
	if end = skipSpace(b, end); end >= len(b) || b[end] != ':' {
		return broken
	}
	return skipSpace(b, end+1)
}

func (c *cursor) value() []byte { return c.b[c.start:c.end] }

// field returns an object's value for key, or nil if it is missing or null.
// Of a repeated key it takes the last, as backends do.
func field(object []byte, key string) []byte {
	var found []byte
	for c := walk(object); c.next(); {
		if string(c.key) == key {
			found = c.value()
		}
	}
	return notNull(found)
}

// element returns an array's value at index, or nil if it is missing or null.
func element(array []byte, index int) []byte {
	if !isArray(array) {
		return nil
	}
	for c := walk(array); c.next(); index-- {
		if index == 0 {
			return notNull(c.value())
		}
	}
	return nil
}

func notNull(raw []byte) []byte {
	if string(raw) == "null" {
		return nil
	}
	return raw
}

func isObject(raw []byte) bool { return len(raw) > 0 && raw[0] == '{' }
func isArray(raw []byte) bool  { return len(raw) > 0 && raw[0] == '[' }
func isString(raw []byte) bool { return len(raw) > 1 && raw[0] == '"' }
func isTrue(raw []byte) bool   { return string(raw) == "true" }

// inside returns a string's bytes between its quotes, still escaped; nil for other values.
func inside(raw []byte) []byte {
	if !isString(raw) {
		return nil
	}
	return raw[1 : len(raw)-1]
}

// Text returns a JSON scalar as text, so that 42 and "42" are alike. It aliases
// raw unless that has escapes, and is nil for objects and arrays.
func Text(raw []byte) []byte {
	switch {
	case isObject(raw), isArray(raw):
		return nil
	case !isString(raw):
		return raw
	case bytes.IndexByte(raw, '\\') < 0:
		return inside(raw)
	}
	return []byte(gjson.ParseBytes(raw).Str)
}

// Quote returns text as a JSON string, escaping no more than JSON requires.
func Quote(text string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// index is bytes.Index led by needle[pivot], which the caller knows to be its
// rarest byte. In JSON the first one, a quote, is the commonest.
func index(b []byte, needle string, pivot int) int {
	for i := pivot; i < len(b); i++ {
		n := bytes.IndexByte(b[i:], needle[pivot])
		if n < 0 {
			break
		}
		i += n
		if start := i - pivot; b[start] == needle[0] && startsWith(b[start:], needle) {
			return start
		}
	}
	return -1
}
