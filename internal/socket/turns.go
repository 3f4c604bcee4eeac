package socket

import "runtime"

const (
	// maxStreak has every goroutine park now and then. The runtime looks for
	// other connections' data only once nothing is left to run, or after 10 ms.
	maxStreak = 8
	maxPause  = 63
)

// turns lets other goroutines run before a read that would find nothing. On a
// busy core a quick peer has answered by then, which saves the empty read, the
// poll and the wake-up. With a slow peer or an idle core it backs off.
type turns struct {
	// skip is how many reads go straight ahead, and pause what the last miss set it to.
	skip, pause, streak uint8
}

// give reports whether it yielded. If so, learn must follow.
func (t *turns) give() bool {
	if t.skip > 0 {
		t.skip--
		return false
	}
	runtime.Gosched()
	return true
}

// learn notes whether data was there after the yield.
func (t *turns) learn(ready bool) {
	if !ready {
		t.streak, t.skip, t.pause = 0, t.pause, min(2*t.pause+1, maxPause)
	} else if t.pause, t.streak = 0, t.streak+1; t.streak == maxStreak {
		t.streak, t.skip = 0, 1
	}
}
