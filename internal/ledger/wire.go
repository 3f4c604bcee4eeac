package ledger

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"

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

// uint reads a uvarint. A search reads a hundred million of unpredictable
// length, so those that fit a word are unpacked without a loop.
func (r *reader) uint() uint64 {
	rest := r.data[r.at:]
	if len(rest) >= 8 {
		w := binary.LittleEndian.Uint64(rest)
		if ends := ^w & 0x8080808080808080; ends != 0 {
			r.at += bits.TrailingZeros64(ends)/8 + 1
			w &= ends ^ (ends - 1)
			w = w&0x007f007f007f007f | w&0x7f007f007f007f00>>1
			w = w&0x00003fff00003fff | w&0x3fff00003fff0000>>2
			return w&0x000000000fffffff | w&0x0fffffff00000000>>4
		}
	}
	value, size := binary.Uvarint(rest)
	if size <= 0 {
		r.fail(errCorrupt)
		return 0
	}
	r.at += size
	return value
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
