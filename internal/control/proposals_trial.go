package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/budget"
	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/proposal"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
)

// settleFor is how long after its end a proposal's calls may still be in flight.
const settleFor = 15 * time.Minute

// trials is this replica's part in the proposals that run on live traffic. The
// stored split is never touched, so however a trial ends, it is as before.
type trials struct {
	mu     sync.Mutex
	purses map[string]*budget.Purse // by proposal
	// routed holds the proposals that take traffic here.
	routed map[string]bool
}

func (c *Control) addProposals() {
	c.proposals = newCollection(c, "proposals", func(p *proposalState) string { return p.SplitID })
	c.trials = trials{purses: map[string]*budget.Purse{}, routed: map[string]bool{}}
	c.add(feature{
		adjust: (*tx).reviewProposal, tick: c.tendTrials, decide: c.enforceProposals, shape: c.shapeTrial,
		describe: func(s *SplitState, view *Split) {
			if p := c.proposalOn(s.ID); p != nil {
				view.Proposal = p.ID
			}
		},
	})
}

// proposalOn returns the started and unfinished proposal of a split, or nil.
func (c *Control) proposalOn(splitID string) *proposalState {
	for _, p := range c.proposals.of(splitID) {
		if p.Status == proposal.GracePeriod || p.Status.Running() {
			return p
		}
	}
	return nil
}

// onlyRevision returns the revision of a split's single variant, or "" if it has more.
func (s *SplitState) onlyRevision() string {
	if len(s.Spec.Variants) != 1 {
		return ""
	}
	return s.Revisions[s.Spec.Variants[0].Name]
}

// vet checks a proposal against the file and its split as they are now. It
// returns that split, if any, and the form in which it would run.
func (tx *tx) vet(p *proposalState) (s *SplitState, trial *split.Spec, err error) {
	file, catalog := tx.c.settings().File, tx.c.settings().Catalog
	if problems := p.Check(file.Proposals.Forbidden); len(problems) > 0 {
		return nil, nil, problems
	}
	if p.SplitID == "" {
		return nil, nil, nil
	}
	if p.Param, err = p.LiveParam(file.Proposals.Allowed); err != nil {
		return nil, nil, invalid("param", "%v", err)
	}
	switch s, _ = tx.c.states.edit(tx, p.SplitID); {
	case s.Removed:
		return nil, nil, conflict("the proposal's split was deleted")
	case len(s.Spec.Variants) != 1:
		return nil, nil, invalid("split", "%q has %d variants, and a proposal needs a split with a single one", s.Spec.Name, len(s.Spec.Variants))
	}
	trial, problems := p.Trial(&s.Spec)
	if len(problems) > 0 {
		return nil, nil, problems
	}
	for _, problem := range slices.Concat(config.CheckSplit(trial, catalog), p.experimentSpec().Validate(trial)) {
		if path := problem.Path; len(path) > 1 && path[0] == "variants" {
			problem.Path = []string{map[string]string{"0": proposal.Arms[0], "1": proposal.Arms[1]}[path[1]]}
		}
		problems = append(problems, problem)
	}
	if trial.Variants[0].Revision(catalog) == trial.Variants[1].Revision(catalog) {
		problems.Addf(proposal.Arms[1], "does the same as %s", proposal.Arms[0])
	}
	if len(problems) > 0 {
		return nil, nil, problems
	}
	return s, trial, nil
}

func (p *proposalState) experimentSpec() *split.ExperimentSpec {
	return &split.ExperimentSpec{Name: p.ID, PrimaryMetric: p.PrimaryMetric}
}

// beginTrial starts the experiment of a proposal whose spending can be bounded.
func (tx *tx) beginTrial(p *proposalState, s *SplitState, trial *split.Spec) (err error) {
	settings := tx.c.settings()
	if !s.running() {
		return conflict("split %q is %s, and must be running first", s.Spec.Name, s.Status)
	}
	if day := tx.c.budgetStatus(); day.Exhausted && day.DailyUSD > 0 {
		return conflict("today's budget, daily_usd of $%g, is spent", day.DailyUSD)
	}
	var arms []split.Arm
	for _, v := range trial.Variants {
		backend, model := settings.Upstreams[v.Backend], cmp.Or(v.Model, trial.Match.Model)
		// Where the client names the model, the requests that name an unpriced one are left out.
		if _, priced := backend.Price([]byte(model)); !priced && (model != "" || len(backend.Spec.Prices) == 0) {
			return conflict("model %q has no price under backend %q, so its cost could not be bounded (0 is a price)", cmp.Or(model, "*"), v.Backend)
		}
		arms = append(arms, split.Arm{Name: v.Name, Revision: v.Revision(settings.Catalog)})
	}
	if p.Experiment, err = experiment.New(p.ID, s.ID, *p.experimentSpec(), trial, tx.now); err != nil {
		return err
	}
	return p.Experiment.Start(trial, arms, tx.now)
}

// reviewProposal reverts a proposal whose split is no longer the one that was announced.
func (tx *tx) reviewProposal(_, after *SplitState) {
	held := tx.c.proposalOn(after.ID)
	if held == nil {
		return
	}
	p, _ := tx.c.proposals.edit(tx, held.ID)
	var why string
	switch {
	case after.Removed:
		why = "Its split was deleted."
	case after.onlyRevision() != p.Revision:
		why = "Its split was changed."
	case p.Status.Running() && !after.running():
		why = "Its split was stopped."
	default:
		return
	}
	tx.c.trials.noteSpending(p)
	_ = tx.endProposal(p, nil, p.Revert(why, tx.now)) // unless this transaction has ended it
}

// takesTraffic is judged by each replica, so that a time limit needs no leader.
// While the store is away, a veto could not be heard.
func (c *Control) takesTraffic(p *proposalState, now time.Time) bool {
	return p.Status.Running() && p.Exceeded(now) == "" && !c.Degraded()
}

func (c *Control) shapeTrial(s *SplitState, in *routing.Input) {
	p := c.proposalOn(s.ID)
	if p == nil || !c.takesTraffic(p, time.Now()) || len(in.Spec.Variants) != 1 {
		return
	}
	catalog := c.settings().Catalog
	trial, problems := p.Trial(in.Spec)
	otherwise, err := routing.Compile(*in, catalog)
	if len(problems) > 0 || err != nil || missingFrom(catalog, trial) != nil {
		return
	}
	// A salt of its own keeps the trial's claims apart from the split's.
	in.Spec, in.Salt, in.Shares, in.Best = trial, xxhash.Sum64String(p.ID), nil, nil
	in.Counting = split.Counting{Experiments: []string{p.ID}, ZeroAfter: in.Counting.ZeroAfter}
	in.Purse, in.Otherwise = c.proposalPurse(p), otherwise
}

func budgetKey(proposalID string) string { return "proposal/" + proposalID }

// proposalPurse draws on what measurements have left of the proposal's budget, and on the day's.
func (c *Control) proposalPurse(p *proposalState) *budget.Purse {
	own := budget.Limit{Key: budgetKey(p.ID)}
	if p.Status.Running() {
		own.USD = max(0, p.MaxCostUSD-p.ReportedUSD)
	}
	purse := c.budgets.Purse(own, budget.Day(c.settings().File.Budgets.DailyUSD))
	c.trials.mu.Lock()
	defer c.trials.mu.Unlock()
	c.trials.purses[p.ID] = purse
	return purse
}

// noteSpending brings a proposal's cost up to what this replica knows of the fleet's.
func (t *trials) noteSpending(p *proposalState) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if purse := t.purses[p.ID]; purse != nil {
		p.TrafficUSD = max(p.TrafficUSD, purse.Balances()[0].Spent)
	}
}

// spending returns the proposals that may still cost something on live traffic.
func (c *Control) spending(now time.Time) []*proposalState {
	return c.proposalsWhere(func(p *proposalState) bool {
		return p.Experiment != nil && (p.Status.Running() || now.Sub(p.Ended) < settleFor)
	})
}

// tendTrials keeps each trial's purse, and has its split routed anew when it must pause or stop.
func (c *Control) tendTrials(_ context.Context, now time.Time) {
	routed := map[string]bool{}
	for _, p := range c.spending(now) {
		c.proposalPurse(p)
		if routed[p.ID] = c.takesTraffic(p, now); routed[p.ID] != c.trials.routed[p.ID] || (p.Status.Running() && !routed[p.ID]) {
			c.reshape(p.SplitID)
		}
	}
	c.trials.mu.Lock()
	defer c.trials.mu.Unlock()
	for id := range c.trials.routed {
		if _, kept := routed[id]; !kept {
			c.budgets.Retire(budgetKey(id))
			delete(c.trials.purses, id)
		}
	}
	c.trials.routed = routed
}

func dailyExceeded(usd float64) string {
	return fmt.Sprintf("It exceeded what was left of the daily budget, daily_usd of $%g.", usd)
}

// breach says why a running proposal may not go on, or returns "".
func (c *Control) breach(held *proposalState, a *experiment.Analysis, now time.Time) string {
	p := *held
	c.trials.noteSpending(&p)
	if why := p.Exceeded(now); why != "" || p.SplitID == "" || !p.Status.Running() {
		return why
	}
	if why := p.Harm(outcomes(a)); why != "" {
		return why
	}
	switch spent, exhausted := c.proposalPurse(&p).Exhausted(); {
	case !exhausted || (spent.USD == 0 && !c.costsMoney(&p)):
		return ""
	case spent.Daily:
		return dailyExceeded(spent.USD)
	}
	return fmt.Sprintf("Its budget, max_cost_usd of $%g, cannot pay for another request.", p.MaxCostUSD)
}

// outcomes reads a trial's analysis, which may be nil.
func outcomes(a *experiment.Analysis) (arms [2]proposal.Outcomes) {
	if a != nil {
		for n, t := range a.Traffic {
			arms[n] = proposal.Outcomes{Requests: t.Requests, Errors: t.Errors}
		}
	}
	return arms
}

// costsMoney reports whether any model of the proposal's backend has a price above 0.
func (c *Control) costsMoney(p *proposalState) bool {
	s, _ := c.states.get(p.SplitID)
	if backend := c.settings().Catalog.Backends[s.Spec.Variants[0].Backend]; backend != nil {
		for _, price := range backend.Prices {
			if price.Input > 0 || price.Output > 0 {
				return true
			}
		}
	}
	return false
}

// enforceProposals leaves whatever fails to the next tick.
func (c *Control) enforceProposals(ctx context.Context, now time.Time) {
	if c.Degraded() {
		return
	}
	for _, p := range c.proposalsWhere(func(p *proposalState) bool { return p.Status.Running() }) {
		if c.breach(p, c.proposalAnalysis(ctx, p), now) == "" {
			continue
		}
		a := c.closingAnalysis(ctx, p.ID, true)
		_, _ = c.changeProposal(ctx, p.ID, func(tx *tx, p *proposalState) error {
			if why := c.breach(p, a, tx.now); why != "" {
				return tx.endProposal(p, a, p.Revert(why, tx.now))
			}
			return nil
		})
	}
	for _, held := range c.spending(now) {
		settled := *held
		if c.trials.noteSpending(&settled); held.Status.Ended() && settled.TrafficUSD > held.TrafficUSD {
			a := c.proposalAnalysis(ctx, held)
			_, _ = c.changeProposal(ctx, held.ID, func(tx *tx, p *proposalState) error {
				tx.amend(p.EvidenceKey, c.proposalView(p, a).evidence(), p.Ended)
				return nil
			})
		}
	}
}
