package ledger

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/turnout-gateway/turnout/internal/store"
)

// format opens every stored block.
const format = 1

// The kinds of journal entry. The kind follows the format.
const (
	predictionsEntry = iota + 1
	feedbackEntry
	restoreEntry
)

var errCorrupt = errors.New("stored block is damaged")

// reader takes values off a block. After the first fault it yields zeros, so
// callers look at err only once they have read a whole item.
type reader struct {
	data []byte
	at   int
	err  error
}

func (r *reader) more() bool { return r.at < len(r.data) }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.at = len(r.data)
}

func (r *reader) format() {
	switch version := r.uint(); {
	case version > format:
		r.fail(store.ErrNewerFormat)
	case version != format:
		r.fail(errCorrupt)
	}
}

func (r *reader) uint() uint64 {
	var value uint64
	for i, shift := r.at, uint(0); i < len(r.data) && shift < 64; i, shift = i+1, shift+7 {
		b := r.data[i]
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			r.at = i + 1
			return value
		}
	}
	r.fail(errCorrupt)
	return 0
}

func (r *reader) int() int64 {
	zigzag := r.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// below reads a number that must be less than limit, such as an index.
func (r *reader) below(limit int) int {
	n := r.uint()
	if n >= uint64(limit) {
		r.fail(errCorrupt)
		return 0
	}
	return int(n)
}

// count reads the number of items that follow, each of a byte at least.
func (r *reader) count() int { return r.below(len(r.data) - r.at) }

func (r *reader) take(n int) []byte {
	if n > len(r.data)-r.at {
		r.fail(errCorrupt)
		return nil
	}
	r.at += n
	return r.data[r.at-n : r.at : r.at]
}

func (r *reader) bytes() []byte { return r.take(r.count()) }

func (r *reader) float() float64 {
	if raw := r.take(8); raw != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(raw))
	}
	return 0
}

func appendUint[N ~int | ~int64 | ~uint8 | ~uint64](dst []byte, n N) []byte {
	return binary.AppendUvarint(dst, uint64(n))
}

func appendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(appendUint(dst, len(value)), value...)
}

func appendFloat(dst []byte, value float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value))
}

// numberKey spells numbers as a key that sorts as they do.
func numberKey(numbers ...uint64) string {
	key := make([]byte, 0, 32)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return string(key)
}

// bit returns flag if on, else 0.
func bit(on bool, flag uint64) uint64 {
	if on {
		return flag
	}
	return 0
}
