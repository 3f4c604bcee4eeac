// Package breath breaks routine work into short spells. Go looks for requests
// only when a core falls idle, so on a single core a fold or a commit of some
// milliseconds in every interval would set their p99.
package breath

import (
	"context"
	"runtime"
	"time"
)

const (
	// spell is how long work may keep requests from the core.
	spell = 100 * time.Microsecond
	// rest lets them catch up, even if they need most of it.
	rest = time.Millisecond
	// maxRests bounds how much longer a piece of work takes, and holds its locks.
	maxRests = 40
)

// Breath paces the work of one goroutine. The zero value never rests.
type Breath struct {
	due  time.Time
	left int
}

// Start begins a piece of work that nobody waits for.
func (b *Breath) Start() {
	if runtime.GOMAXPROCS(0) == 1 {
		b.due, b.left = time.Now().Add(spell), maxRests
	}
}

// Hurry has the rest of the work go on unbroken.
func (b *Breath) Hurry() { b.left = 0 }

// Take rests if that is due. Merely yielding would not have the network polled.
func (b *Breath) Take() {
	if b.left > 0 && time.Now().After(b.due) {
		time.Sleep(rest)
		b.due, b.left = time.Now().Add(spell), b.left-1
	}
}

type key struct{}

// With lets the calls that get the context rest between their steps.
func With(ctx context.Context, b *Breath) context.Context { return context.WithValue(ctx, key{}, b) }

// Take rests if the context has a breath, and that is due.
func Take(ctx context.Context) {
	if b, ok := ctx.Value(key{}).(*Breath); ok {
		b.Take()
	}
}
