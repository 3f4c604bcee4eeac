package ledger

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// record is a decoded prediction. Its slices alias the block and the decoder.
type record struct {
	split.Prediction
	tag        uint64
	millis     int64
	digests    []byte
	bodiesSize int
	tail       []byte
}

// answerDigests returns nil when the prediction has no answer to score.
func (r *record) answerDigests() []byte {
	if len(r.Answer) > 0 {
		return split.AppendDigests(nil, r.Answer)
	}
	return r.digests
}

// decoder reads blocks of predictions. It gives equal plans, and equal odds,
// the same address across blocks, which tallies and encoders cache by.
type decoder struct {
	reader
	record record

	plans   []*split.Plan
	odds    []*split.Odds
	reasons []split.Reason
	names   []byte // as stored
	scratch []byte

	knownPlans map[string]*split.Plan
	knownOdds  map[string]*split.Odds
}

func newDecoder() *decoder {
	return &decoder{knownPlans: map[string]*split.Plan{}, knownOdds: map[string]*split.Odds{}}
}

// each calls visit with every record of a block, up to a fault. The record is reused.
func (d *decoder) each(block []byte, visit func(*record)) error {
	d.reader = reader{data: block}
	if len(block) > 0 && block[0] != segmentTag {
		return errCorrupt
	}
	for d.more() {
		switch tag := d.uint(); tag &^ rerouted {
		case finishedTag, startedTag:
			if d.head(tag); d.err == nil {
				d.tail()
			}
			if d.err == nil {
				visit(&d.record)
			}
		case awaitedTag:
			if awaited := (record{tag: awaitedTag, millis: d.int()}); d.err == nil {
				visit(&awaited)
			}
		default:
			d.define(tag)
		}
	}
	return d.err
}

func (d *decoder) define(tag uint64) {
	switch tag {
	case segmentTag:
		d.format()
		d.record = record{}
		d.record.Serial.Writer = d.uint()
		d.plans, d.odds, d.reasons, d.names = d.plans[:0], append(d.odds[:0], nil), d.reasons[:0], []byte{0}
	case planTag:
		d.definePlan(d.bytes())
	case reasonTag:
		d.reasons = append(d.reasons, split.Reason(d.bytes()))
	case namesTag:
		start := d.at
		for range d.count() {
			d.bytes()
		}
		d.names = d.data[start:d.at]
	case oddsTag:
		d.defineOdds()
	default:
		d.fail(errCorrupt)
	}
}

func (d *decoder) definePlan(text []byte) {
	plan := d.knownPlans[string(text)]
	if plan == nil {
		plan = new(split.Plan)
		if json.Unmarshal(text, plan) != nil || plan.Control < 0 || plan.Control >= len(plan.Arms) {
			d.fail(errCorrupt)
			return
		}
		intern(d.knownPlans, string(text), plan)
	}
	d.plans = append(d.plans, plan)
}

func (d *decoder) defineOdds() {
	names, start := reader{data: d.names}, d.at
	count := names.count()
	for range count {
		d.uint()
	}
	if d.err != nil {
		return
	}
	values := reader{data: d.data[start:d.at]}
	d.scratch = append(append(d.scratch[:0], d.names...), values.data...)
	odds := d.knownOdds[string(d.scratch)]
	if odds == nil {
		odds = &split.Odds{Variants: make([]string, count), P: make([]float64, count)}
		for i := range count {
			odds.Variants[i], odds.P[i] = string(names.bytes()), float64(values.uint())/oddsScale
		}
		intern(d.knownOdds, string(d.scratch), odds)
	}
	d.odds = append(d.odds, odds)
}

func (d *decoder) head(tag uint64) {
	r := &d.record
	r.tag = tag &^ rerouted
	if tag&rerouted != 0 {
		if plan, odds, reason := d.below(len(d.plans)), d.below(len(d.odds)), d.below(len(d.reasons)); d.err == nil {
			r.Plan, r.Odds, r.Reason = d.plans[plan], d.odds[odds], d.reasons[reason]
		}
	}
	if r.Plan == nil {
		d.fail(errCorrupt)
	}
	r.Serial.Seq += uint64(d.int())
	r.millis += d.int()
	r.Time = time.UnixMilli(r.millis)
}

func (d *decoder) micros() time.Duration { return time.Duration(d.uint()) * time.Microsecond }

func (d *decoder) tail() {
	r, start := &d.record, d.at
	flags := d.uint()
	r.Arm, r.Entity, r.Latency = d.below(len(r.Plan.Arms)), d.bytes(), d.micros()
	r.ByEntity, r.Drawn = flags&byEntity != 0, flags&drawn != 0
	r.Outcome, r.Failure, r.Status, r.ServedBy = split.Success, 0, http.StatusOK, r.Arm
	r.FirstByte, r.FirstToken, r.Usage, r.Cost, r.Answer = 0, 0, split.Usage{}, 0, nil
	if flags&unusual != 0 {
		r.Outcome = split.Outcome(d.below(int(split.Cancelled) + 1))
		r.Failure = split.Failure(d.below(int(split.Overloaded) + 1))
		r.Status, r.ServedBy = int(d.uint()), d.below(len(r.Plan.Arms))
	}
	if flags&hasFirstByte != 0 {
		r.FirstByte = d.micros()
	}
	if flags&hasFirstToken != 0 {
		r.FirstToken = d.micros()
	}
	if r.Usage.Known = flags&hasUsage != 0; r.Usage.Known {
		r.Usage.Input, r.Usage.Output = int64(d.uint()), int64(d.uint())
	}
	if r.CostKnown = flags&hasCost != 0; r.CostKnown {
		r.Cost = float64(d.uint()) / costScale
	}
	if flags&hasAnswer != 0 {
		r.Answer = d.bytes()
	}
	d.rareFields(flags)
	r.tail = d.data[start:d.at]
}

func (d *decoder) rareFields(flags uint64) {
	r := &d.record
	r.Confidence, r.Context, r.digests, r.bodiesSize = 0, r.Context[:0], nil, 0
	r.ShadowOf, r.Agreement = split.Serial{}, 0
	if flags&hasCacheUsage != 0 {
		r.Usage.Cached, r.Usage.CacheWrite = int64(d.uint()), int64(d.uint())
	}
	if r.ConfidenceKnown = flags&hasConfidence != 0; r.ConfidenceKnown {
		r.Confidence = d.float()
	}
	if flags&hasContext != 0 {
		for range d.count() {
			r.Context = append(r.Context, d.float())
		}
	}
	if flags&hasDigests != 0 {
		r.digests = d.bytes()
	}
	if flags&hasBodies != 0 {
		r.bodiesSize = int(d.uint())
	}
	if flags&isShadow != 0 {
		r.ShadowOf = split.Serial{Writer: d.uint(), Seq: d.uint()}
		r.Agreement = split.Agreement(d.below(int(split.Disagrees) + 1))
	}
}
