package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/proposal"
	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	// maxDailyProposals keeps an agent in a loop from filling every replica's memory.
	maxDailyProposals = 1000
	measurementsTable = "measurements"
)

// proposalState is what the fleet stores about a proposal.
type proposalState struct {
	ID string `json:"id"`
	proposal.Proposal
	Proposer string `json:"proposer"`

	// SplitID is empty for a proposal that only keeps measurements. Revision is
	// that of the split's variant when the grace period began.
	SplitID  string `json:"split_id,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Experiment counts the live traffic, from activation on.
	Experiment *experiment.Experiment `json:"experiment,omitempty"`
	Adopted    string                 `json:"adopted,omitempty"`
	// EvidenceKey lets the cost of calls that were in flight at the end be added.
	EvidenceKey string `json:"evidence_key,omitempty"`
}

func (p *proposalState) title() string { return fmt.Sprintf("proposal %s on %s", p.ID, p.Param) }

// NewProposal is a proposal as it is asked for.
type NewProposal struct {
	proposal.Idea
	Split       string          `json:"split,omitempty" doc:"A split with a single variant, whose traffic the two values share. Without one, the proposal only keeps measurements."`
	GracePeriod *split.Duration `json:"grace_period,omitempty" doc:"The time for a veto. Only an admin may ask for less than the file's."`
	MaxCostUSD  *float64        `json:"max_cost_usd,omitempty" minimum:"0" maximum:"1e6" doc:"Only an admin may ask for more than the file's."`
	MaxDuration *split.Duration `json:"max_duration,omitempty" doc:"From activation. Only an admin may ask for more than the file's."`
}

// limits returns the file's limits, with those that the caller may change changed.
func (n *NewProposal) limits(file config.Budgets, caller Caller) (proposal.Limits, error) {
	l := proposal.Limits{GracePeriod: file.GracePeriod, MaxCostUSD: file.ProposalUSD, MaxDuration: file.ProposalDuration}
	assign(&l.GracePeriod, n.GracePeriod)
	assign(&l.MaxCostUSD, n.MaxCostUSD)
	assign(&l.MaxDuration, n.MaxDuration)
	const only = "%s: an agent can only tighten the limit of %v"
	switch {
	case l.MaxDuration <= 0:
		return l, invalid("max_duration", "must be above 0")
	case caller.Role == config.RoleAdmin:
	case l.GracePeriod < file.GracePeriod:
		return l, forbidden(only, "grace_period", file.GracePeriod)
	case l.MaxCostUSD > file.ProposalUSD:
		return l, forbidden(only, "max_cost_usd", file.ProposalUSD)
	case l.MaxDuration > file.ProposalDuration:
		return l, forbidden(only, "max_duration", file.ProposalDuration)
	}
	return l, nil
}

// Propose stores a proposal, which does nothing until it is started and activated.
func (c *Control) Propose(ctx context.Context, n NewProposal) (*Proposal, error) {
	limits, err := n.limits(c.settings().File.Budgets, CallerOf(ctx))
	if err != nil {
		return nil, err
	}
	p := &proposalState{ID: uuid.NewString(), Proposal: proposal.Proposal{Idea: n.Idea, Limits: limits, Status: proposal.Proposed}}
	err = c.update(ctx, func(tx *tx) error {
		p.Created, p.Proposer = tx.now, tx.caller.Name
		if today := c.proposalsWhere(func(p *proposalState) bool { return tx.now.Sub(p.Created) < 24*time.Hour }); len(today) >= maxDailyProposals {
			return conflict("%d proposals were made in the last 24 hours, the most that may be", len(today))
		}
		if n.Split != "" {
			s, err := tx.split(n.Split)
			if err != nil {
				return invalid("split", "%v", err)
			}
			p.SplitID = s.ID
		}
		if _, _, err := tx.vet(p); err != nil {
			return err
		}
		c.proposals.put(tx, p.ID, p)
		return nil
	})
	return c.presentProposal(ctx, p, err)
}

func (c *Control) proposalsWhere(keep func(*proposalState) bool) []*proposalState {
	return slices.DeleteFunc(c.proposals.all(), func(p *proposalState) bool { return !keep(p) })
}

func noProposal(id string) error { return notFound("there is no proposal %q", id) }

// changeProposal updates one proposal and returns it as it then is.
func (c *Control) changeProposal(ctx context.Context, id string, change func(*tx, *proposalState) error) (changed *proposalState, err error) {
	err = c.update(ctx, func(tx *tx) error {
		var ok bool
		if changed, ok = c.proposals.edit(tx, id); !ok {
			return noProposal(id)
		}
		c.trials.noteSpending(changed)
		return change(tx, changed)
	})
	if state, ok := errors.AsType[proposal.StateError](err); ok {
		return nil, conflict("%s", state)
	}
	return changed, err
}

// StartProposal opens the grace period, and tells the webhooks so that a person can veto.
func (c *Control) StartProposal(ctx context.Context, id string) (*Proposal, error) {
	p, err := c.changeProposal(ctx, id, func(tx *tx, p *proposalState) error {
		if err := p.Start(tx.now); err != nil {
			return err
		}
		s, _, err := tx.vet(p)
		if err != nil {
			return err
		}
		if s != nil {
			if other := c.proposalOn(s.ID); other != nil {
				return conflict("split %q takes one proposal at a time, and %s is %s", s.Spec.Name, other.ID, other.Status)
			}
			p.Revision = s.onlyRevision()
		}
		tx.event(p.SplitID, Event{
			Kind: "proposal_started", Announce: true, Reason: p.Hypothesis, Details: details(c.proposalView(p, nil)),
			Message: fmt.Sprintf("%s proposes to try %s %.200s against %.200s, for at most $%g and %s. It can be activated in %s unless vetoed: gateway proposals veto %s --reason REASON",
				p.Proposer, p.Param, p.VariantB, p.VariantA, p.MaxCostUSD, p.MaxDuration, p.GracePeriod, p.ID),
		})
		return nil
	})
	return c.presentProposal(ctx, p, err)
}

// ActivateProposal lets a proposal run, once nobody has vetoed it in its grace period.
func (c *Control) ActivateProposal(ctx context.Context, id string) (*Proposal, error) {
	p, err := c.changeProposal(ctx, id, func(tx *tx, p *proposalState) error {
		if err := p.Activate(tx.now); err != nil {
			return err
		}
		s, trial, err := tx.vet(p)
		if err == nil && s != nil {
			err = tx.beginTrial(p, s, trial)
		}
		tx.event(p.SplitID, Event{Kind: "proposal_activated", Announce: true, Message: "Activated " + p.title() + "."})
		return err
	})
	if err == nil && p.SplitID != "" {
		_ = c.budgets.Tick(ctx, time.Now()) // so that the first request finds a slice; else the next tick leases it
	}
	return c.presentProposal(ctx, p, err)
}

// Measured is the answer to a measurement.
type Measured struct {
	Delta          float64 `json:"delta" doc:"metric_b less metric_a."`
	VariantBBetter bool    `json:"variant_b_better" doc:"In this measurement alone."`
	Proposal
}

// Measurement is a stored measurement.
type Measurement struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	proposal.Measurement
}

// MeasureProposal adds a measurement. One whose cost breaks a limit is kept, and reverts the proposal.
func (c *Control) MeasureProposal(ctx context.Context, id string, m proposal.Measurement) (*Measured, error) {
	a := c.closingAnalysis(ctx, id, m.CostUSD > 0)
	p, err := c.changeProposal(ctx, id, func(tx *tx, p *proposalState) error {
		if err := p.Measure(m); err != nil {
			return err
		}
		record(tx, measurementsTable, p.ID+"/", Measurement{Time: tx.now, Measurement: m})
		why := p.Exceeded(tx.now)
		if day := c.Purse().Balances()[0]; why == "" && m.CostUSD > day.Left+1e-9 {
			why = dailyExceeded(day.USD)
		}
		if why == "" {
			return nil
		}
		return tx.endProposal(p, a, p.Revert(why, tx.now))
	})
	if err == nil && m.CostUSD > 0 {
		c.Purse().Add(m.CostUSD)
		_ = c.budgets.Tick(ctx, time.Now()) // else the next tick stores it
	}
	view, err := c.presentProposal(ctx, p, err)
	if err != nil {
		return nil, err
	}
	return &Measured{m.Delta(), p.FavoursB(m.Delta()), *view}, nil
}

// Conclusion is the body of a call to conclude a proposal.
type Conclusion struct {
	Verdict string `json:"verdict" maxLength:"10000" doc:"What was learned, for whoever searches the evidence later."`
}

// ConcludeProposal ends a running proposal with what was learned.
func (c *Control) ConcludeProposal(ctx context.Context, id, verdict string) (*Proposal, error) {
	if strings.TrimSpace(verdict) == "" {
		return nil, invalid("verdict", "say what was learned")
	}
	a := c.closingAnalysis(ctx, id, true)
	p, err := c.changeProposal(ctx, id, func(tx *tx, p *proposalState) error {
		return tx.endProposal(p, a, p.Conclude(verdict, tx.now))
	})
	return c.presentProposal(ctx, p, err)
}

// Veto is the body of a call to veto a proposal.
type Veto struct {
	Reason string `json:"reason,omitempty" maxLength:"10000" doc:"Why it must not go on."`
}

// VetoProposal ends any unfinished proposal. It does not wait for the latest figures.
func (c *Control) VetoProposal(ctx context.Context, id, reason string) (*Proposal, error) {
	if strings.TrimSpace(reason) == "" {
		return nil, invalid("reason", "say why it is vetoed")
	}
	a := c.closingAnalysis(ctx, id, false)
	p, err := c.changeProposal(ctx, id, func(tx *tx, p *proposalState) error {
		return tx.endProposal(p, a, p.Veto(reason, tx.now))
	})
	return c.presentProposal(ctx, p, err)
}

// closingAnalysis returns a proposal's analysis, or nil: a proposal must be
// able to end without one. With settle, it first takes in what this replica
// has answered and the fleet has spent.
func (c *Control) closingAnalysis(ctx context.Context, id string, settle bool) *experiment.Analysis {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	c.Refresh(ctx)
	p, ok := c.proposals.get(id)
	if !ok || c.Degraded() {
		return nil
	}
	if settle && c.budgets.Tick(ctx, time.Now()) == nil && p.Experiment != nil {
		_ = c.ledger.Sync(ctx) // the analysis is then a moment old
	}
	return c.proposalAnalysis(ctx, p)
}

// endProposal announces a proposal's end and keeps it as evidence, unless the move failed.
func (tx *tx) endProposal(p *proposalState, a *experiment.Analysis, move error) error {
	if move != nil {
		return move
	}
	if e := p.Experiment; e != nil && a != nil {
		_ = e.Conclude(a.Verdict, p.Verdict, tx.now) // it runs for as long as its proposal
	} else if e != nil {
		_ = e.Cancel(p.Verdict, tx.now)
	}
	view := tx.c.proposalView(p, a)
	tx.event(p.SplitID, Event{
		Kind: "proposal_" + string(p.Status), Announce: !p.Started.IsZero(), Reason: p.Verdict, Details: details(view),
		Message: fmt.Sprintf("The %s was %s.", p.title(), p.Status),
	})
	p.EvidenceKey = tx.keep(view.evidence())
	return nil
}

// Adoption is the body of a call to adopt a proposal's value.
type Adoption struct {
	Variant string `json:"variant,omitempty" enum:"variant_a,variant_b" doc:"Default: the winner on live traffic."`
}

// AdoptProposal makes one of an ended proposal's values the split's own: the
// named one, or by default the winner on live traffic.
func (c *Control) AdoptProposal(ctx context.Context, id, arm string) (*Proposal, error) {
	a := c.closingAnalysis(ctx, id, true)
	p, err := c.changeProposal(ctx, id, func(tx *tx, p *proposalState) error {
		switch {
		case p.SplitID == "":
			return conflict("the proposal names no split to change")
		case p.Experiment == nil || p.Status == proposal.Vetoed:
			return conflict("the proposal is %s, so it cannot be adopted", p.Status)
		case arm == "" && (a == nil || a.Winner == nil):
			return conflict("the proposal has no winner on live traffic: name the variant to adopt")
		case arm == "":
			arm = *a.Winner
		}
		if p.Status.Running() {
			if err := tx.endProposal(p, a, p.Conclude(arm+" was adopted.", tx.now)); err != nil {
				return err
			}
		}
		return tx.adoptValue(p, arm)
	})
	return c.presentProposal(ctx, p, err)
}

func (tx *tx) adoptValue(p *proposalState, arm string) error {
	s, _ := tx.c.states.edit(tx, p.SplitID)
	if s.Removed || s.onlyRevision() != p.Revision {
		return conflict("split %q has changed since the proposal ran on it", s.Spec.Name)
	}
	value := p.Values()[slices.Index(proposal.Arms[:], arm)]
	s.Spec.Variants[0], _ = p.Apply(s.Spec.Variants[0], value) // it ran with this value
	p.Adopted = arm
	tx.event(s.ID, Event{
		Kind: "proposal_adopted", Announce: true, Message: fmt.Sprintf("Adopted %.200s from %s.", value, p.title()),
	})
	return tx.validate(s)
}
