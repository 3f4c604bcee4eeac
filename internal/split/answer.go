package split

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

const (
	// MaxRows is the longest batch that is scored row by row. A longer one is
	// right or wrong as a whole.
	MaxRows = 4096
	// DigestSize is the length of one row's digest, in bytes.
	DigestSize = 4
	// maxAnswerDepth bounds the work on nested values. Deeper ones compare as written.
	maxAnswerDepth = 8
)

// SameAnswer reports whether two JSON values mean the same answer. 7, 7.0, "7"
// and [7] do, as do true and "TRUE", and objects whose keys differ in order.
// Space around a string is ignored, and text that is not JSON counts as a string.
func SameAnswer(a, b []byte) bool {
	return bytes.Equal(a, b) ||
		bytes.Equal(appendCanonical(nil, parseAnswer(a), 0), appendCanonical(nil, parseAnswer(b), 0))
}

// AppendDigests appends one digest for each row of an answer or label: an
// array's items, else the value itself. Digests are stored, so they never change.
func AppendDigests(dst, answer []byte) []byte {
	value := parseAnswer(answer)
	digest := func(row gjson.Result) {
		start := len(dst)
		dst = appendCanonical(dst, row, 0)
		dst = binary.LittleEndian.AppendUint32(dst[:start], uint32(xxhash.Sum64(dst[start:])))
	}
	start, rows := len(dst), 0
	if value.IsArray() {
		value.ForEach(func(_, row gjson.Result) bool {
			digest(row)
			rows++
			return rows <= MaxRows
		})
	}
	if rows == 0 || rows > MaxRows {
		dst = dst[:start]
		digest(value)
	}
	return dst
}

// Accuracy returns the share of rows that are equal in the digests of an answer
// and a label. A row that only one of them has is wrong.
func Accuracy(answer, label []byte) float64 {
	right := 0
	for i := 0; i+DigestSize <= min(len(answer), len(label)); i += DigestSize {
		if bytes.Equal(answer[i:i+DigestSize], label[i:i+DigestSize]) {
			right++
		}
	}
	return float64(right) / float64(max(len(answer)/DigestSize, len(label)/DigestSize, 1))
}

func parseAnswer(raw []byte) gjson.Result {
	text := string(raw)
	if !gjson.Valid(text) {
		return gjson.Result{Type: gjson.String, Str: text}
	}
	return unwrap(gjson.Parse(text))
}

// unwrap opens a string that holds an array or object, as an LLM's text does,
// and an array that holds a single item.
func unwrap(value gjson.Result) gjson.Result {
	for range maxAnswerDepth {
		if text := strings.TrimSpace(value.Str); text != "" && (text[0] == '[' || text[0] == '{') && gjson.Valid(text) {
			value = gjson.Parse(text)
		}
		if !value.IsArray() {
			break
		}
		only, items := value, 0
		value.ForEach(func(_, item gjson.Result) bool {
			only = item
			items++
			return items < 2
		})
		if items != 1 {
			break
		}
		value = only
	}
	return value
}

func appendCanonical(dst []byte, value gjson.Result, depth int) []byte {
	if depth > maxAnswerDepth {
		return append(dst, value.Raw...)
	}
	switch value = unwrap(value); {
	case value.IsArray():
		return appendArray(dst, value, depth)
	case value.IsObject():
		return appendObject(dst, value, depth)
	case value.Type == gjson.String:
		return appendScalar(dst, strings.TrimSpace(value.Str))
	}
	return appendScalar(dst, strings.TrimSpace(value.Raw))
}

func appendArray(dst []byte, array gjson.Result, depth int) []byte {
	dst = append(dst, '[')
	array.ForEach(func(_, item gjson.Result) bool {
		dst = append(appendCanonical(dst, item, depth+1), ',')
		return true
	})
	return append(dst, ']')
}

func appendObject(dst []byte, object gjson.Result, depth int) []byte {
	var members [][]byte
	object.ForEach(func(key, member gjson.Result) bool {
		members = append(members, appendCanonical(appendText(nil, key.Str), member, depth+1))
		return true
	})
	slices.SortFunc(members, bytes.Compare)
	return append(append(append(dst, '{'), bytes.Join(members, []byte{','})...), '}')
}

func appendScalar(dst []byte, text string) []byte {
	if text != "" && (text[0] == '-' || '0' <= text[0] && text[0] <= '9') && gjson.Valid(text) {
		return appendNumber(dst, text)
	}
	for _, word := range [...]string{"true", "false"} {
		if strings.EqualFold(text, word) {
			text = word
		}
	}
	return appendText(dst, text)
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(append(dst, '"'), uint64(len(text))), text...)
}

// appendNumber writes digits and a power of ten. Going through float64 would
// make long identifiers that differ in their last digit equal.
func appendNumber(dst []byte, number string) []byte {
	mantissa, negative := strings.CutPrefix(number, "-")
	var power int64
	if i := strings.IndexAny(mantissa, "eE"); i >= 0 {
		power, _ = strconv.ParseInt(mantissa[i+1:], 10, 32) // out of range saturates
		mantissa = mantissa[:i]
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	power += int64(len(digits) - len(significant) - len(fraction))
	return strconv.AppendInt(append(append(dst, significant...), 'e'), power, 10)
}
