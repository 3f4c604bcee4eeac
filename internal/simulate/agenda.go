package simulate

import (
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// call is a request's ending, or its feedback, waiting for its time.
type call struct {
	plan        *split.Plan
	odds        *split.Odds
	who         *person
	context     []float64
	serial, arm int
	at, latency time.Duration
	cost        float64
	reward      float64
	outcome     split.Outcome
	drawn       bool
	feedback    bool
}

// agenda holds calls by the tick in which they fall due. Their order within it does not matter.
type agenda struct {
	due map[int][]call
	// spare is the list that was taken last, for the next tick that needs one.
	spare []call
}

func (a *agenda) add(tick int, c *call) {
	calls, ok := a.due[tick]
	if !ok {
		calls, a.spare = a.spare[:0], nil
	}
	a.due[tick] = append(calls, *c)
}

// take returns a tick's calls, which are valid until the next add.
func (a *agenda) take(tick int) []call {
	calls := a.due[tick]
	if calls != nil {
		delete(a.due, tick)
		a.spare = calls
	}
	return calls
}
