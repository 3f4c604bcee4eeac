package tally

import (
	"math"
	"time"
)

// A histogram is a [Row] of counts by [Bin]. Bins are 5% wide, and durations
// outside this range fall into the outermost ones.
const (
	binRatio    = 1.05
	minDuration = time.Microsecond
	maxDuration = 24 * time.Hour
)

// A float's exponent and top five bits of mantissa name a range narrower than a
// bin, so a table and one comparison replace the logarithm.
const stepShift = 52 - 5

type binStep struct {
	bin  int     // of the range's low end
	next float64 // where the next bin begins, in nanoseconds
}

var (
	firstStep = math.Float64bits(float64(minDuration)) >> stepShift
	binSteps  = func() []binStep {
		steps := make([]binStep, math.Float64bits(float64(maxDuration))>>stepShift-firstStep+1)
		for i := range steps {
			low := math.Float64frombits((firstStep + uint64(i)) << stepShift)
			bin := int(math.Floor(math.Log(low/1e6) / math.Log(binRatio)))
			steps[i] = binStep{bin: bin, next: BinStart(float64(bin+1)) * 1e6}
		}
		return steps
	}()
)

// Bin returns the histogram bin of d: floor(ln ms / ln 1.05).
func Bin(d time.Duration) int {
	ns := float64(min(max(d, minDuration), maxDuration))
	step := &binSteps[math.Float64bits(ns)>>stepShift-firstStep]
	if ns >= step.next {
		return step.bin + 1
	}
	return step.bin
}

// BinStart returns the milliseconds at which a bin begins. A fraction lies within it.
func BinStart(bin float64) float64 { return math.Pow(binRatio, bin) }

// Quantile returns a histogram's q-quantile in milliseconds, interpolated in
// log space, or NaN if it is empty.
func (r *Row) Quantile(q float64) float64 {
	rank, position := q*r.Sum(), math.NaN()
	for bin, count := range r.All() {
		position = float64(bin) + min(1, rank/count)
		if rank -= count; rank <= 0 {
			break
		}
	}
	return BinStart(position)
}

// Milliseconds returns d with its fraction.
func Milliseconds(d time.Duration) float64 { return float64(d) / 1e6 }
