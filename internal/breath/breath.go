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
)

// Breath paces the work of one goroutine. The zero value never rests.
type Breath struct {
	due, until time.Time
}

// Start begins a piece of work, which rests only while its patience lasts.
func (b *Breath) Start(patience time.Duration) {
	if runtime.GOMAXPROCS(0) == 1 {
		now := time.Now()
		b.due, b.until = now.Add(spell), now.Add(patience)
	}
}

// Hurry has the rest of the work go on unbroken.
func (b *Breath) Hurry() { b.until = time.Time{} }

// Take rests if that is due. Merely yielding would not have the network polled.
func (b *Breath) Take() {
	if b.due.Before(b.until) && time.Now().After(b.due) {
		time.Sleep(rest)
		b.due = time.Now().Add(spell)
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
