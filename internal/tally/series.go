package tally

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// A series sheet holds a few consecutive slots of one resolution: enough that a
// chart reads few sheets, and few enough that the one being written stays small.
const (
	finestSeconds = 5
	slotsPerSheet = 12
	maxSlots      = 1500 // in one query
	chartSlots    = 200  // when the query leaves the step open
)

type resolution struct {
	seconds int64
	kept    time.Duration // 0 means for good
}

var resolutions = []resolution{
	{finestSeconds, time.Hour},
	{60, 48 * time.Hour},
	{3600, 100 * 24 * time.Hour},
	{86400, 0},
}

func (r resolution) step() time.Duration { return time.Duration(r.seconds) * time.Second }

func (r resolution) key(splitID string, sheet int64) Key {
	name := fmt.Sprintf("series/%s/%d/%d", splitID, r.seconds, sheet)
	if r.kept == 0 {
		return Key(name)
	}
	return expiring(name, time.Unix((sheet+1)*slotsPerSheet*r.seconds, 0).Add(r.kept))
}

// slotName begins the names of a slot's rows. The variant and the part follow.
func slotName(slot int64) string { return string(rune('a' + slot%slotsPerSheet)) }

func (b *Book) postSeries(pg *page) {
	for _, finest := range slices.Sorted(maps.Keys(pg.slots)) {
		for _, r := range resolutions {
			slot := max(0, finest) * finestSeconds / r.seconds
			s := b.sheet(r.key(pg.plan.SplitID, slot/slotsPerSheet))
			for i, arm := range pg.plan.Arms {
				if a := &pg.slots[finest][i]; a.sums != [sumCount]float64{} {
					a.post(s, slotName(slot)+arm.Name)
				}
			}
		}
	}
}

// Series is a query for a split's traffic over time: fetch its Keys, then Read them.
type Series struct {
	splitID    string
	resolution resolution
	// The slots from first up to end, perPoint to a point.
	first, end, perPoint int64
}

// NewSeries plans a query from from to to. A step of 0 picks the finest that is
// still kept and suits a chart. The error is a message for whoever asked.
func NewSeries(splitID string, from, to time.Time, step time.Duration, now time.Time) (Series, error) {
	if from.Unix() < 0 || to.Before(from) {
		return Series{}, errors.New("the period must begin after 1970 and before it ends")
	}
	r, err := resolutionFor(to.Sub(from), now.Sub(from), step)
	if err != nil {
		return Series{}, err
	}
	q := Series{splitID: splitID, resolution: r, perPoint: max(1, int64(step/r.step()))}
	seconds := q.perPoint * r.seconds
	q.first, q.end = from.Unix()/seconds*q.perPoint, (to.Unix()/seconds+1)*q.perPoint
	if q.end-q.first > maxSlots {
		return Series{}, fmt.Errorf("the period is too long for that step: it would read over %d slots of %s",
			maxSlots, split.Duration(r.step()))
	}
	return q, nil
}

func resolutionFor(period, age, step time.Duration) (resolution, error) {
	kept := func(r resolution) bool { return r.kept == 0 || age <= r.kept+r.step() }
	if step == 0 {
		for _, r := range resolutions {
			if kept(r) && period <= chartSlots*r.step() {
				return r, nil
			}
		}
		return resolutions[len(resolutions)-1], nil
	}
	for _, r := range slices.Backward(resolutions) {
		if step < 0 || step%r.step() != 0 {
			continue
		}
		if !kept(r) {
			return r, fmt.Errorf("a step of %s reaches back only %s", split.Duration(step), split.Duration(r.kept))
		}
		return r, nil
	}
	return resolution{}, fmt.Errorf("the step must be a multiple of %ds", finestSeconds)
}

// Keys lists the sheets that Read needs.
func (q Series) Keys() []Key {
	var keys []Key
	for sheet := q.first / slotsPerSheet; sheet <= (q.end-1)/slotsPerSheet; sheet++ {
		keys = append(keys, q.resolution.key(q.splitID, sheet))
	}
	return keys
}

// Traffic is a split's live traffic over time, by the arrival of each request.
type Traffic struct {
	StepSeconds int64          `json:"step_seconds"`
	Points      []TrafficPoint `json:"points" doc:"Oldest first, without gaps. The last may still be filling."`
}

// TrafficPoint is the traffic of one step.
type TrafficPoint struct {
	Time     time.Time                 `json:"time" doc:"When the step begins."`
	Requests int64                     `json:"requests"`
	Variants map[string]VariantTraffic `json:"variants" doc:"A variant without traffic in the step is left out."`
}

// VariantTraffic is one variant's traffic in one step, whatever its revision.
type VariantTraffic struct {
	Requests   int64    `json:"requests"`
	Share      *float64 `json:"share" doc:"Of the split's requests, from 0 to 1."`
	Errors     int64    `json:"errors"`
	ErrorRate  *float64 `json:"error_rate"`
	Cancelled  int64    `json:"cancelled"`
	Latency    Timing   `json:"latency_ms"`
	Cost       *float64 `json:"cost_usd"`
	Rewards    int64    `json:"rewards"`
	RewardMean *float64 `json:"reward_mean"`
	Labels     int64    `json:"labels"`
	Accuracy   *float64 `json:"accuracy"`
}

// Read takes the sheets of Keys, in that order.
func (q Series) Read(sheets []*Sheet) Traffic {
	points := make([]map[string]*armSums, (q.end-q.first)/q.perPoint)
	for i := range points {
		points[i] = map[string]*armSums{}
	}
	for slot := q.first; slot < q.end; slot++ {
		s, point := sheets[slot/slotsPerSheet-q.first/slotsPerSheet], points[(slot-q.first)/q.perPoint]
		inSlot := slotName(slot)
		for name := range s.rows {
			if prefix, ok := strings.CutSuffix(name, partSums); ok && strings.HasPrefix(prefix, inSlot) {
				variant := prefix[len(inSlot):]
				if point[variant] == nil {
					point[variant] = &armSums{}
				}
				point[variant].collect(s, prefix)
			}
		}
	}
	t := Traffic{StepSeconds: q.perPoint * q.resolution.seconds, Points: make([]TrafficPoint, len(points))}
	for i, point := range points {
		t.Points[i] = trafficPoint(time.Unix(q.first*q.resolution.seconds+int64(i)*t.StepSeconds, 0).UTC(), point)
	}
	return t
}

func trafficPoint(at time.Time, variants map[string]*armSums) TrafficPoint {
	p := TrafficPoint{Time: at, Variants: make(map[string]VariantTraffic, len(variants))}
	for _, a := range variants {
		p.Requests += a.requests()
	}
	for name, a := range variants {
		s := &a.sums
		p.Variants[name] = VariantTraffic{
			Requests:   a.requests(),
			Share:      Known(float64(a.requests()) / float64(p.Requests)),
			Errors:     int64(s[sumErrors]),
			ErrorRate:  Known(s[sumErrors] / (s[sumSuccesses] + s[sumErrors])),
			Cancelled:  int64(s[sumCancelled]),
			Latency:    timing(&a.latency, s[sumLatency]),
			Cost:       a.cost(),
			Rewards:    int64(s[sumRewards]),
			RewardMean: a.share(sumReward, sumRewards),
			Labels:     int64(s[sumLabels]),
			Accuracy:   a.share(sumAccuracy, sumScored),
		}
	}
	return p
}
