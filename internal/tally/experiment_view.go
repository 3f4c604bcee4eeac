package tally

import (
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
)

// ExperimentKeys lists the sheets that [ReadExperiment] needs. zeroAfter is the
// feedback window if silence counts as a reward of zero, else 0.
func ExperimentKeys(id string, zeroAfter time.Duration, now time.Time) []Key {
	return window{ExperimentKey(id), zeroAfter}.keys(now)
}

// Pairs reads an experiment's evidence.
type Pairs struct {
	whole *Sheet
	// waited has only the predictions whose silence counts. It is nil if none does.
	waited *Sheet
}

// ReadExperiment takes the sheets of [ExperimentKeys], in that order and of one moment.
func ReadExperiment(sheets []*Sheet) Pairs {
	p := Pairs{whole: sheets[0]}
	if len(sheets) > 1 {
		p.waited = mature(sheets)
	}
	return p
}

// Observed is one arm's sample on one metric.
type Observed struct {
	stats.Sample
	// Count is the number of observations, without weights or inferred zeros.
	Count int64
}

// Observed returns arm's observations that are comparable with other's, weighted
// for that comparison. With other equal to arm it returns them all, unweighted.
func (p Pairs) Observed(metric split.Metric, arm, other split.Arm) *Observed {
	r, o := p.whole.read(sideRow(arm, other)), &Observed{}
	switch metric {
	case split.MetricSuccessRate:
		o.addRate(r, seenError)
	case split.MetricLatency:
		o.addValues(r, seenSuccess)
	case split.MetricTokens:
		o.addValues(r, seenTokens)
	case split.MetricCost:
		o.addValues(r, seenCost)
	case split.MetricAccuracy:
		o.addFeedback(r, seenAccuracy)
	case split.MetricReward:
		if p.waited == nil {
			o.addFeedback(r, seenReward)
			break
		}
		r = p.waited.read(sideRow(arm, other))
		o.addSums(r, seenReward)
		o.addCounted(r, seenSuccess, seenError, seenCancelled)
	}
	return o
}

// Completed is like Observed for the share of all requests that succeeded,
// which also falls when clients give up.
func (p Pairs) Completed(arm, other split.Arm) *Observed {
	o := &Observed{}
	o.addRate(p.whole.read(sideRow(arm, other)), seenError, seenCancelled)
	return o
}

// addWeights adds observations of zero, with their weights scaled.
func (o *Observed) addWeights(r *Row, kind int, scale float64) {
	for b := range Buckets {
		o.W[b] += scale * r.At(sideBucket(b, kind))
	}
	o.R += scale * scale * r.At(sideTotal(kind, sideWeights))
}

func (o *Observed) addCounted(r *Row, kinds ...int) {
	for _, kind := range kinds {
		o.addWeights(r, kind, 1)
		o.Count += int64(r.At(sideTotal(kind, sideCount)))
	}
}

func (o *Observed) addSums(r *Row, kind int) {
	for b := range Buckets {
		o.S[b] += r.At(sideBucket(b, kind) + 1)
	}
	o.Q += r.At(sideTotal(kind, sideSquares))
}

func (o *Observed) addValues(r *Row, kind int) {
	o.addCounted(r, kind)
	o.addSums(r, kind)
}

// addRate counts each success as 1, and the given kinds as 0.
func (o *Observed) addRate(r *Row, zeros ...int) {
	o.addCounted(r, seenSuccess)
	o.S = o.W
	o.Q, _ = o.Totals()
	o.addCounted(r, zeros...)
}

// addFeedback counts failures as zeros. They always report and successes rarely
// do, so they are thinned to the rate at which successes get feedback.
func (o *Observed) addFeedback(r *Row, kind int) {
	o.addValues(r, kind)
	if o.Count == 0 {
		return
	}
	reported, _ := o.Totals()
	successes := 0.0
	for b := range Buckets {
		successes += r.At(sideBucket(b, seenSuccess))
	}
	o.addWeights(r, seenError, min(1, (reported+1)/(successes+1)))
}

// Exposure is how much traffic and feedback an arm had in an experiment.
type Exposure struct {
	// Requests have ended, and Started includes those in flight.
	Started, Requests, Errors, Cancelled int64
	// Cost is in USD, or nil if no request had one.
	Cost *float64
	// FedBack counts the predictions with a reward or a scored label.
	FedBack int64
	// Draws counts new random assignments: a sticky entity's once.
	Draws stats.Draws
}

// Exposure returns an arm's counts.
func (p Pairs) Exposure(arm split.Arm) Exposure {
	all, own := p.whole.read(sideRow(arm, arm)), p.whole.read(armRow(arm))
	count := func(kind int) int64 { return int64(all.At(sideTotal(kind, sideCount))) }
	e := Exposure{
		Requests: count(seenSuccess) + count(seenError) + count(seenCancelled),
		Errors:   count(seenError),
		FedBack:  int64(own.At(armFedBack)),
		Draws:    stats.Draws{Observed: own.At(armDrawn), Expected: own.At(armExpected), Variance: own.At(armVariance)},
	}
	e.Started, e.Cancelled = max(e.Requests, int64(own.At(armStarted))), count(seenCancelled)
	if own.At(armPriced) > 0 {
		e.Cost = new(own.At(armSpent))
	}
	return e
}

// Unanswered is the share of the started requests that are in flight or were given up on.
func (e Exposure) Unanswered() float64 {
	return float64(e.Started-e.Requests+e.Cancelled) / float64(e.Started)
}
