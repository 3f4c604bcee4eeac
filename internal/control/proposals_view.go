package control

import (
	"context"
	"fmt"
	"time"

	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/proposal"
	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Proposal is the API form of a proposal.
type Proposal struct {
	ID     string          `json:"id"`
	Status proposal.Status `json:"status" enum:"proposed,grace_period,active,monitoring,concluded,vetoed,reverted"`
	Split  *string         `json:"split"`
	proposal.Idea
	proposal.Limits
	Proposer string  `json:"proposer"`
	CostUSD  float64 `json:"cost_usd" doc:"Of live requests, and as reported with measurements."`
	Verdict  *string `json:"verdict" doc:"What was learned, why it was vetoed, or which limit reverted it."`
	Adopted  string  `json:"adopted,omitempty" doc:"The value that an admin made the split's own."`

	CreatedAt   time.Time  `json:"created_at"`
	StartedAt   *time.Time `json:"started_at"`
	GraceEndsAt *time.Time `json:"grace_ends_at"`
	ActivatedAt *time.Time `json:"activated_at"`
	ExpiresAt   *time.Time `json:"expires_at"`
	EndedAt     *time.Time `json:"ended_at"`

	Summary  PairedSummary        `json:"summary" doc:"Of the measurements."`
	Analysis *experiment.Analysis `json:"analysis,omitempty" doc:"Of live traffic."`
}

// PairedSummary sums up a proposal's measurements.
type PairedSummary struct {
	Measurements int64     `json:"measurements"`
	MeanA        *float64  `json:"mean_a"`
	MeanB        *float64  `json:"mean_b"`
	MeanDelta    *float64  `json:"mean_delta"`
	Interval     []float64 `json:"interval" doc:"95%, of the mean delta: low, high. Valid however often it is looked at."`
	Better       *string   `json:"better" doc:"The variant that the interval favours, once it excludes 0."`
}

func summarisePairs(p *proposal.Proposal) PairedSummary {
	meanA := p.SumA / p.Pairs.N
	s := PairedSummary{
		Measurements: int64(p.Pairs.N),
		MeanA:        tally.Known(meanA), MeanB: tally.Known(meanA + p.Pairs.Mean()), MeanDelta: tally.Known(p.Pairs.Mean()),
	}
	i := p.Pairs.WatchedInterval()
	if p.Pairs.N < stats.MinPairs || tally.Known(i.Low) == nil {
		return s
	}
	s.Interval = []float64{i.Low, i.High}
	if i.Low > 0 || i.High < 0 {
		if s.Better = new(proposal.Arms[0]); p.FavoursB(i.Estimate) {
			s.Better = new(proposal.Arms[1])
		}
	}
	return s
}

func (c *Control) proposalView(stored *proposalState, a *experiment.Analysis) *Proposal {
	p := *stored
	c.trials.noteSpending(&p)
	view := &Proposal{
		ID: p.ID, Status: p.Status, Idea: p.Idea, Limits: p.Limits, Proposer: p.Proposer, CostUSD: p.CostUSD(), Adopted: p.Adopted,
		CreatedAt: p.Created, Summary: summarisePairs(&p.Proposal), Analysis: a,
	}
	if s, ok := c.states.get(p.SplitID); ok {
		view.Split = &s.Spec.Name
	}
	if !p.Started.IsZero() {
		view.StartedAt, view.GraceEndsAt = &p.Started, new(p.GraceEnds())
	}
	if !p.Activated.IsZero() {
		view.ActivatedAt, view.ExpiresAt = &p.Activated, new(p.Deadline())
	}
	if p.Status.Ended() {
		view.EndedAt, view.Verdict = &p.Ended, &p.Verdict
	}
	return view
}

func (p *Proposal) evidence() Evidence {
	type settings struct {
		proposal.Idea
		proposal.Limits
	}
	e := Evidence{
		Kind: "proposal", ID: p.ID, Name: p.Param, Verdict: fmt.Sprintf("%s: %s", p.Status, *p.Verdict),
		Settings: details(settings{p.Idea, p.Limits}), Result: details(p), CostUSD: &p.CostUSD,
	}
	assign(&e.Split, p.Split)
	return e
}

// proposalAnalysis returns nil without live traffic, and while the store is away.
func (c *Control) proposalAnalysis(ctx context.Context, p *proposalState) *experiment.Analysis {
	if p.Experiment == nil {
		return nil
	}
	a := c.presentExperiments(ctx, p.Experiment)[0].Result
	if a != nil && p.Status.Running() && a.Progress.Sample == 0 {
		a.Notes = append(a.Notes, "A request takes part only if it has the variables of any template, and its cost can be bounded: "+
			"it needs a priced model, and an output limit of its own or max_output_tokens beside that price.")
	}
	return a
}

// presentProposal passes on the error of the call that yielded p.
func (c *Control) presentProposal(ctx context.Context, p *proposalState, err error) (*Proposal, error) {
	if err != nil {
		return nil, err
	}
	return c.proposalView(p, c.proposalAnalysis(ctx, p)), nil
}

// Proposal returns a proposal with its latest figures.
func (c *Control) Proposal(ctx context.Context, id string) (*Proposal, error) {
	p, ok := c.proposals.get(id)
	if !ok {
		return nil, noProposal(id)
	}
	return c.presentProposal(ctx, p, nil)
}

// ProposalQuery selects proposals.
type ProposalQuery struct {
	ListQuery
	Status proposal.Status `query:"status" enum:"proposed,grace_period,active,monitoring,concluded,vetoed,reverted"`
	Open   bool            `query:"open" doc:"Only those that have not ended."`
	Split  string          `query:"split" doc:"A split's name or id."`
}

var proposalListing = listing[*proposalState]{
	id: func(p *proposalState) string { return p.ID },
	text: func(p *proposalState) []string {
		return []string{p.ID, p.Param, p.Hypothesis, p.Verdict, p.Proposer, string(p.Status), string(p.VariantA), string(p.VariantB)}
	},
	sorts: map[string]func(*proposalState) string{
		"created_at": func(p *proposalState) string { return timeKey(p.Created) },
		"param":      func(p *proposalState) string { return p.Param },
		"status":     func(p *proposalState) string { return string(p.Status) },
	},
	defaultSort: "-created_at",
}

// Proposals lists proposals, by default the newest first.
func (c *Control) Proposals(ctx context.Context, q ProposalQuery) (views Page[*Proposal], err error) {
	s := &SplitState{}
	if q.Split != "" {
		if s, err = c.pastSplit(q.Split); err != nil {
			return views, err
		}
	}
	page, err := proposalListing.page(c.proposalsWhere(func(p *proposalState) bool {
		return (q.Split == "" || p.SplitID == s.ID) && (q.Status == "" || p.Status == q.Status) && (!q.Open || !p.Status.Ended())
	}), q.ListQuery)
	views = Page[*Proposal]{Items: make([]*Proposal, len(page.Items)), NextCursor: page.NextCursor}
	for i, p := range page.Items {
		views.Items[i] = c.proposalView(p, c.proposalAnalysis(ctx, p))
	}
	return views, err
}

var measurementListing = listing[Measurement]{
	id:          func(m Measurement) string { return m.ID },
	text:        func(m Measurement) []string { return []string{fmt.Sprint(m.MetricA, m.MetricB)} },
	sorts:       map[string]func(Measurement) string{"time": func(m Measurement) string { return timeKey(m.Time) }},
	defaultSort: "-time",
}

// Measurements lists a proposal's measurements, by default the newest first.
func (c *Control) Measurements(ctx context.Context, id string, q ListQuery) (Page[Measurement], error) {
	if _, ok := c.proposals.get(id); !ok {
		return Page[Measurement]{}, noProposal(id)
	}
	all, err := records(ctx, c, measurementsTable, id, func(m *Measurement, key string) { m.ID = key })
	if err != nil {
		return Page[Measurement]{}, err
	}
	return measurementListing.page(all, q)
}
