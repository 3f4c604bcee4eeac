package tally

import (
	"fmt"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
)

// Where a bandit's sums lie in an arm's row of outcomes. The first two have a cell per bucket.
const (
	banditEnded = iota * Buckets
	banditFailures
	banditAssigned
	banditFailed = banditAssigned + 1 // the lower triangle of Σxxᵀ
)

// Where they lie in an arm's row of rewards.
const (
	banditRewards = iota
	banditSum
	banditSquares
	banditMoments // Σyx, and after it the lower triangle of Σxxᵀ
)

// LatencyReward falls from 1 at 0.1 ms to 0 at 1000 s, by the same step for each doubling.
func LatencyReward(d time.Duration) float64 { return logScale(Milliseconds(d), 0.1, 1e6) }

// CostReward falls from 1 at a ten-millionth of a dollar to 0 at ten dollars, likewise.
func CostReward(usd float64) float64 { return logScale(usd, 1e-7, 10) }

// logScale serves fast and slow, cheap and dear backends without a setting.
func logScale(x, best, worst float64) float64 {
	return math.Log(worst/min(max(x, best), worst)) / math.Log(worst/best)
}

// banditKeys keeps apart the evidence of settings that give rewards another meaning.
func banditKeys(plan *split.Plan) (outcomes Key, rewards window) {
	name := "bandit/" + plan.SplitID + "/" + plan.RewardMetric
	if plan.RewardMetric == split.RewardFeedback && plan.ZeroAfter > 0 {
		name, rewards.wait = name+"/zero", time.Duration(plan.ZeroAfter)
	}
	if len(plan.Features) > 0 {
		name += fmt.Sprintf("/%x", xxhash.Sum64String(fmt.Sprintf("%q", plan.Features)))
	}
	rewards.sheet = Key(name + "/rewards")
	return Key(name), rewards
}

// coefficients counts LinUCB's features and its constant, or is 0 without features.
func coefficients(plan *split.Plan) int {
	if len(plan.Features) == 0 {
		return 0
	}
	return 1 + len(plan.Features)
}

func triangle(size int) int { return size * (size + 1) / 2 }

type banditCounter struct {
	metric   string
	names    []string
	outcomes []*Row
	rewards  rewardSheets
	x        []float64 // 1, then the features
}

func (b *Book) banditCounter(plan *split.Plan) *banditCounter {
	outcomes, rewards := banditKeys(plan)
	c := &banditCounter{
		metric:  plan.RewardMetric,
		rewards: rewardSheets{b, rewards, map[int64][]*Sheet{}},
		x:       make([]float64, coefficients(plan)),
	}
	for _, arm := range plan.Arms {
		c.names = append(c.names, armName(arm))
		c.outcomes = append(c.outcomes, b.sheet(outcomes).row(armName(arm)))
	}
	return c
}

func (c *banditCounter) finish(p *split.Prediction) {
	sums, bucket := c.outcomes[p.Arm].span(0, banditFailed+triangle(len(c.x))), Bucket(p)
	sums[banditAssigned]++
	switch outcome := Charged(p); {
	case outcome == split.Success:
		sums[banditEnded+bucket]++
		if y, ok := c.ownReward(p); ok {
			c.countReward(p, rewardChange{1, y, y * y})
		}
	// To clients that give up, a variant that hangs would otherwise never look bad.
	case outcome == split.Error || p.FirstByte == 0:
		sums[banditEnded+bucket]++
		sums[banditFailures+bucket]++
		addOuter(sums[banditFailed:], c.context(p), 1)
	}
}

// ownReward is the reward that a success has before any feedback.
func (c *banditCounter) ownReward(p *split.Prediction) (float64, bool) {
	switch c.metric {
	case split.RewardSuccess:
		return 1, true
	case split.RewardLatency:
		return LatencyReward(p.Latency), true
	case split.RewardCost:
		return CostReward(p.Cost), p.CostKnown
	}
	return 0, c.rewards.window.wait > 0
}

func (c *banditCounter) revise(p *split.Prediction, before, after split.Feedback) {
	switch {
	case p.Outcome != split.Success:
	case c.metric == split.RewardFeedback:
		c.countReward(p, replaced(before.Reward, after.Reward, c.rewards.window.wait > 0))
	case c.metric == split.RewardAccuracy:
		c.countReward(p, replaced(before.Accuracy, after.Accuracy, false))
	}
}

func (c *banditCounter) countReward(p *split.Prediction, change rewardChange) {
	x := c.context(p)
	for _, s := range c.rewards.of(p) {
		sums := s.row(c.names[p.Arm]).span(0, banditMoments+len(x)+triangle(len(x)))
		sums[banditRewards] += change.n
		sums[banditSum] += change.sum
		sums[banditSquares] += change.squares
		for i, feature := range x {
			sums[banditMoments+i] += change.sum * feature
		}
		addOuter(sums[banditMoments+len(x):], x, change.n)
	}
}

// context is empty for a prediction that lacks the plan's features.
func (c *banditCounter) context(p *split.Prediction) []float64 {
	if len(p.Context) != len(c.x)-1 {
		return nil
	}
	c.x[0] = 1
	copy(c.x[1:], p.Context)
	return c.x
}

// addOuter adds weight·xxᵀ to a lower triangle stored by rows.
func addOuter(lower, x []float64, weight float64) {
	for i, xi := range x {
		for j, xj := range x[:i+1] {
			lower[j] += weight * xi * xj
		}
		lower = lower[i+1:]
	}
}

// BanditArm is all that a bandit knows of one revision of a variant.
type BanditArm struct {
	Assigned, Successes, Failures float64
	// Outcomes has the failures out of successes and failures, by bucket.
	Outcomes stats.Trials
	// Rewards counts those of successes, which have this Sum and sum of Squares.
	Rewards, Sum, Squares float64
	// For LinUCB, with x being 1 and then the features: Σyx, and by rows the
	// lower triangles of Σxxᵀ over rewarded and over failed requests.
	Moments, Rewarded, Failed []float64
}

// FailureWeight is what a failure counts as a reward of zero. Failures always
// report and successes may seldom do, so it is the rate at which these do.
func (a *BanditArm) FailureWeight() float64 { return (a.Rewards + 1) / (a.Successes + 1) }

// Trials counts the rewards, and the failures by their weight.
func (a *BanditArm) Trials() float64 { return a.Rewards + a.FailureWeight()*a.Failures }

// Bandit reads the evidence of a bandit.
type Bandit struct {
	outcomes Key
	rewards  window
	arms     []split.Arm
	size     int
}

// NewBandit returns the reader of the evidence that the plan counts in.
func NewBandit(plan *split.Plan) Bandit {
	outcomes, rewards := banditKeys(plan)
	return Bandit{outcomes, rewards, plan.Arms, coefficients(plan)}
}

// Keys lists the sheets to read.
func (b *Bandit) Keys(now time.Time) []Key { return append(b.rewards.keys(now), b.outcomes) }

// Read takes the sheets of Keys, in that order, and returns an entry per arm of the plan.
func (b *Bandit) Read(sheets []*Sheet) []BanditArm {
	last := len(sheets) - 1
	rewards := mature(sheets[:last])
	cells := func(r *Row, from, n int) []float64 {
		into := make([]float64, n)
		r.copyTo(into, from)
		return into
	}
	arms := make([]BanditArm, len(b.arms))
	for i, arm := range b.arms {
		a, outcomes, rewarded := &arms[i], sheets[last].read(armName(arm)), rewards.read(armName(arm))
		outcomes.copyTo(a.Outcomes.N[:], banditEnded)
		outcomes.copyTo(a.Outcomes.X[:], banditFailures)
		ended, failures := a.Outcomes.Totals()
		a.Assigned, a.Successes, a.Failures = outcomes.At(banditAssigned), ended-failures, failures
		a.Rewards, a.Sum, a.Squares = rewarded.At(banditRewards), rewarded.At(banditSum), rewarded.At(banditSquares)
		a.Moments = cells(rewarded, banditMoments, b.size)
		a.Rewarded = cells(rewarded, banditMoments+b.size, triangle(b.size))
		a.Failed = cells(outcomes, banditFailed, triangle(b.size))
	}
	return arms
}
