package telemetry

import (
	"sync/atomic"
	"time"
)

const boundCount = 16

// scale is the bucket bounds of a histogram, in whole units.
type scale struct {
	bounds [boundCount]int64
	// perUnit is how many of the counted units make an exported one.
	perUnit float64
}

var (
	// Microseconds: a sum in nanoseconds would overflow within months of open streams.
	durationScale = &scale{perUnit: 1e6, bounds: [boundCount]int64{
		1e3, 5e3, 10e3, 25e3, 50e3, 100e3, 250e3, 500e3, 1e6, 2.5e6, 5e6, 10e6, 30e6, 60e6, 120e6, 600e6,
	}}
	tokenScale = &scale{perUnit: 1, bounds: [boundCount]int64{
		16, 32, 64, 128, 256, 512, 1 << 10, 1 << 11, 1 << 12, 1 << 13, 1 << 14, 1 << 15, 1 << 16, 1 << 17, 1 << 18, 1 << 20,
	}}
)

type histogram struct {
	sum     atomic.Int64
	buckets [boundCount + 1]atomic.Uint64
}

func (h *histogram) add(s *scale, value int64) {
	i := 0
	for i < boundCount && value > s.bounds[i] {
		i++
	}
	h.buckets[i].Add(1)
	h.sum.Add(max(0, value))
}

func (h *histogram) addDuration(d time.Duration) { h.add(durationScale, d.Microseconds()) }

// distribution is a histogram at one moment, or the sum of several.
type distribution struct {
	count   uint64
	sum     int64
	buckets [boundCount + 1]uint64
}

func (h *histogram) read() (d distribution) {
	d.include(h)
	return d
}

func (d *distribution) include(h *histogram) {
	for i := range h.buckets {
		n := h.buckets[i].Load()
		d.buckets[i] += n
		d.count += n
	}
	d.sum += h.sum.Load()
}
