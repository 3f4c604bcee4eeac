// Package experiment analyses a split over a period, with a verdict that may be
// checked at any moment. It does no I/O and takes the time as an argument.
package experiment

import (
	"fmt"
	"slices"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Status is where an experiment is in its life.
type Status string

// The statuses.
const (
	Draft     Status = "draft"
	Running   Status = "running"
	Completed Status = "completed"
	Cancelled Status = "cancelled"
)

// Experiment is the stored state of an experiment.
type Experiment struct {
	Design
	SplitID string `json:"split_id"`
	// Spec is as written. Its defaults are settled when it starts.
	Spec     split.ExperimentSpec `json:"spec"`
	Declared bool                 `json:"declared,omitempty"` // in the split's definition
	Status   Status               `json:"status"`
	Created  time.Time            `json:"created"`
	// EndReason says what completed or cancelled it.
	EndReason string `json:"end_reason,omitempty"`
	// Conclusion is the verdict at the moment it completed.
	Conclusion *Verdict  `json:"conclusion,omitempty"`
	RolledOut  time.Time `json:"rolled_out,omitzero"`
}

// StateError says that an experiment's state does not allow what was asked.
type StateError string

func (e StateError) Error() string { return string(e) }

func (e *Experiment) need(status Status, verb string) error {
	if e.Status == status {
		return nil
	}
	return StateError(fmt.Sprintf("experiment %q cannot %s: its status is %s, not %s", e.Settings.Name, verb, e.Status, status))
}

// New returns a draft on split s. The error is [split.Problems].
func New(id, splitID string, spec split.ExperimentSpec, s *split.Spec, now time.Time) (*Experiment, error) {
	if problems := spec.Validate(s); len(problems) > 0 {
		return nil, problems
	}
	return &Experiment{
		Design:  Design{ID: id, Settings: spec.Settings(s)},
		SplitID: splitID, Spec: spec, Status: Draft, Created: now,
	}, nil
}

// Start begins a draft on the split as it is now, whose arms are given in order.
func (e *Experiment) Start(s *split.Spec, arms []split.Arm, now time.Time) error {
	if err := e.need(Draft, "start"); err != nil {
		return err
	}
	if problems := e.Spec.Validate(s); len(problems) > 0 {
		return StateError(fmt.Sprintf("experiment %q no longer fits its split: %v", e.Settings.Name, problems))
	}
	settings := e.Spec.Settings(s)
	var own []split.Arm
	for _, name := range settings.Variants() {
		i := s.Index(name)
		if !s.Variants[i].IsEnabled() {
			return StateError(fmt.Sprintf("experiment %q cannot start: variant %q is disabled", settings.Name, name))
		}
		own = append(own, arms[i])
	}
	e.Design = Design{ID: e.ID, Settings: settings, Arms: own, ZeroAfter: s.ZeroAfter(), Started: now}
	e.Status = Running
	return nil
}

// Cancel ends a running experiment without a conclusion.
func (e *Experiment) Cancel(reason string, now time.Time) error {
	if err := e.need(Running, "stop"); err != nil {
		return err
	}
	e.Status, e.Ended, e.EndReason = Cancelled, now, reason
	return nil
}

// Conclude ends a running experiment with the verdict of its analysis.
func (e *Experiment) Conclude(v Verdict, reason string, now time.Time) error {
	if err := e.need(Running, "conclude"); err != nil {
		return err
	}
	e.Status, e.Ended, e.EndReason, e.Conclusion = Completed, now, reason, &v
	return nil
}

// Outdated says why the experiment's evidence no longer describes the split, or returns "".
func (e *Experiment) Outdated(s *split.Spec, arms []split.Arm) string {
	for _, arm := range e.Arms {
		switch {
		case s.Index(arm.Name) < 0:
			return fmt.Sprintf("Variant %q was removed.", arm.Name)
		case !slices.Contains(arms, arm):
			return fmt.Sprintf("Variant %q has a new revision.", arm.Name)
		}
	}
	if e.Settings.PrimaryMetric == split.MetricReward && s.ZeroAfter() != e.ZeroAfter {
		return "The split's missing_reward or feedback_window changed, and with it what a reward means."
	}
	return ""
}

// Uphold gives a completed experiment's later analysis the winner that it
// concluded with. A sequential verdict stays valid as late feedback moves the
// interval, so it is withdrawn only if another variant has taken the lead.
func (e *Experiment) Uphold(a *Analysis) {
	if e.Conclusion == nil || e.Conclusion.Winner == nil {
		return
	}
	if winner := *e.Conclusion.Winner; a.Leader != nil && *a.Leader != winner {
		a.Notes = append(a.Notes, fmt.Sprintf("The experiment concluded for %s, but later feedback put %s ahead.", winner, *a.Leader))
		return
	}
	if a.Winner == nil {
		a.Verdict = *e.Conclusion
		a.Reason = "As concluded, before the latest feedback: " + a.Reason
	}
}
