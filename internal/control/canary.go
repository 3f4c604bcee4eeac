package control

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// canaries holds this replica's latest look at each stage, by split id. Every
// replica looks for itself, so that only decisions have to be stored.
type canaries struct {
	looks atomic.Pointer[map[string]look]
}

// look is a check and the state of the split that it was made for.
type look struct {
	split *SplitState
	check canary.Check
}

// CanaryStatus is where a split's rollout stands.
type CanaryStatus struct {
	State      canary.Phase  `json:"state" enum:"progressing,paused,promoted,rolled_back"`
	Candidate  string        `json:"candidate"`
	Revision   string        `json:"revision" doc:"The candidate's."`
	Stage      int           `json:"stage" doc:"An index into stages, from 0. After a rollback, the stage that failed."`
	Stages     []float64     `json:"stages"`
	Percentage float64       `json:"percentage" doc:"The candidate's share of the traffic."`
	Settled    bool          `json:"settled" doc:"A final stage below 100% has passed. The canary stays there and is still judged."`
	Held       bool          `json:"held" doc:"The stage has been undecided for so long that the webhooks were told."`
	Since      time.Time     `json:"since,omitzero" doc:"When the stage or state began."`
	LastCheck  *canary.Check `json:"last_check" doc:"The latest look at the stage, or the decision that ended the rollout."`
}

func (c *Control) addCanaries() {
	c.canaries.looks.Store(&map[string]look{})
	c.add(feature{adjust: adjustCanary, tick: c.checkCanaries, decide: c.decideCanaries, shape: c.shapeCanary, describe: c.describeCanary})
}

func (s *SplitState) isCanary() bool {
	return !s.Removed && s.Spec.EffectiveStrategy() == split.ByCanary
}

// adjustCanary has the rollout follow the split, and tells of whatever moved it.
func adjustCanary(tx *tx, before, after *SplitState) {
	if after.isCanary() {
		subject := canary.SubjectOf(&after.Spec, func(v *split.Variant) string { return after.Revisions[v.Name] }, after.running())
		after.Canary = canary.NewJudge(&after.Spec).Follow(after.Canary, subject, tx.now)
	} else {
		after.Canary = after.Canary.Abandon()
	}
	if before == nil {
		before = &SplitState{}
	}
	tx.tellOfCanary(before, after)
}

func (c *Control) shapeCanary(s *SplitState, in *routing.Input) {
	switch {
	case !s.isCanary():
	case c.knowsCandidate(s):
		in.Shares, in.Counting.Stage = s.Canary.Shares(&s.Spec), s.Canary.StageID()
	default:
		in.Shares = allTo(s.Spec.Control(), len(s.Spec.Variants))
	}
}

// knowsCandidate is false where this replica's file gives the candidate another
// address or template than the fleet judges. That one has earned no traffic.
func (c *Control) knowsCandidate(s *SplitState) bool {
	i := s.Spec.Index(s.Canary.Candidate.Name)
	return i >= 0 && s.Spec.Variants[i].Revision(c.settings().Catalog) == s.Canary.Candidate.Revision
}

func (c *Control) checkCanaries(ctx context.Context, now time.Time) {
	looks := map[string]look{}
	var reads []sheetRead
	for _, s := range c.liveSplits() {
		if s.Canary.StageID() == "" {
			continue
		}
		reads = append(reads, stageRead(s, now, func(evidence *canary.Evidence) {
			looks[s.ID] = look{s, canary.NewJudge(&s.Spec).Check(&s.Canary, evidence, now.UTC())}
		}))
	}
	c.readTogether(ctx, reads)
	c.canaries.looks.Store(&looks)
}

// stageRead asks for the evidence of a split's current stage.
func stageRead(s *SplitState, now time.Time, use func(*canary.Evidence)) sheetRead {
	plan := &split.Plan{SplitID: s.ID, Counting: split.Counting{Stage: s.Canary.StageID(), ZeroAfter: s.Spec.ZeroAfter()}}
	stage := tally.NewStage(plan, s.Canary.Candidate, s.Canary.Control)
	return sheetRead{stage.Keys(now), func(sheets []*tally.Sheet) {
		evidence := canary.Evidence{Age: now.Sub(s.Canary.Since)}
		stage.Read(sheets, &evidence.Candidate, &evidence.Control)
		use(&evidence)
	}}
}

// latestCheck returns nil unless the latest look still applies to the split.
func (c *Control) latestCheck(s *SplitState) *canary.Check {
	l, ok := (*c.canaries.looks.Load())[s.ID]
	if !ok || l.split.Canary.StageID() != s.Canary.StageID() || l.split.Canary.Phase != s.Canary.Phase ||
		!sameJSON(l.split.Spec.Canary, s.Spec.Canary) {
		return nil
	}
	return &l.check
}

func (c *Control) decideCanaries(ctx context.Context, _ time.Time) {
	var due []string
	for id, l := range *c.canaries.looks.Load() {
		if next := canary.NewJudge(&l.split.Spec).Apply(l.split.Canary, &l.check); next.Decision == &l.check {
			due = append(due, id)
		}
	}
	if len(due) == 0 {
		return
	}
	err := c.update(ctx, func(tx *tx) error {
		for _, id := range due {
			if s, ok := c.states.edit(tx, id); ok {
				if check := c.latestCheck(s); check != nil {
					s.Canary = canary.NewJudge(&s.Spec).Apply(s.Canary, check)
				}
			}
		}
		return nil
	})
	if err != nil && c.background.Err() == nil {
		c.log.Warn("a canary's decision was not stored, and is tried again at the next tick", "error", err)
	}
}

// SteerCanary carries out an operator's command on a split's canary.
func (c *Control) SteerCanary(ctx context.Context, ref string, command canary.Command) (*Split, error) {
	return c.changeSplit(ctx, ref, func(tx *tx, s *SplitState) (err error) {
		if !s.isCanary() {
			return conflict("split %q has no canary: its strategy is %s", s.Spec.Name, s.Spec.EffectiveStrategy())
		}
		if s.Canary, err = canary.NewJudge(&s.Spec).Obey(s.Canary, command, c.latestCheck(s), tx.now); err != nil {
			return conflict("%v", err)
		}
		return nil
	})
}

func (c *Control) describeCanary(s *SplitState, view *Split) {
	if !s.isCanary() {
		return
	}
	state := s.Canary
	view.CanaryStatus = &CanaryStatus{
		State: state.Phase, Candidate: state.Candidate.Name, Revision: state.Candidate.Revision,
		Stage: state.Stage, Stages: s.Spec.CanarySettings().Stages, Percentage: state.Percentage,
		Settled: state.Settled, Held: state.Alerted && state.Phase == canary.Progressing && !state.Settled,
		Since: state.Since, LastCheck: c.lastCheck(s),
	}
	if !c.knowsCandidate(s) {
		view.Warnings = append(view.Warnings, fmt.Sprintf(
			"This replica's file defines %s differently from the one being judged, so it sends everything to the control.", state.Candidate.Name))
	}
}

func (c *Control) lastCheck(s *SplitState) *canary.Check {
	if !s.Canary.Open() {
		return s.Canary.Decision
	}
	reason := "the stage is about to be checked"
	switch check := c.latestCheck(s); {
	case check != nil:
		return check
	case !s.running():
		reason = fmt.Sprintf("the split is %s: the stage begins when it runs", s.Status)
	case s.Canary.StageID() == "":
		reason = "the candidate is disabled: enable it to begin the stage again"
	case c.Degraded():
		reason = "the store is away, so the control gets everything until it is back"
	}
	return &canary.Check{
		Time: time.Now().UTC(), Action: canary.Hold, Reason: reason, Percentage: s.Canary.Percentage, Guardrails: []canary.Guardrail{},
	}
}
