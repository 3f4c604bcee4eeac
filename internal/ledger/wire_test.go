package ledger

import (
	"math/rand/v2"
	"testing"
)

func TestNumbersOfEveryLengthReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var numbers []uint64
		var r reader
		for range 1 + random.IntN(4) {
			n := random.Uint64() >> random.IntN(65)
			numbers, r.data = append(numbers, n), appendUint(r.data, n)
		}
		for _, want := range numbers {
			if got := r.uint(); got != want || r.err != nil {
				t.Fatalf("read %d (%v) for %d from %x", got, r.err, want, r.data)
			}
		}
		if r.uint(); r.err == nil {
			t.Fatalf("read a number past the end of %x", r.data)
		}
	}
}
