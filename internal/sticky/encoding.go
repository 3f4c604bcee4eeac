package sticky

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Keys and encodings are stored: testdata/claims.json pins both.

type claimKey = [16]byte

// keyOf hashes an entity to 128 bits, so the store never sees the entity itself.
func keyOf(salt uint64, entity []byte) (key claimKey) {
	var h xxhash.Digest
	for half, seed := range [2]uint64{salt ^ 0x9e3779b97f4a7c15, salt ^ 0xc2b2ae3d27d4eb4f} {
		h.ResetWithSeed(seed)
		_, _ = h.Write(entity) // cannot fail
		binary.BigEndian.PutUint64(key[8*half:], h.Sum64())
	}
	return key
}

// encode writes uvarints and text: the number of variants; for each, how many
// bytes of its name are those of the name before, twice the length of the rest
// (plus 1 if a new probability follows), the rest, and the probability as
// numerator and denominator; and last the index of the claimed variant.
func encode(c Claim) []byte {
	var odds split.Odds
	if c.Odds != nil {
		odds = *c.Odds
	}
	if !slices.Contains(odds.Variants, c.Variant) {
		odds = split.Odds{Variants: append(slices.Clip(odds.Variants), c.Variant), P: append(slices.Clip(odds.P), 0)}
	}
	out := appendInt(nil, len(odds.Variants))
	previous, p := "", 0.0
	for i, name := range odds.Variants {
		shared := 0
		for shared < min(len(name), len(previous)) && name[shared] == previous[shared] {
			shared++
		}
		out = appendInt(out, shared)
		if rest := name[shared:]; odds.P[i] == p {
			out = append(appendInt(out, 2*len(rest)), rest...)
		} else {
			numerator, denominator := fraction(odds.P[i])
			out = append(appendInt(out, 2*len(rest)+1), rest...)
			out = appendInt(appendInt(out, numerator), denominator)
		}
		previous, p = name, odds.P[i]
	}
	return appendInt(out, slices.Index(odds.Variants, c.Variant))
}

func appendInt(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// fraction returns the first convergent of p's continued fraction that is
// right to ten digits. So 0.9 and 1/3 take two bytes and read back exactly.
func fraction(p float64) (numerator, denominator int) {
	if p <= 0 || math.IsNaN(p) {
		return 0, 1
	}
	p = min(max(p, 1e-12), 1)
	n, d, lastN, lastD := 1.0, 0.0, 0.0, 1.0
	for x := p; d == 0 || math.Abs(n/d-p) > 1e-10*p; {
		whole := math.Floor(x)
		n, d, lastN, lastD = whole*n+lastN, whole*d+lastD, n, d
		x = 1 / (x - whole)
	}
	return int(n), int(d)
}

// decode turns damaged data into a claim of no variant, which the next request replaces.
func decode(data []byte) Claim {
	none := Claim{Odds: &split.Odds{}}
	damaged := false
	next := func(limit int) int {
		n, size := binary.Uvarint(data)
		if size <= 0 || limit < 0 || n > uint64(limit) {
			damaged = true
			return 0
		}
		data = data[size:]
		return int(n)
	}
	count := next(len(data))
	odds := &split.Odds{Variants: make([]string, count), P: make([]float64, count)}
	name, p := "", 0.0
	for i := range count {
		shared, header := next(len(name)), next(math.MaxInt)
		if damaged || header/2 > len(data) {
			return none
		}
		name, data = name[:shared]+string(data[:header/2]), data[header/2:]
		if header%2 == 1 {
			p = float64(next(math.MaxInt)) / float64(next(math.MaxInt))
		}
		odds.Variants[i], odds.P[i] = name, p
		damaged = damaged || p > 1 || math.IsNaN(p)
	}
	index := next(count - 1)
	if damaged || len(data) > 0 {
		return none
	}
	return Claim{Variant: odds.Variants[index], Odds: odds}
}
