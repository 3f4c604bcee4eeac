// Package proposal is the state machine of a governed test of one parameter,
// and the rules on what may be proposed. It does no I/O.
package proposal

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
)

// Status is where a proposal is in its life.
type Status string

// The statuses.
const (
	Proposed    Status = "proposed"
	GracePeriod Status = "grace_period"
	Active      Status = "active"
	Monitoring  Status = "monitoring"
	Concluded   Status = "concluded"
	Vetoed      Status = "vetoed"
	Reverted    Status = "reverted"
)

// Running reports whether the proposal takes traffic and measurements.
func (s Status) Running() bool { return s == Active || s == Monitoring }

// Ended reports whether nothing more can happen to the proposal.
func (s Status) Ended() bool { return s == Concluded || s == Vetoed || s == Reverted }

// Idea is what is proposed.
type Idea struct {
	Param         string          `json:"param" minLength:"1" maxLength:"200" doc:"What to vary. On a split: model, system_prompt, template, or a sampling parameter such as temperature."`
	VariantA      json.RawMessage `json:"variant_a" doc:"The baseline value. On a split, null means as it is now."`
	VariantB      json.RawMessage `json:"variant_b" doc:"The value to try."`
	Hypothesis    string          `json:"hypothesis" minLength:"1" maxLength:"10000" doc:"What you expect, and why."`
	PrimaryMetric split.Metric    `json:"primary_metric,omitempty" enum:"success_rate,accuracy,reward,custom,latency,tokens,cost" doc:"What decides on live traffic. Default success_rate. For latency, tokens and cost, lower is better."`
}

// Limits bound what a proposal can do.
type Limits struct {
	GracePeriod split.Duration `json:"grace_period"`
	MaxCostUSD  float64        `json:"max_cost_usd"`
	MaxDuration split.Duration `json:"max_duration"`
}

// Proposal is the stored state of a proposal.
type Proposal struct {
	Idea
	Limits
	Status  Status `json:"status"`
	Verdict string `json:"verdict,omitempty"`

	Created   time.Time `json:"created"`
	Started   time.Time `json:"started,omitzero"`
	Activated time.Time `json:"activated,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`

	// Pairs sums each measurement's b less a, and SumA its a.
	Pairs stats.Paired `json:"pairs,omitzero"`
	SumA  float64      `json:"sum_a,omitempty"`
	// ReportedUSD came with measurements, and TrafficUSD was spent on live requests.
	ReportedUSD float64 `json:"reported_usd,omitempty"`
	TrafficUSD  float64 `json:"traffic_usd,omitempty"`
}

// StateError says that a proposal's state does not allow a move.
type StateError string

func (e StateError) Error() string { return string(e) }

func (p *Proposal) need(move string, allowed ...Status) error {
	if slices.Contains(allowed, p.Status) {
		return nil
	}
	return StateError(fmt.Sprintf("the proposal is %s, so it cannot be %s", p.Status, move))
}

// Start opens the time for a veto.
func (p *Proposal) Start(now time.Time) error {
	if err := p.need("started", Proposed); err != nil {
		return err
	}
	p.Status, p.Started = GracePeriod, now
	return nil
}

// GraceEnds is the earliest time of activation.
func (p *Proposal) GraceEnds() time.Time { return p.Started.Add(time.Duration(p.GracePeriod)) }

// Deadline is when a running proposal is reverted.
func (p *Proposal) Deadline() time.Time { return p.Activated.Add(time.Duration(p.MaxDuration)) }

// Activate lets the proposal run, once its grace period is over.
func (p *Proposal) Activate(now time.Time) error {
	if err := p.need("activated", GracePeriod); err != nil {
		return err
	}
	if left := p.GraceEnds().Sub(now); left > 0 {
		return StateError(fmt.Sprintf("the proposal is in its grace_period, with %s left for a veto",
			split.Duration((left + time.Second - 1).Truncate(time.Second))))
	}
	p.Status, p.Activated = Active, now
	return nil
}

// Measurement is one paired observation of both values.
type Measurement struct {
	MetricA float64 `json:"metric_a" minimum:"-1e100" maximum:"1e100" doc:"What variant_a scored."`
	MetricB float64 `json:"metric_b" minimum:"-1e100" maximum:"1e100" doc:"What variant_b scored."`
	CostUSD float64 `json:"cost_usd,omitempty" minimum:"0" maximum:"1e6" doc:"What taking it cost, beside live traffic. It counts against the budgets."`
}

// Delta is b less a.
func (m Measurement) Delta() float64 { return m.MetricB - m.MetricA }

// FavoursB reports whether a difference of b less a speaks for variant_b.
func (p *Proposal) FavoursB(delta float64) bool {
	return delta != 0 && (delta < 0) == p.PrimaryMetric.LowerIsBetter()
}

// Measure adds a measurement. Its cost counts even if that breaks the limit,
// since it has been spent.
func (p *Proposal) Measure(m Measurement) error {
	if err := p.need("measured", Active, Monitoring); err != nil {
		return err
	}
	p.Status = Monitoring
	p.Pairs.Add(m.Delta())
	p.SumA += m.MetricA
	p.ReportedUSD += m.CostUSD
	return nil
}

// CostUSD is all that the proposal has cost, in whole billionths so that
// twenty times 0.1 is not over 2.
func (p *Proposal) CostUSD() float64 { return math.Round((p.ReportedUSD+p.TrafficUSD)*1e9) / 1e9 }

// Exceeded says which of its own limits a running proposal has passed, or returns "".
func (p *Proposal) Exceeded(now time.Time) string {
	switch {
	case !p.Status.Running():
		return ""
	case p.CostUSD() > p.MaxCostUSD:
		return fmt.Sprintf("Its cost of $%.4g exceeded its budget, max_cost_usd of $%g.", p.CostUSD(), p.MaxCostUSD)
	case !now.Before(p.Deadline()):
		return fmt.Sprintf("It reached its time limit, max_duration of %s.", p.MaxDuration)
	}
	return ""
}

// Conclude ends a running proposal with what was learned.
func (p *Proposal) Conclude(verdict string, now time.Time) error {
	return p.end(Concluded, verdict, now, Active, Monitoring)
}

// Veto ends any unfinished proposal.
func (p *Proposal) Veto(reason string, now time.Time) error {
	return p.end(Vetoed, reason, now, Proposed, GracePeriod, Active, Monitoring)
}

// Revert ends a started proposal that may not go on.
func (p *Proposal) Revert(why string, now time.Time) error {
	return p.end(Reverted, why, now, GracePeriod, Active, Monitoring)
}

func (p *Proposal) end(as Status, verdict string, now time.Time, from ...Status) error {
	if err := p.need(string(as), from...); err != nil {
		return err
	}
	p.Status, p.Verdict, p.Ended = as, verdict, now
	return nil
}
