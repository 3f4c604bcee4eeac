// Package simulate runs a split through the gateway's own routing, counting and
// judging on a virtual clock, against variants whose true behaviour is given.
package simulate

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Scenario is a valid split and the world that it meets.
type Scenario struct {
	Spec    *split.Spec
	Catalog *split.Catalog
	// Truths has one entry per variant.
	Truths []Truth

	// Rate is the mean number of requests per second, which arrive at random.
	Rate float64
	// Tick is how often decisions are made.
	Tick time.Duration
	// A run ends undecided after Duration, or after Requests if that is not 0.
	Duration time.Duration
	Requests int

	// Entities is how many share the traffic of a sticky split. They differ in
	// how active, how error-prone and how slow they are.
	Entities int
	// Patience is how long clients wait for an answer. With 0 they never leave.
	Patience time.Duration
	// FeedbackRate is the share of successes that get feedback. It comes
	// FeedbackDelay later: on average, or exactly with FixedDelay.
	FeedbackRate  float64
	FeedbackDelay time.Duration
	FixedDelay    bool
	// FeatureScales are the ranges of LinUCB's features, which are uniform from 0. Default 1.
	FeatureScales []float64

	Outage Outage
	Noisy  NoisyEntity

	// Runs is how often to play the scenario. With 0, it is as many as take some seconds.
	Runs int
	Seed uint64
}

// Truth is how a variant really behaves.
type Truth struct {
	ErrorRate float64
	// HangRate is the share of requests that are never answered.
	HangRate float64
	// Latency is the median of a lognormal time whose logarithm has the deviation Spread.
	Latency time.Duration
	Spread  float64
	// TailRate is the share of requests that take four times as long.
	TailRate float64
	// Reward is the mean reward or accuracy of a success, to which Slopes add
	// their multiple of each context feature, scaled to run from 0 to 1.
	Reward float64
	Slopes []float64
	// Concentration makes rewards scores, the nearer their mean the higher it is. With 0 they are 0 or 1.
	Concentration float64
	// Cost is the mean of a lognormal cost in USD, or 0 if costs are unknown.
	Cost float64
}

// Outage is a period in which every variant fails at one rate.
type Outage struct {
	From, For time.Duration
	ErrorRate float64
}

// NoisyEntity sends a Share of all traffic, is first assigned to Variant, and fails at its own rate.
type NoisyEntity struct {
	Share, ErrorRate float64
	Variant          int
}

// The limits keep one run within seconds and its memory within reason.
const (
	maxRate     = 10_000
	maxEntities = 1_000_000
	maxRuns     = 1_000_000
)

// MaxDuration is the longest run.
const MaxDuration = 90 * 24 * time.Hour

// Validate names every value that is out of range.
func (s *Scenario) Validate() error {
	var problems []error
	within := func(name string, value, low, high float64) {
		if !(value >= low && value <= high) {
			problems = append(problems, fmt.Errorf("%s is %v, but must be from %v to %v", name, value, low, high))
		}
	}
	span := func(name string, d, least time.Duration) {
		if d < least || d > MaxDuration {
			problems = append(problems, fmt.Errorf("%s is %s, but must be from %s to 90d", name, split.Duration(d), least))
		}
	}
	within("the rate", s.Rate, 0.0001, maxRate)
	within("the number of runs", float64(s.Runs), 0, maxRuns)
	within("the number of requests", float64(s.Requests), 0, math.MaxInt32)
	within("the feedback rate", s.FeedbackRate, 0, 1)
	span("the duration", s.Duration, time.Second)
	span("the feedback delay", s.FeedbackDelay, 0)
	span("the patience", s.Patience, 0)
	if s.Spec.Sticky {
		within("the number of entities", float64(s.Entities), 1, maxEntities)
	}
	features := len(s.Spec.BanditSettings().ContextFeatures)
	for i, t := range s.Truths {
		of := fmt.Sprintf(" of %q", s.Spec.Variants[i].Name)
		within("the error rate"+of, t.ErrorRate, 0, 1)
		within("the hang rate"+of, t.HangRate, 0, 1)
		within("the reward"+of, t.Reward, 0, 1)
		within("the cost"+of, t.Cost, 0, 1000)
		within("the latency spread"+of, t.Spread, 0, 3)
		span("the latency"+of, t.Latency, time.Microsecond)
		within("the number of reward slopes"+of, float64(len(t.Slopes)), 0, float64(features))
		for _, slope := range t.Slopes {
			within("a reward slope"+of, slope, -1, 1)
		}
	}
	return errors.Join(problems...)
}

// meanReward takes features that run from 0 to 1.
func (t *Truth) meanReward(features []float64) float64 {
	mean := t.Reward
	for i, slope := range t.Slopes {
		mean += slope * features[i]
	}
	return min(max(mean, 0), 1)
}
