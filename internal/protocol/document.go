package protocol

import (
	"strconv"
	"strings"
)

// Path leads to a value in a JSON document. The empty one is the whole document.
type Path []step

type step struct {
	key   string
	index int // the key as an array index, or -1
}

// ParsePath reads keys and array indexes joined by dots, such as "choices.0.text"
// or "choices[0].text". A backslash makes the next dot part of a key.
func ParsePath(path string) Path {
	const literalDot = "\x00"
	path = strings.NewReplacer(`\.`, literalDot, "[", ".", "]", "").Replace(strings.TrimPrefix(path, "$."))
	var steps Path
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		index, err := strconv.Atoi(key)
		if err != nil {
			index = -1
		}
		steps = append(steps, step{strings.ReplaceAll(key, literalDot, "."), index})
	}
	return steps
}

// Document is a body that may be JSON. Its top level is scanned once, when first
// needed, and to the end, because backends take the last of a repeated key.
// The zero value is an empty document.
type Document struct {
	body    []byte
	scanned bool
	value   []byte // the outer object or array; nil if the body is neither
	offset  int    // of value in body
	members []span // of an outer object, with positions in value
}

// maxSpareMembers is how large a member list is kept for reuse.
const maxSpareMembers = 256

// Reset makes d read body, which it borrows.
func (d *Document) Reset(body []byte) {
	clear(d.members)
	if cap(d.members) > maxSpareMembers {
		d.members = nil
	}
	d.body, d.scanned, d.value, d.members = body, false, nil, d.members[:0]
}

func (d *Document) scan() {
	d.scanned = true
	d.offset = firstValue(d.body)
	c := walk(d.body[d.offset:])
	for object := isObject(c.b); c.next(); {
		if object {
			d.members = append(d.members, c.span)
		}
	}
	if c.closed && skipSpace(c.b, c.at) == len(c.b) {
		d.value = c.b[:c.at]
	}
}

func (d *Document) outer() []byte {
	if !d.scanned {
		d.scan()
	}
	return d.value
}

// Get returns the raw JSON value at p, aliasing the body. It is nil if the value
// is missing or null, or if the body is not a JSON object or array.
func (d *Document) Get(p Path) []byte {
	value := d.outer()
	for i, s := range p {
		switch {
		case isArray(value):
			value = element(value, s.index)
		case i == 0:
			value = d.member(s.key)
		default:
			value = field(value, s.key)
		}
	}
	return value
}

// member returns a top-level value, or nil.
func (d *Document) member(key string) []byte {
	if i := d.find(key); i >= 0 {
		return notNull(d.value[d.members[i].start:d.members[i].end])
	}
	return nil
}

// find returns the index of the last member named key, or -1.
func (d *Document) find(key string) int {
	if d.outer() == nil {
		return -1
	}
	for i := len(d.members) - 1; i >= 0; i-- {
		if string(d.members[i].key) == key {
			return i
		}
	}
	return -1
}
