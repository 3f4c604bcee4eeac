package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/turnout-gateway/turnout/internal/judge"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	comparisonPoll = 50 * time.Millisecond
	// A running comparison stores its progress at most every progressInterval, and
	// at least every comparisonHeartbeat. One silent for comparisonLost has lost its replica.
	progressInterval    = 500 * time.Millisecond
	comparisonHeartbeat = 10 * time.Second
	comparisonLost      = time.Minute
	maxStoredTurns      = 16 << 20 // bytes
	// saveAttemptsWithTurns is how often a result is offered whole. A full store may still take its summary.
	saveAttemptsWithTurns = 300
)

var (
	errComparisonCancelled = errors.New("cancelled")
	errGatewayStopped      = errors.New("the gateway was stopped")
)

func (c *Control) addComparisons() {
	c.comparisons = newCollection(c, "comparisons", func(*ComparisonJob) string { return "" })
	c.add(feature{decide: c.endLostComparisons})
}

func (c *Control) runComparison(ctx context.Context, job ComparisonJob, s *SplitState, run *judge.Run) {
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	done := make(chan *judge.Comparison)
	go func() { done <- run.Do(running) }()
	poll := time.NewTicker(comparisonPoll)
	defer poll.Stop()
	for {
		select {
		case result := <-done:
			job.Comparison, job.Status = *result, ComparisonCompleted
			if result.Stopped == errComparisonCancelled.Error() {
				job.Status = ComparisonCancelled
			} else if result.Stopped != "" {
				job.Status = ComparisonStopped
			}
			c.saveComparison(ctx, job, s)
			return
		case <-poll.C:
			if stored, ok := c.comparisons.get(job.ID); ctx.Err() != nil {
				stop(errGatewayStopped)
			} else if !ok || stored.Status == ComparisonCancelling {
				stop(errComparisonCancelled)
			} else {
				c.saveProgress(ctx, stored, run)
			}
		}
	}
}

func (c *Control) saveProgress(ctx context.Context, stored *ComparisonJob, run *judge.Run) {
	finished, _ := run.Progress()
	age := time.Since(stored.UpdatedAt)
	if c.Degraded() || age < progressInterval || (finished == stored.Finished && age < comparisonHeartbeat) {
		return
	}
	_ = c.update(ctx, func(tx *tx) error { // the next poll tries again
		if job, ok := c.comparisons.edit(tx, stored.ID); ok {
			job.Finished, job.UpdatedAt = finished, tx.now
			if !job.Active() { // it was given up for lost while the store was away
				job.Status, job.Stopped, job.Summary = ComparisonRunning, "", ""
			}
		}
		return nil
	})
}

// saveComparison stores a result that was paid for, waiting out an outage of the store.
func (c *Control) saveComparison(ctx context.Context, job ComparisonJob, s *SplitState) {
	job.Shorten(maxStoredTurns)
	turns := details(job.TurnResults)
	job.TurnResults = nil
	for attempt := 1; ; attempt++ {
		err := c.update(context.WithoutCancel(ctx), func(tx *tx) error {
			if stored, ok := c.comparisons.get(job.ID); ok && stored.Summary == job.Summary {
				return nil // an attempt that seemed to fail did not
			}
			job.UpdatedAt = tx.now
			c.comparisons.put(tx, job.ID, &job)
			if attempt <= saveAttemptsWithTurns {
				tx.write(store.Write{Table: turnsTable, Key: job.ID, Value: turns})
			}
			tx.keep(comparisonEvidence(&job, &s.Spec))
			tx.event(s.ID, Event{Kind: "comparison_ended", Message: "A comparison ended.", Reason: job.Summary, Details: details(job)})
			return nil
		})
		if err == nil {
			return
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			c.log.Error("a comparison's result could not be stored", "id", job.ID, "summary", job.Summary, "error", err)
			return
		}
	}
}

func comparisonEvidence(job *ComparisonJob, spec *split.Spec) Evidence {
	settings := struct {
		Control   split.Variant `json:"control"`
		Variant   split.Variant `json:"variant"`
		Rubric    string        `json:"rubric,omitempty"`
		Scenarios int           `json:"scenarios"`
	}{spec.Variants[spec.Index(job.ControlName)], spec.Variants[spec.Index(job.VariantName)], job.Rubric, job.Scenarios}
	return Evidence{
		Kind: "comparison", ID: job.ID, Name: fmt.Sprintf("%s against %s", job.VariantName, job.ControlName), Split: job.Split,
		Settings: details(settings), Result: details(job.Comparison), Verdict: string(job.Verdict), CostUSD: job.CostUSD,
	}
}

func (c *Control) endLostComparisons(ctx context.Context, now time.Time) {
	lost := func(j *ComparisonJob) bool { return j.Active() && now.Sub(j.UpdatedAt) > comparisonLost }
	if !slices.ContainsFunc(c.comparisons.all(), lost) {
		return
	}
	_ = c.update(ctx, func(tx *tx) error { // the next tick tries again
		for _, stored := range c.comparisons.all() {
			if lost(stored) {
				job, _ := c.comparisons.edit(tx, stored.ID)
				job.Status, job.Stopped = ComparisonStopped, "the replica that ran it was lost"
				job.Summary = "There is no result: " + job.Stopped + "."
			}
		}
		return nil
	})
}
