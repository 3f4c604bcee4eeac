package ledger

import (
	"testing"
	"time"
)

func TestFeedbackTakesItsPredictionToTheStore(t *testing.T) {
	t.Parallel()
	s, plan := openStore(t), planOf("s")
	l := openLedger(t, s, Options{Interval: time.Hour})
	check(t, l.Sync(t.Context()))
	old := plain(plan)
	old.Time = old.Time.Add(-time.Minute) // a long stream
	oldID := serve(l, old)
	check(t, submit(t, l, Submission{ID: oldID, Reward: new(1.0)}))
	check(t, submit(t, l, Submission{ID: serve(l, plain(plan)), Reward: new(1.0)}))
	if l.buffer.mayHold(time.Now().Unix()) {
		t.Error("later feedback would flush again")
	}
	kill(l)

	next := openLedger(t, s, Options{})
	check(t, next.Sync(t.Context()))
	if got := totals(t, next, plan); got.Requests != 2 || got.Rewards != 2 {
		t.Errorf("%d requests and %d rewards outlived the kill, want 2 of each", got.Requests, got.Rewards)
	}
}
