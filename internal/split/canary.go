package split

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Canary holds the settings of the canary strategy.
type Canary struct {
	Candidate          string    `json:"candidate,omitempty" doc:"Needed with more than two variants."`
	Stages             []float64 `json:"stages,omitempty" doc:"Percentages of traffic. Default 5, 25, 50, 100."`
	Start              float64   `json:"start,omitempty" doc:"The percentage to begin at."`
	Bake               Duration  `json:"bake,omitempty" doc:"The least time in a stage. Default 10m."`
	MinRequests        int       `json:"min_requests,omitempty" doc:"The least candidate requests in a stage. Default 100."`
	ErrorRateDelta     *float64  `json:"error_rate_delta,omitempty" doc:"Default 0.01."`
	LatencyP95Delta    Margin    `json:"latency_p95_delta,omitempty" doc:"Default 20%, and at least 25ms."`
	FirstTokenP95Delta Margin    `json:"first_token_p95_delta,omitempty" doc:"Like latency_p95_delta, for the first token. Off unless set."`
	CostDelta          Margin    `json:"cost_delta,omitempty" doc:"USD per request, or a percentage of the control's. Off unless set."`
	RewardDelta        *float64  `json:"reward_delta,omitempty" doc:"How far the mean reward may fall. Off unless set."`
}

// CanarySettings returns the split's canary settings with every default filled
// in. Its Stages begin at Start. Candidate is empty only if validation fails.
func (s *Spec) CanarySettings() Canary {
	var c Canary
	if s.Canary != nil {
		c = *s.Canary
	}
	if others := s.candidates(); c.Candidate == "" && len(others) == 1 {
		c.Candidate = others[0]
	}
	if len(c.Stages) == 0 {
		c.Stages = []float64{5, 25, 50, 100}
	}
	if c.Start > 0 {
		later := slices.DeleteFunc(slices.Clone(c.Stages), func(stage float64) bool { return stage <= c.Start })
		c.Stages = append([]float64{c.Start}, later...)
	}
	c.Bake = Duration(c.Bake.Or(10 * time.Minute))
	c.MinRequests = cmp.Or(c.MinRequests, 100)
	c.ErrorRateDelta = cmp.Or(c.ErrorRateDelta, new(0.01))
	c.LatencyP95Delta = cmp.Or(c.LatencyP95Delta, "20%")
	return c
}

// candidates names the variants that a canary could roll out.
func (s *Spec) candidates() []string {
	var names []string
	for i := range s.Variants {
		if i != s.Control() && s.Variants[i].Shadow == 0 {
			names = append(names, s.Variants[i].Name)
		}
	}
	return names
}

func (s *Spec) validateCanary() Problems {
	if s.EffectiveStrategy() != ByCanary {
		return nil
	}
	c := s.CanarySettings()
	var ps Problems
	ps.Check(s.checkCandidate(c.Candidate), "candidate")
	if c.MinRequests < 0 {
		ps.Addf("min_requests", "must be at least 1")
	}
	ps.Check(checkRateMargin(c.ErrorRateDelta), "error_rate_delta")
	ps.Check(checkRateMargin(c.RewardDelta), "reward_delta")
	_, err := c.LatencyP95Delta.Milliseconds()
	ps.Check(err, "latency_p95_delta")
	if c.FirstTokenP95Delta != "" {
		_, err = c.FirstTokenP95Delta.Milliseconds()
		ps.Check(err, "first_token_p95_delta")
	}
	if c.CostDelta != "" {
		_, err = c.CostDelta.Dollars()
		ps.Check(err, "cost_delta")
	}
	if s.Canary != nil {
		ps.Nest(s.Canary.validateStages())
	}
	return ps
}

func (s *Spec) checkCandidate(name string) error {
	switch others := s.candidates(); {
	case len(others) == 0:
		return errors.New("a canary needs a second variant, beside the control and any shadows")
	case name == "":
		return fmt.Errorf("name the variant to roll out: one of %q", others)
	case !slices.Contains(others, name):
		return fmt.Errorf("%q cannot be rolled out: name one of %q", name, others)
	}
	return nil
}

// checkRateMargin refuses 0 because no amount of traffic proves two rates equal.
func checkRateMargin(margin *float64) error {
	if margin != nil && !(*margin > 0 && *margin <= 1) {
		return errors.New("must be above 0 and at most 1: 0.01 allows one percentage point")
	}
	return nil
}

func (c *Canary) validateStages() Problems {
	refuse := func(message string, path ...string) Problems { return Problems{{path, message}} }
	const unjudged = "leaves no control to judge against: begin below 100"
	last := 100.0
	for i, stage := range c.Stages {
		switch {
		case !(stage > 0 && stage <= 100):
			return refuse("must be a percentage above 0 and at most 100", "stages", strconv.Itoa(i))
		case i > 0 && stage <= last:
			return refuse(fmt.Sprintf("must be above the stage before it, %g", last), "stages", strconv.Itoa(i))
		case i == 0 && stage == 100:
			return refuse("a first stage of 100 "+unjudged, "stages")
		}
		last = stage
	}
	switch {
	case c.Start == 100:
		return refuse("100 "+unjudged, "start")
	case !(c.Start >= 0 && c.Start <= last):
		return refuse(fmt.Sprintf("must be a percentage from 0 to the final stage, %g", last), "start")
	}
	return nil
}
