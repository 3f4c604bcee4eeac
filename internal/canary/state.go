package canary

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Phase is where a rollout stands.
type Phase string

// The phases.
const (
	Progressing Phase = "progressing"
	Paused      Phase = "paused"
	Promoted    Phase = "promoted"
	RolledBack  Phase = "rolled_back"
)

// longHold is how long a stage may last before somebody should look at it.
const longHold = 6 * time.Hour

// State is the stored state of a split's canary. It is a value: methods return
// the next one and never change the slices of the last. The zero value has seen no candidate.
type State struct {
	Phase     Phase     `json:"state"`
	Candidate split.Arm `json:"candidate"`
	Control   split.Arm `json:"control"`
	// Stage indexes the stages. After a rollback it is the one that failed.
	Stage      int     `json:"stage"`
	Percentage float64 `json:"percentage"`
	// Began is when this rollout began, and Since its stage or final phase.
	// Since is zero while the candidate cannot get traffic.
	Began time.Time `json:"began"`
	Since time.Time `json:"since,omitzero"`
	// Settled is set once a final stage below 100% has passed.
	Settled bool `json:"settled,omitempty"`
	// Alerted is set once this stage's long hold has been announced.
	Alerted bool `json:"alerted,omitempty"`
	// SpentUSD is what the requests of this rollout's past stages cost, if any had a price.
	SpentUSD *float64 `json:"spent_usd,omitempty"`
	// Decision is the check that led to this stage or phase.
	Decision *Check `json:"decision,omitempty"`
	// Seen are the candidate's revisions so far, and Rejected those rolled back.
	Seen     []string `json:"seen,omitempty"`
	Rejected []string `json:"rejected,omitempty"`
}

// Subject is what a canary's state has to follow.
type Subject struct {
	Candidate, Control split.Arm
	// Serving is false while the split is stopped or the candidate disabled.
	Serving bool
}

// SubjectOf reads a valid canary split, given its variants' revisions.
func SubjectOf(spec *split.Spec, revision func(*split.Variant) string, running bool) Subject {
	candidate, control := &spec.Variants[spec.Index(spec.CanarySettings().Candidate)], &spec.Variants[spec.Control()]
	return Subject{
		Candidate: split.Arm{Name: candidate.Name, Revision: revision(candidate)},
		Control:   split.Arm{Name: control.Name, Revision: revision(control)},
		Serving:   running && candidate.Live(),
	}
}

// Open reports whether the rollout has yet to end.
func (s State) Open() bool { return s.Phase == Progressing || s.Phase == Paused }

// StageID names the evidence of the stage being judged, or is empty if there is none.
func (s State) StageID() string {
	if !s.Open() || s.Since.IsZero() {
		return ""
	}
	return strconv.FormatInt(s.Since.UnixNano(), 36) + "-" + strconv.Itoa(s.Stage)
}

// Shares divides new requests between a split's control and its candidate.
func (s State) Shares(spec *split.Spec) []float64 {
	shares := make([]float64, len(spec.Variants))
	shares[spec.Control()] = 1
	if i := spec.Index(s.Candidate.Name); i >= 0 && spec.Variants[i].Live() {
		shares[i] += s.Percentage / 100
		shares[spec.Control()] -= s.Percentage / 100
	}
	return shares
}

// Abandon is for a split that is no longer a canary. It keeps what would forbid another try.
func (s State) Abandon() State { return State{Seen: s.Seen, Rejected: s.Rejected} }

// Follow brings the state in line with the split's definition. It is idempotent.
func (j *Judge) Follow(s State, subject Subject, now time.Time) State {
	changed := s.Candidate != subject.Candidate || s.Control != subject.Control
	if revision := subject.Candidate.Revision; revision != s.Candidate.Revision {
		s = j.meet(s, revision, now)
	}
	s.Candidate, s.Control = subject.Candidate, subject.Control
	if !s.Open() {
		return s
	}
	// Edited stages never raise the share, unless even the first is above it.
	stage, exact := slices.BinarySearch(j.settings.Stages, s.Percentage)
	if !exact {
		stage = max(0, stage-1)
	}
	if changed || !exact || stage != s.Stage || s.Since.IsZero() {
		s = j.enter(s, stage, now)
	}
	s.Settled = s.Settled && stage == len(j.settings.Stages)-1
	if !subject.Serving {
		s.Since = time.Time{}
	}
	return s
}

// meet starts over for another revision, unless that would undo a rollback.
func (j *Judge) meet(s State, revision string, now time.Time) State {
	seen := slices.Contains(s.Seen, revision)
	if !seen {
		s.Seen = append(slices.Clip(s.Seen), revision)
	}
	switch {
	case seen && s.Phase == RolledBack:
		return s
	case slices.Contains(s.Rejected, revision):
		s.Phase, s.Percentage, s.Since, s.Settled = RolledBack, 0, now, false
		s.Decision = &Check{Time: now, Action: Rollback, Guardrails: []Guardrail{},
			Reason: "this revision was rolled back before: restart the canary to try it again"}
		return s
	}
	return j.begin(s, now)
}

func (j *Judge) begin(s State, now time.Time) State {
	s.Phase, s.Began, s.Decision = Progressing, now, nil
	return j.enter(s, 0, now)
}

func (j *Judge) enter(s State, stage int, now time.Time) State {
	s.Stage, s.Percentage, s.Since = stage, j.settings.Stages[stage], now
	s.Settled, s.Alerted = false, false
	if s.Percentage == 100 {
		s.Phase = Promoted
	}
	return s
}

// Apply acts on a check of the current stage, which becomes the Decision if it changes anything.
func (j *Judge) Apply(s State, c *Check) State {
	switch c.Action {
	case Advance:
		s = j.enter(s, s.Stage+1, c.Time)
	case Rollback:
		s.Phase, s.Percentage, s.Since, s.Settled = RolledBack, 0, c.Time, false
		s.Rejected = append(slices.Clip(s.Rejected), s.Candidate.Revision)
	case Stay:
		if s.Settled {
			return s
		}
		s.Settled = true
	case Hold:
		overdue := c.Time.Sub(s.Since) >= max(longHold, 2*time.Duration(j.settings.Bake))
		if !overdue || s.Alerted || s.Settled || s.Phase != Progressing {
			return s
		}
		s.Alerted = true
	}
	s.Decision = c
	return s
}

// Command is an operator's order.
type Command string

// The commands.
const (
	CommandPromote  Command = "promote"
	CommandRollback Command = "rollback"
	CommandPause    Command = "pause"
	CommandResume   Command = "resume"
	CommandRestart  Command = "restart"
)

// Commands lists every command.
var Commands = []Command{CommandPromote, CommandRollback, CommandPause, CommandResume, CommandRestart}

// Summary says what the command does.
func (c Command) Summary() string {
	return map[Command]string{
		CommandPromote:  "Give the candidate all traffic now",
		CommandRollback: "Give the control all traffic now",
		CommandPause:    "Keep a canary at its stage; it still rolls back on evidence",
		CommandResume:   "Let a paused canary advance again",
		CommandRestart:  "Begin again at the first stage, clearing a rollback",
	}[c]
}

// Obey carries out a command, or says why the phase forbids it. Repeating one
// changes nothing. The latest check, which may be nil, is kept as what was known.
func (j *Judge) Obey(s State, command Command, latest *Check, now time.Time) (State, error) {
	manual := func(action Action, reason string) *Check {
		c := Check{Time: now, Action: action, Reason: reason, Percentage: s.Percentage, Manual: true, Guardrails: []Guardrail{}}
		if latest != nil {
			c.Requests, c.Guardrails = latest.Requests, latest.Guardrails
		}
		return &c
	}
	switch {
	case command == CommandRestart:
		s.Rejected = slices.DeleteFunc(slices.Clone(s.Rejected), func(r string) bool { return r == s.Candidate.Revision })
		return j.begin(s, now), nil
	case command == CommandRollback && s.Phase == RolledBack, command == CommandPromote && s.Phase == Promoted:
	case command == CommandRollback:
		return j.Apply(s, manual(Rollback, "rolled back by hand")), nil
	case s.Phase == RolledBack:
		return s, fmt.Errorf("cannot %s a canary that was rolled back: restart it, or change the candidate", command)
	case s.Phase == Promoted:
		return s, fmt.Errorf("cannot %s a canary that was promoted: roll it back or restart it", command)
	case command == CommandPromote:
		s.Decision = manual(Advance, "promoted by hand")
		s.Phase, s.Stage, s.Percentage, s.Since, s.Settled = Promoted, len(j.settings.Stages)-1, 100, now, false
	case command == CommandPause:
		s.Phase = Paused
	case command == CommandResume:
		s.Phase = Progressing
	}
	return s, nil
}
