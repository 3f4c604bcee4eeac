package ledger

import (
	"runtime"
	"time"
)

// breathEvery is how long routine work may keep requests from the only core.
const breathEvery = 150 * time.Microsecond

// breath breaks routine work into short spells. On one core, a fold of some
// milliseconds in every interval would otherwise set the requests' p99.
type breath struct {
	due time.Time // zero while the work goes on unbroken
}

// start begins a piece of work. One that somebody waits for is not broken up.
func (b *breath) start(routine bool) {
	if b.due = (time.Time{}); routine && runtime.GOMAXPROCS(0) == 1 {
		b.due = time.Now().Add(breathEvery)
	}
}

// take sleeps if that is due. Merely yielding would not have the network polled.
func (b *breath) take() {
	if !b.due.IsZero() && time.Now().After(b.due) {
		time.Sleep(breathEvery)
		b.due = time.Now().Add(breathEvery)
	}
}
