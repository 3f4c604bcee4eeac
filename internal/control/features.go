package control

import (
	"context"
	"time"

	"github.com/turnout-gateway/turnout/internal/routing"
)

// feature is how a strategy or a noun takes part in the core's work. Every
// hook is optional, and hooks run in the order of addFeatures.
type feature struct {
	// adjust runs inside each transaction that changes a split, whoever made
	// it, and may edit after. before is nil for a new split. A deleted split
	// has after.Removed set.
	adjust func(tx *tx, before, after *SplitState)
	// tick runs on every replica, also while the store is away.
	tick func(ctx context.Context, now time.Time)
	// decide runs after tick on the leader. A former leader may still be in it,
	// so it checks its grounds again inside update.
	decide func(ctx context.Context, now time.Time)
	// shape completes how a deployed split is routed. It does no I/O, and copies
	// in.Spec before changing it.
	shape func(s *SplitState, in *routing.Input)
	// describe adds to a split's API form. It does no I/O.
	describe func(s *SplitState, view *Split)
	// close runs once the loops have ended, while the store is still open.
	close func(ctx context.Context)
}

func (c *Control) add(f feature) { c.features = append(c.features, f) }

func (c *Control) addFeatures() {
	c.addBudgets()
	c.addOutbox()
	c.addLiveJudge()
	c.addComparisons()
	c.addCanaries()
	c.addBandits()
	c.addExperiments()
	c.addEvidence()
	c.addProposals() // last: a trial wraps the route that the others have shaped
}
