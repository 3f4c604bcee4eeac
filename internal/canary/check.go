package canary

import (
	"time"

	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Check is one look at a stage, with all that it rests on.
type Check struct {
	Time        time.Time   `json:"time"`
	Action      Action      `json:"action" enum:"hold,advance,rollback,stay" doc:"stay: a final stage below 100% has passed."`
	Reason      string      `json:"reason" doc:"Why, and for a hold what to do about it."`
	Percentage  float64     `json:"percentage" doc:"The candidate's share in the stage that was judged."`
	Provisional bool        `json:"provisional,omitempty" doc:"An advance on estimates alone, which a later stage has to confirm."`
	Manual      bool        `json:"manual,omitempty" doc:"An operator decided, whatever the guardrails say."`
	Requests    int         `json:"requests" doc:"Those that the candidate has answered in the stage, well or badly."`
	Guardrails  []Guardrail `json:"guardrails"`
}

// Guardrail is where one metric stands.
type Guardrail struct {
	Metric    Metric  `json:"metric" enum:"error_rate,latency_p95,unanswered_rate,first_token_p95,cost,reward"`
	Unit      string  `json:"unit" enum:"ratio,ms,usd"`
	Status    Status  `json:"status" enum:"passed,undecided,failed,no_data"`
	Margin    float64 `json:"margin" doc:"How much worse than the control the candidate may be."`
	Candidate Reading `json:"candidate"`
	Control   Reading `json:"control"`
	WorseBy   Bounded `json:"worse_by" doc:"How much worse the candidate is. A value above the margin with low above 0 rolls back; high within the margin passes."`
}

// Status is the finding of one guardrail.
type Status string

// The findings.
const (
	Passed    Status = "passed"
	Undecided Status = "undecided"
	Failed    Status = "failed"
	NoData    Status = "no_data"
)

// Bounded is an estimate and its bounds. Null is unknown or unbounded.
type Bounded struct {
	Value *float64 `json:"value"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`
}

// Reading is one variant's value of a metric.
type Reading struct {
	Bounded
	Count   int `json:"count" doc:"The observations behind the value."`
	Buckets int `json:"buckets" doc:"How many of 64 independent groups they fall into. Few means few entities."`
}

// Check judges the current stage of a canary that is progressing or paused.
func (j *Judge) Check(s *State, e *Evidence, now time.Time) Check {
	guardrails := j.guardrails(e)
	v := j.decide(s, e, guardrails)
	check := Check{Time: now, Action: v.action, Percentage: s.Percentage, Provisional: v.provisional, Requests: e.requests()}
	for i := range guardrails {
		g := &guardrails[i]
		check.Guardrails = append(check.Guardrails, j.report(g, g == v.culprit))
	}
	check.Reason = j.explain(s, e, &check)
	return check
}

func (j *Judge) report(g *guardrail, culprit bool) Guardrail {
	r := Guardrail{Metric: g.metric, Unit: wording[g.metric].unit, Status: NoData, Margin: g.margin}
	boundary := stats.Boundary(max(1, g.candidate.count), rollbackTuning, j.alpha)
	r.Candidate, r.Control = reading(g.metric, g.candidate, boundary), reading(g.metric, g.control, boundary)
	if !g.measured() {
		return r
	}
	worse := g.bounds(boundary)
	worse.High = g.bounds(advanceBoundary(g)).High
	r.WorseBy = bounded(worse)
	switch {
	case culprit || j.breached(g):
		r.Status = Failed
	case cleared(g):
		r.Status = Passed
	default:
		r.Status = Undecided
	}
	return r
}

func reading(metric Metric, s side, boundary float64) Reading {
	if s.count <= 0 {
		return Reading{}
	}
	i := s.bounds(boundary)
	if metric == Reward { // judged by its shortfall from 1
		i = stats.Interval{Estimate: 1 - i.Estimate, Low: 1 - i.High, High: 1 - i.Low}
	}
	return Reading{Bounded: bounded(i), Count: int(s.count), Buckets: s.buckets}
}

func bounded(i stats.Interval) Bounded {
	return Bounded{tally.Known(i.Estimate), tally.Known(i.Low), tally.Known(i.High)}
}
