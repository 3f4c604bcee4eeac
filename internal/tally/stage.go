package tally

import (
	"strconv"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
)

// Where a stage's sums lie in an arm's row. The first five have a cell per bucket.
const (
	stageStarted = iota * Buckets
	stageAnswered
	stageErrors
	stagePriced
	stageCost
	stageCostSquares
	stageByEntity = stageCostSquares + 1
	// What all requests cost, failed ones included, and how many had a cost.
	stageSpent  = stageByEntity + 1
	stageBilled = stageSpent + 1
	stageCells  = stageBilled + 1
)

// Where they lie in an arm's row of the stage's rewards.
const (
	stageRewards = iota * Buckets
	stageReward
	stageRewardSquares
)

const stageMark = "stage/"

func stageKey(plan *split.Plan) Key { return Key(stageMark + plan.SplitID + "/" + plan.Stage) }

func stageWindow(plan *split.Plan) window {
	if plan.ZeroAfter > 0 {
		return window{stageKey(plan) + "/zero/rewards", time.Duration(plan.ZeroAfter)}
	}
	return window{sheet: stageKey(plan) + "/rewards"}
}

// stageNames are the names of one arm's rows. A histogram's name followed by a
// bucket holds the times of that bucket's entities.
type stageNames struct{ sums, latency, firstToken string }

func newStageNames(arm split.Arm) stageNames {
	name := armName(arm)
	return stageNames{name + partSums, name + partLatency, name + partFirstToken}
}

type stageCounter struct {
	sheet   *Sheet
	rewards rewardSheets
	arms    []stageRows
}

type stageRows struct {
	name                string
	sums                *Row
	latency, firstToken timeRows
}

type timeRows struct {
	name     string
	all      *Row
	byBucket [Buckets]*Row
}

func (b *Book) stageCounter(plan *split.Plan) *stageCounter {
	c := &stageCounter{
		sheet:   b.sheet(stageKey(plan)),
		rewards: rewardSheets{b, stageWindow(plan), map[int64][]*Sheet{}},
		arms:    make([]stageRows, len(plan.Arms)),
	}
	for i, arm := range plan.Arms {
		names, rows := newStageNames(arm), &c.arms[i]
		rows.name, rows.sums = names.sums, c.sheet.row(names.sums)
		rows.latency.name, rows.latency.all = names.latency, c.sheet.row(names.latency)
		rows.firstToken.name, rows.firstToken.all = names.firstToken, c.sheet.row(names.firstToken)
	}
	return c
}

func (c *stageCounter) start(p *split.Prediction) {
	sums := c.arms[p.Arm].sums.span(0, stageCells)
	sums[stageStarted+Bucket(p)]++
	if p.ByEntity {
		sums[stageByEntity]++
	}
}

func (c *stageCounter) finish(p *split.Prediction) {
	rows, bucket := &c.arms[p.Arm], Bucket(p)
	sums := rows.sums.span(0, stageCells)
	if p.CostKnown {
		sums[stageBilled]++
		sums[stageSpent] += p.Cost
	}
	// An error's time is left out: a side that fails at once is not fast.
	if Charged(p) == split.Error {
		sums[stageAnswered+bucket]++
		sums[stageErrors+bucket]++
		return
	}
	c.countTime(&rows.latency, p, bucket, p.Latency)
	if p.FirstToken > 0 {
		c.countTime(&rows.firstToken, p, bucket, p.FirstToken)
	}
	if p.Outcome == split.Success {
		sums[stageAnswered+bucket]++
		if p.CostKnown {
			sums[stagePriced+bucket]++
			sums[stageCost+bucket] += p.Cost
			sums[stageCostSquares] += p.Cost * p.Cost
		}
		if c.rewards.window.wait > 0 {
			c.countReward(p, rewardChange{n: 1})
		}
	}
}

func (c *stageCounter) countTime(rows *timeRows, p *split.Prediction, bucket int, d time.Duration) {
	bin := Bin(d)
	rows.all.Add(bin, 1)
	if !p.ByEntity {
		return // independent requests need no buckets
	}
	if rows.byBucket[bucket] == nil {
		rows.byBucket[bucket] = c.sheet.row(rows.name + strconv.Itoa(bucket))
	}
	rows.byBucket[bucket].Add(bin, 1)
}

func (c *stageCounter) revise(p *split.Prediction, before, after split.Feedback) {
	if p.Outcome == split.Success {
		c.countReward(p, replaced(before.Reward, after.Reward, c.rewards.window.wait > 0))
	}
}

func (c *stageCounter) countReward(p *split.Prediction, change rewardChange) {
	bucket := Bucket(p)
	for _, s := range c.rewards.of(p) {
		sums := s.row(c.arms[p.Arm].name).span(0, stageRewardSquares+1)
		sums[stageRewards+bucket] += change.n
		sums[stageReward+bucket] += change.sum
		sums[stageRewardSquares] += change.squares
	}
}

// StageArm is one side of a canary stage: the requests that started in it.
type StageArm struct {
	// Unanswered has the requests in flight or given up on, out of those that
	// started and have not failed. Errors are out of those answered.
	Unanswered, Errors stats.Trials
	// Shortfall is how far the rewards of successes fell below 1.
	Shortfall        stats.Trials
	ShortfallSquares float64
	// Cost is that of the successes that have one.
	Cost                stats.Sample
	Latency, FirstToken Times
	// Spent is the USD of the Billed requests: all that have a cost.
	Spent, Billed float64
	// Clustered is set when entities determined the variant.
	Clustered bool
}

// Times is a histogram that also knows which entities' buckets its times came from.
type Times struct {
	All   *Row
	sheet *Sheet
	name  string
}

// Above counts the times in the bins above that of ms, out of all. It is empty
// unless entities determined the variant.
func (t *Times) Above(ms float64) (slow stats.Trials) {
	limit := Bin(time.Duration(ms * 1e6))
	for b := range Buckets {
		r := t.sheet.read(t.name + strconv.Itoa(b))
		slow.N[b] = r.Sum()
		slow.X[b] = floats.Sum(r.cells[min(max(0, limit+1-r.from), len(r.cells)):])
	}
	return slow
}

// Stage reads the evidence of a canary stage.
type Stage struct {
	key                Key
	rewards            window
	candidate, control stageNames
}

// NewStage returns the reader of the stage that the plan counts in.
func NewStage(plan *split.Plan, candidate, control split.Arm) Stage {
	return Stage{stageKey(plan), stageWindow(plan), newStageNames(candidate), newStageNames(control)}
}

// Keys lists the sheets to read.
func (s *Stage) Keys(now time.Time) []Key { return append(s.rewards.keys(now), s.key) }

// Read takes the sheets of Keys, in that order. The arms refer to them afterwards.
func (s *Stage) Read(sheets []*Sheet, candidate, control *StageArm) {
	last := len(sheets) - 1
	rewards := mature(sheets[:last])
	candidate.read(sheets[last], rewards, s.candidate)
	control.read(sheets[last], rewards, s.control)
}

func (a *StageArm) read(s, rewards *Sheet, names stageNames) {
	sums, rewarded := s.read(names.sums), rewards.read(names.sums)
	sums.copyTo(a.Unanswered.N[:], stageStarted)
	sums.copyTo(a.Errors.N[:], stageAnswered)
	sums.copyTo(a.Errors.X[:], stageErrors)
	sums.copyTo(a.Cost.W[:], stagePriced)
	sums.copyTo(a.Cost.S[:], stageCost)
	rewarded.copyTo(a.Shortfall.N[:], stageRewards)
	rewarded.copyTo(a.Shortfall.X[:], stageReward)
	a.Cost.Q, a.Cost.R = sums.At(stageCostSquares), 0
	a.ShortfallSquares = rewarded.At(stageRewardSquares)
	for b := range Buckets {
		a.Unanswered.X[b] = a.Unanswered.N[b] - a.Errors.N[b]
		a.Unanswered.N[b] -= a.Errors.X[b]
		a.Cost.R += a.Cost.W[b]
		a.ShortfallSquares += a.Shortfall.N[b] - 2*a.Shortfall.X[b]
		a.Shortfall.X[b] = a.Shortfall.N[b] - a.Shortfall.X[b]
	}
	a.Latency = Times{s.read(names.latency), s, names.latency}
	a.FirstToken = Times{s.read(names.firstToken), s, names.firstToken}
	a.Clustered, a.Spent, a.Billed = sums.At(stageByEntity) > 0, sums.At(stageSpent), sums.At(stageBilled)
}
