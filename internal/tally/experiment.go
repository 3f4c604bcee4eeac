package tally

import (
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// An experiment's sheet has a row for each side of each pair of arms. It holds
// the arm's observations, weighted by the other's share of their two
// probabilities, so that both sides stand for the same mix of periods. An arm
// paired with itself has them all with weight 1.
//
// The kinds of observation, whose numbers are stored:
const (
	seenSuccess = iota // with its latency
	seenError
	seenCancelled
	seenTokens
	seenCost
	seenReward
	seenAccuracy
	seenKinds
)

// A side's row has these three sums for each kind, then Σw and Σwy for each bucket and kind.
const (
	sideCount   = iota
	sideSquares // Σwy²
	sideWeights // Σw²
	sideHeader  = 3 * seenKinds
	sideCells   = sideHeader + 2*seenKinds*Buckets
)

type side [sideCells]float64

func sideTotal(kind, sum int) int     { return 3*kind + sum }
func sideBucket(bucket, kind int) int { return sideHeader + 2*(bucket*seenKinds+kind) }

// The sums of an arm's own row.
const (
	armDrawn    = iota
	armExpected // Σp over the draws of all arms
	armVariance // Σp(1−p)
	armFedBack
	armStarted
	armPriced
	armSpent
	armCells
)

func sideRow(arm, other split.Arm) string { return "p" + armName(arm) + armName(other) }
func armRow(arm split.Arm) string         { return "a" + armName(arm) }

// ExperimentKey names the sheet of an experiment.
func ExperimentKey(id string) Key { return Key("experiment/" + id) }

// observation is a value to add to a side, or with a sign of -1 to take back.
type observation struct {
	kind        int
	value, sign float64
}

// experimentCounter counts one plan's predictions for one experiment.
type experimentCounter struct {
	book   *Book
	plan   *split.Plan
	window window
	whole  pairRows
	young  map[int64]*pairRows
	arms   []*[armCells]float64
	// The probabilities of the last odds seen, by arm.
	odds *split.Odds
	p    []float64
}

func (b *Book) experimentCounter(plan *split.Plan, id string) *experimentCounter {
	sheet := b.sheet(ExperimentKey(id))
	c := &experimentCounter{
		book:   b,
		plan:   plan,
		window: window{ExperimentKey(id), time.Duration(plan.ZeroAfter)},
		whole:  newPairRows(sheet, plan.Arms),
		young:  map[int64]*pairRows{},
		p:      make([]float64, len(plan.Arms)),
	}
	for _, arm := range plan.Arms {
		c.arms = append(c.arms, (*[armCells]float64)(sheet.row(armRow(arm)).span(0, armCells)))
	}
	return c
}

// start counts a draw at once, so that a slow variant does not seem to lack assignments.
func (c *experimentCounter) start(p *split.Prediction) {
	c.arms[p.Arm][armStarted]++
	if p.Drawn && p.Odds != nil {
		c.arms[p.Arm][armDrawn]++
		for i, chance := range c.chances(p.Odds) {
			c.arms[i][armExpected] += chance
			c.arms[i][armVariance] += chance * (1 - chance)
		}
	}
}

func (c *experimentCounter) finish(p *split.Prediction) {
	if p.CostKnown {
		c.arms[p.Arm][armPriced]++
		c.arms[p.Arm][armSpent] += p.Cost
	}
	seen := make([]observation, 0, 3)
	switch Charged(p) {
	case split.Success:
		seen = append(seen, observation{seenSuccess, Milliseconds(p.Latency), 1})
		if p.Usage.Known {
			seen = append(seen, observation{seenTokens, float64(p.Usage.Input + p.Usage.Output), 1})
		}
		if p.CostKnown {
			seen = append(seen, observation{seenCost, p.Cost, 1})
		}
	case split.Cancelled:
		seen = append(seen, observation{seenCancelled, 0, 1})
	default:
		seen = append(seen, observation{seenError, 0, 1})
	}
	c.observe(p, seen)
}

func (c *experimentCounter) revise(p *split.Prediction, before, after split.Feedback) {
	seen := make([]observation, 0, 4)
	for i, f := range [...]split.Feedback{before, after} {
		sign := float64(2*i - 1)
		if f.Reward != nil {
			seen = append(seen, observation{seenReward, *f.Reward, sign})
		}
		if f.Accuracy != nil {
			seen = append(seen, observation{seenAccuracy, *f.Accuracy, sign})
		}
		if f.Reward != nil || f.Accuracy != nil {
			c.arms[p.Arm][armFedBack] += sign
		}
	}
	c.observe(p, seen)
}

func (c *experimentCounter) observe(p *split.Prediction, seen []observation) {
	bucket, chances := Bucket(p), c.chances(p.Odds)
	c.whole.add(p.Arm, chances, bucket, seen)
	if c.window.wait == 0 {
		return
	}
	slot := c.window.slot(p.Time)
	young := c.young[slot]
	if young == nil {
		young = new(newPairRows(c.book.sheet(c.window.slotKey(slot)), c.plan.Arms))
		c.young[slot] = young
	}
	young.add(p.Arm, chances, bucket, seen)
}

func (c *experimentCounter) chances(odds *split.Odds) []float64 {
	if odds != c.odds {
		c.odds = odds
		clear(c.p)
		for i := 0; odds != nil && i < len(c.p); i++ {
			c.p[i] = odds.Of(c.plan.Arms[i].Name)
		}
	}
	return c.p
}

// pairRows finds a sheet's sides, making each when it is first needed.
type pairRows struct {
	sheet *Sheet
	arms  []split.Arm
	sides []*side
}

func newPairRows(s *Sheet, arms []split.Arm) pairRows {
	return pairRows{sheet: s, arms: arms, sides: make([]*side, len(arms)*len(arms))}
}

func (r *pairRows) add(arm int, chances []float64, bucket int, seen []observation) {
	for other, chance := range chances {
		w := 1.0
		if other != arm {
			if chance == 0 || chances[arm] == 0 {
				continue // the request could not have gone to either
			}
			w = chance / (chance + chances[arm])
		}
		s := r.side(arm, other)
		for _, o := range seen {
			sw, at := o.sign*w, sideBucket(bucket, o.kind)
			s[sideTotal(o.kind, sideCount)] += o.sign
			s[sideTotal(o.kind, sideSquares)] += sw * o.value * o.value
			s[sideTotal(o.kind, sideWeights)] += sw * w
			s[at] += sw
			s[at+1] += sw * o.value
		}
	}
}

func (r *pairRows) side(arm, other int) *side {
	at := arm*len(r.arms) + other
	if r.sides[at] == nil {
		r.sides[at] = (*side)(r.sheet.row(sideRow(r.arms[arm], r.arms[other])).span(0, sideCells))
	}
	return r.sides[at]
}
