// Package canary judges a staged rollout by evidence and keeps its state. It
// does no I/O and takes the time as an argument, so that the gateway and its
// simulations run the same code.
package canary

import (
	"slices"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

const (
	// A rollback is tuned to come early. Its error is shared by all stages and guardrails.
	rollbackTuning = 20
	rollbackAlpha  = 0.1
	// An advance has to be right about every guardrail, so its error is not shared.
	advanceTuning = 200
	advanceAlpha  = 0.1

	// With fewer buckets than these, a few entities could pass for the whole variant.
	rollbackBuckets = 5
	advanceBuckets  = 20

	// A candidate this much worse after so many requests is broken, however few its entities.
	brokenExcess   = 0.5
	brokenRequests = 20

	// A candidate that fails more than this proves nothing by matching the control.
	outageRate = 0.5
)

// Action is what a check decides.
type Action string

// The actions.
const (
	Hold     Action = "hold"
	Advance  Action = "advance"
	Rollback Action = "rollback"
	// Stay means that a final stage below 100% has passed.
	Stay Action = "stay"
)

// Evidence is the traffic that started within one stage.
type Evidence struct {
	Candidate, Control tally.StageArm
	// Age is how long the stage has run.
	Age time.Duration
}

// Judge applies the settings of one definition of a split.
type Judge struct {
	settings                  split.Canary
	latency, firstToken, cost split.Allowance
	// judged counts the stages below 100%.
	judged int
	alpha  float64
}

// NewJudge returns the judge of a valid split.
func NewJudge(spec *split.Spec) *Judge {
	c := spec.CanarySettings()
	j := &Judge{settings: c, judged: len(c.Stages)}
	if slices.Contains(c.Stages, 100) {
		j.judged--
	}
	// Validation has refused margins that do not parse, and unset ones are not read.
	j.latency, _ = c.LatencyP95Delta.Milliseconds()
	j.firstToken, _ = c.FirstTokenP95Delta.Milliseconds()
	j.cost, _ = c.CostDelta.Dollars()
	guardrails := 3.0 // errors, latency and unanswered requests
	for _, set := range []bool{c.FirstTokenP95Delta != "", c.CostDelta != "", c.RewardDelta != nil} {
		if set {
			guardrails++
		}
	}
	j.alpha = rollbackAlpha / (float64(j.judged) * guardrails)
	return j
}

// verdict is an action before it is put into words.
type verdict struct {
	action Action
	// provisional marks an advance on estimates alone, which a later stage has to confirm.
	provisional bool
	// culprit caused a rollback.
	culprit *guardrail
}

// Decide returns the action of [Judge.Check] alone, for a fraction of its work.
func (j *Judge) Decide(s *State, e *Evidence) Action { return j.decide(s, e, j.guardrails(e)).action }

func (j *Judge) decide(s *State, e *Evidence, guardrails []guardrail) verdict {
	bake := time.Duration(j.settings.Bake)
	for i := range guardrails {
		if g := &guardrails[i]; j.breached(g) || e.Age >= bake && broken(g) {
			return verdict{action: Rollback, culprit: g}
		}
	}
	ready := s.Phase == Progressing && e.Age >= bake && e.requests() >= j.settings.MinRequests
	switch {
	case !ready || e.outage() || slices.ContainsFunc(guardrails, func(g guardrail) bool { return !g.measured() || g.excess() > g.margin }):
	case !slices.ContainsFunc(guardrails, func(g guardrail) bool { return !cleared(&g) }):
		return verdict{action: j.pass(s)}
	case e.Age >= 2*bake && s.Stage < j.judged-1:
		return verdict{action: Advance, provisional: true}
	}
	return verdict{action: Hold}
}

// pass is what follows when the current stage has passed.
func (j *Judge) pass(s *State) Action {
	if s.Stage == len(j.settings.Stages)-1 {
		return Stay
	}
	return Advance
}

// requests counts the candidate's requests that it has answered, well or badly.
func (e *Evidence) requests() int {
	n, _ := e.Candidate.Errors.Totals()
	return int(n)
}

// outage reports that the candidate fails most of its requests.
func (e *Evidence) outage() bool {
	n, failed := e.Candidate.Errors.Totals()
	return failed > outageRate*n
}

func (j *Judge) rollbackBoundary(g *guardrail) float64 {
	return stats.Boundary(g.candidate.count, rollbackTuning, j.alpha)
}

func advanceBoundary(g *guardrail) float64 {
	return stats.Boundary(g.candidate.count, advanceTuning, advanceAlpha)
}

// breached reports that the candidate looks worse than the margin allows, and
// is provably worse at all.
func (j *Judge) breached(g *guardrail) bool {
	if !g.measured() || g.buckets() < rollbackBuckets || g.excess() <= g.margin {
		return false
	}
	low := g.bounds(j.rollbackBoundary(g)).Low
	if g.metric == Unanswered {
		return low > g.margin // a slightly slower candidate really has more requests in flight
	}
	return low > 0
}

func broken(g *guardrail) bool {
	return (g.metric == ErrorRate || g.metric == Unanswered) && g.measured() && g.buckets() < rollbackBuckets &&
		g.candidate.count >= brokenRequests && g.excess() >= brokenExcess && g.excess() > g.margin
}

// cleared reports that the candidate is provably within the margin. Unanswered
// requests need only look so: those in flight would keep their bounds wide.
func cleared(g *guardrail) bool {
	if !g.measured() || g.excess() > g.margin {
		return false
	}
	return g.metric == Unanswered || g.buckets() >= advanceBuckets && g.bounds(advanceBoundary(g)).High <= g.margin
}
