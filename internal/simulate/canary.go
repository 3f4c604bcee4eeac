package simulate

import (
	"context"
	"fmt"
	"time"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Rule decides on a stage: (*canary.Judge).Decide, or (*canary.Judge).Threshold to compare.
type Rule func(*canary.Judge, *canary.State, *canary.Evidence) canary.Action

// CanaryReport is how a canary's runs ended.
type CanaryReport struct {
	Runs       int    `json:"runs"`
	RolledBack Ending `json:"rolled_back"`
	// Promoted includes passing a final stage below 100%.
	Promoted Ending `json:"promoted"`
	// Held runs were undecided at the end, and HoldReason is the last check's of one of them.
	Held       Ending `json:"held"`
	HoldReason string `json:"hold_reason,omitempty"`
}

// Ending describes the runs that ended one way. Its spreads are nil if none did.
type Ending struct {
	Share   float64 `json:"share"`
	Seconds *Spread `json:"seconds"`
	// Exposed counts the requests sent to the candidate.
	Exposed *Spread `json:"exposed"`
}

type rollout struct {
	phase      canary.Phase
	took       time.Duration
	exposed    int
	holdReason string
}

// checkWork is the effort of one check, in requests.
const checkWork = 15

// lookSpacing keeps long holds quick: a check waits until the stage is older by
// one part in so many. In a younger stage, that is every tick.
const lookSpacing = 1000

// Canary plays a canary split under a rule.
func Canary(ctx context.Context, s *Scenario, rule Rule) (CanaryReport, error) {
	judge := canary.NewJudge(s.Spec)
	runs, err := repeat(ctx, s, func(ctx context.Context, w *world) (rollout, int, error) {
		r, err := w.rollOut(ctx, judge, rule)
		return r, w.work(checkWork), err
	})
	if err != nil {
		return CanaryReport{}, err
	}
	report := CanaryReport{Runs: len(runs)}
	ending := func(phase canary.Phase) Ending {
		var seconds, exposed []float64
		for _, r := range runs {
			if r.phase == phase {
				seconds, exposed = append(seconds, r.took.Seconds()), append(exposed, float64(r.exposed))
				report.HoldReason = r.holdReason
			}
		}
		return Ending{Share: float64(len(seconds)) / float64(len(runs)), Seconds: spreadOf(seconds), Exposed: spreadOf(exposed)}
	}
	report.RolledBack, report.Promoted, report.Held = ending(canary.RolledBack), ending(canary.Promoted), ending(canary.Progressing)
	return report, nil
}

func (w *world) rollOut(ctx context.Context, judge *canary.Judge, rule Rule) (rollout, error) {
	subject := canary.SubjectOf(w.Spec, func(v *split.Variant) string { return v.Revision(w.Catalog) }, true)
	if !subject.Serving {
		return rollout{}, fmt.Errorf("the candidate %q is disabled, so it would get no traffic", subject.Candidate.Name)
	}
	state := judge.Follow(canary.State{}, subject, w.time())
	candidate := w.Spec.Index(state.Candidate.Name)
	var r rollout
	w.assigned = func(arm int, _ []float64) {
		if arm == candidate {
			r.exposed++
		}
	}
	for state.Phase == canary.Progressing && !state.Settled && !w.over() {
		check, err := w.playStage(ctx, judge, &state, rule)
		if err != nil {
			return r, err
		}
		if state = judge.Apply(state, &check); check.Action == canary.Hold {
			r.holdReason = check.Reason
		}
	}
	r.phase, r.took = state.Phase, w.now
	if state.Settled {
		r.phase = canary.Promoted
	}
	return r, nil
}

// playStage returns the stage's first check that is not a hold, or else its last.
func (w *world) playStage(ctx context.Context, judge *canary.Judge, state *canary.State, rule Rule) (canary.Check, error) {
	counting := split.Counting{Stage: state.StageID(), ZeroAfter: w.Spec.ZeroAfter()}
	if err := w.publish(routing.Input{Shares: state.Shares(w.Spec), Counting: counting}); err != nil {
		return canary.Check{}, err
	}
	source := tally.NewStage(w.route.Plan, state.Candidate, state.Control)
	var evidence canary.Evidence
	read := func() *canary.Evidence {
		source.Read(w.book.Sheets(source.Keys(w.time())...), &evidence.Candidate, &evidence.Control)
		evidence.Age = w.time().Sub(state.Since)
		return &evidence
	}
	for lookAt := w.now; !w.over() && ctx.Err() == nil; {
		if !w.step() || w.now < lookAt {
			continue
		}
		lookAt = w.now + evidence.Age/lookSpacing
		if action := rule(judge, state, read()); action != canary.Hold {
			return canary.Check{Time: w.time(), Action: action}, nil
		}
	}
	return canary.Check{Time: w.time(), Action: canary.Hold, Reason: judge.Check(state, read(), w.time()).Reason}, ctx.Err()
}
