package tally

import (
	"net/http"

	"github.com/turnout-gateway/turnout/internal/split"
)

// The indexes of a variant's sums. They are stored: add new ones before
// sumFailures only by raising the codec's version.
const (
	sumSuccesses = iota
	sumErrors
	sumCancelled
	sumFallbacks
	sumLatency
	sumFirstByte
	sumFirstToken
	sumWithUsage
	sumWithoutUsage
	sumInput
	sumCached
	sumCacheWrite
	sumOutput
	sumWithCost
	sumWithoutCost
	sumCost
	sumRewards
	sumReward
	sumJudged
	sumLabels
	sumScored // labels that could be compared with an answer
	sumAccuracy
	sumCompared
	sumAgreed
	sumPairs // shadow answers judged beside the live one
	sumPairLive
	sumPairDelta
	sumPairDeltaSquared
	sumPairWins
	sumPairLosses
	sumFailures // plus the split.Failure
	sumCount    = sumFailures + 16
)

// armSums is what is known of one variant over some period.
type armSums struct {
	sums                           [sumCount]float64
	latency, firstByte, firstToken Row
}

// countRequest charges the outcome to the assigned variant, and the tokens to the one that answered.
func countRequest(arms []armSums, p *split.Prediction) {
	a := &arms[p.Arm]
	switch Charged(p) {
	case split.Success:
		a.sums[sumSuccesses]++
	case split.Cancelled:
		a.sums[sumCancelled]++
	default:
		a.sums[sumErrors]++
		a.sums[sumFailures+int(p.Failure)]++
	}
	if p.FellBack() {
		a.sums[sumFallbacks]++
	}
	if p.Agreement != 0 {
		a.sums[sumCompared]++
	}
	if p.Agreement == split.Agrees {
		a.sums[sumAgreed]++
	}
	a.countTimes(p)
	arms[p.ServedBy].countSpend(p)
}

func (a *armSums) countTimes(p *split.Prediction) {
	a.sums[sumLatency] += Milliseconds(p.Latency)
	a.latency.Add(Bin(p.Latency), 1)
	if p.FirstByte > 0 {
		a.sums[sumFirstByte] += Milliseconds(p.FirstByte)
		a.firstByte.Add(Bin(p.FirstByte), 1)
	}
	if p.FirstToken > 0 {
		a.sums[sumFirstToken] += Milliseconds(p.FirstToken)
		a.firstToken.Add(Bin(p.FirstToken), 1)
	}
}

func (a *armSums) countSpend(p *split.Prediction) {
	// A refused call has no usage to lack.
	billable := p.Status < http.StatusBadRequest
	if p.Usage.Known {
		a.sums[sumWithUsage]++
		a.sums[sumInput] += float64(p.Usage.Input)
		a.sums[sumCached] += float64(p.Usage.Cached)
		a.sums[sumCacheWrite] += float64(p.Usage.CacheWrite)
		a.sums[sumOutput] += float64(p.Usage.Output)
	} else if billable {
		a.sums[sumWithoutUsage]++
	}
	if p.CostKnown {
		a.sums[sumWithCost]++
		a.sums[sumCost] += p.Cost
	} else if billable {
		a.sums[sumWithoutCost]++
	}
}

func (a *armSums) revise(before, after split.Feedback) {
	a.countFeedback(before, -1)
	a.countFeedback(after, 1)
}

func (a *armSums) countFeedback(f split.Feedback, sign float64) {
	if len(f.Label) > 0 || f.Accuracy != nil {
		a.sums[sumLabels] += sign
	}
	if f.Accuracy != nil {
		a.sums[sumScored] += sign
		a.sums[sumAccuracy] += sign * *f.Accuracy
	}
	if f.Reward == nil {
		return
	}
	a.sums[sumRewards] += sign
	a.sums[sumReward] += sign * *f.Reward
	if f.Judged {
		a.sums[sumJudged] += sign
	}
	if f.LiveReward == nil {
		return
	}
	delta := *f.Reward - *f.LiveReward
	a.sums[sumPairs] += sign
	a.sums[sumPairLive] += sign * *f.LiveReward
	a.sums[sumPairDelta] += sign * delta
	a.sums[sumPairDeltaSquared] += sign * delta * delta
	if delta > 0 {
		a.sums[sumPairWins] += sign
	} else if delta < 0 {
		a.sums[sumPairLosses] += sign
	}
}

// The last byte of a row's name says which part of an armSums it holds.
const (
	partSums       = "n"
	partLatency    = "l"
	partFirstByte  = "b"
	partFirstToken = "t"
)

// post adds the sums and the latency histogram to the rows that begin with prefix.
func (a *armSums) post(s *Sheet, prefix string) {
	s.row(prefix + partSums).Merge(&Row{cells: a.sums[:]})
	s.row(prefix + partLatency).Merge(&a.latency)
}

// collect adds the rows that begin with prefix to a.
func (a *armSums) collect(s *Sheet, prefix string) {
	sums := s.read(prefix + partSums)
	for i := range a.sums {
		a.sums[i] += sums.At(i)
	}
	a.latency.Merge(s.read(prefix + partLatency))
	a.firstByte.Merge(s.read(prefix + partFirstByte))
	a.firstToken.Merge(s.read(prefix + partFirstToken))
}
