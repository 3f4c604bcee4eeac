package tally

import (
	"encoding/json"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/turnout-gateway/turnout/internal/split"
)

var (
	noon     = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	twoArms  = []split.Arm{{Name: "a", Revision: "1"}, {Name: "b", Revision: "1"}}
	twoOdds  = &split.Odds{Variants: []string{"a", "b"}, P: []float64{0.75, 0.25}}
	bookPlan = &split.Plan{SplitID: "s", Arms: twoArms, Counting: split.Counting{Experiments: []string{"e"}}}
)

// shelf stands for the store: it adds up deltas.
type shelf map[Key]*Sheet

func (s shelf) take(b *Book) shelf {
	for key, delta := range b.Drain() {
		s.get(key)[0].Add(delta)
	}
	return s
}

func (s shelf) get(keys ...Key) (sheets []*Sheet) {
	for _, key := range keys {
		if s[key] == nil {
			s[key] = &Sheet{}
		}
		sheets = append(sheets, s[key])
	}
	return sheets
}

func answered(arm int, changes ...func(*split.Prediction)) *split.Prediction {
	p := &split.Prediction{
		Time: noon, Plan: bookPlan, Odds: twoOdds, Arm: arm, ServedBy: arm, Drawn: true,
		Outcome: split.Success, Status: 200, Latency: 100 * time.Millisecond,
	}
	for _, change := range changes {
		change(p)
	}
	return p
}

func timedOut(p *split.Prediction) { p.Outcome, p.Failure, p.Status = split.Error, split.TimedOut, 504 }

func priced(p *split.Prediction) {
	p.Usage, p.Cost, p.CostKnown = split.Usage{Known: true, Input: 10, Cached: 4, Output: 5}, 0.25, true
}

func wantJSON[T any](t *testing.T, value T, want map[string]string) {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	for path, raw := range want {
		if got := gjson.GetBytes(data, path).Raw; got != raw {
			t.Errorf("%s is %s, want %s", path, got, raw)
		}
	}
}

func totalsOf(b *Book) *Sheet { return shelf{}.take(b).get(TotalsKey("s"))[0] }

func TestUnknownFiguresAreNull(t *testing.T) {
	t.Parallel()
	wantJSON(t, ReadTotals(&Sheet{}, twoArms), map[string]string{
		"total.requests": "0", "total.success_rate": "null", "total.latency_ms.p95": "null", "total.latency_ms.mean": "null",
		"variants.b.input_tokens": "null", "variants.b.cost_usd": "null", "variants.b.reward_mean": "null",
		"variants.b.accuracy": "null", "best": "{}",
	})
}

func TestTotals(t *testing.T) {
	t.Parallel()
	b := NewBook()
	good, failed := answered(0, priced), answered(0, timedOut)
	fellBack := answered(1, priced, func(p *split.Prediction) { p.ServedBy, p.Failure = 0, split.NoConnection })
	left := answered(0, func(p *split.Prediction) { p.Outcome, p.Status, p.Latency = split.Cancelled, 0, 400*time.Millisecond })
	for _, p := range []*split.Prediction{good, failed, fellBack, left} {
		b.Finish(p)
	}
	for _, p := range []*split.Prediction{good, failed, fellBack} {
		b.Revise(p, split.Feedback{}, split.Feedback{Reward: new(0.5), Label: json.RawMessage("7"), Accuracy: new(1.0)})
	}
	wantJSON(t, ReadTotals(totalsOf(b), twoArms), map[string]string{
		"total.requests": "4", "total.errors": "2", "total.rewards": "1", "total.labels": "1",
		"variants.a.success_rate": "0.5", "variants.a.cancelled": "1", "variants.a.latency_ms.mean": "200",
		"variants.a.input_tokens": "20", "variants.a.cached_tokens": "8", "variants.a.cost_usd": "0.5",
		"variants.a.requests_without_usage": "1", "variants.a.failures": `{"timeout":1}`,
		"variants.a.reward_mean": "0.5", "variants.a.accuracy": "1",
		"variants.b.errors": "1", "variants.b.fallbacks": "1", "variants.b.cost_usd": "null", "variants.b.rewards": "0",
		"best.latency": `"a"`,
	})
}

func TestNobodyIsBestInATie(t *testing.T) {
	t.Parallel()
	b := NewBook()
	b.Finish(answered(0))
	b.Finish(answered(1, func(p *split.Prediction) { p.Latency = 1239 * time.Microsecond }))
	wantJSON(t, ReadTotals(totalsOf(b), twoArms), map[string]string{"best": `{"latency":"b"}`, "variants.b.latency_ms.mean": "1.239"})
}

func TestTheOnlyKnownMeanIsNotTheBest(t *testing.T) {
	t.Parallel()
	b := NewBook()
	b.Finish(answered(0, func(p *split.Prediction) { p.Cost, p.CostKnown = 0.5, true }))
	b.Finish(answered(1, func(p *split.Prediction) { p.Cost, p.CostKnown = 0, false }))
	wantJSON(t, ReadTotals(totalsOf(b), twoArms), map[string]string{"best": "{}", "variants.a.cost_usd": "0.5"})
}

func TestRevisionsAreNotPooled(t *testing.T) {
	t.Parallel()
	revised := &split.Plan{SplitID: "s", Arms: []split.Arm{twoArms[0], {Name: "b", Revision: "2"}}}
	b := NewBook()
	b.Finish(answered(1, timedOut))
	b.Finish(answered(1, func(p *split.Prediction) { p.Plan = revised }))
	wantJSON(t, ReadTotals(totalsOf(b), revised.Arms), map[string]string{
		"total.requests": "2", "variants.b.success_rate": "1",
		"earlier_revisions.#": "1", "earlier_revisions.0.revision": `"1"`, "earlier_revisions.0.errors": "1",
	})
}

func TestForcedAndShadowPredictionsStayApart(t *testing.T) {
	t.Parallel()
	b := NewBook()
	for _, reason := range []split.Reason{split.ReasonForced, split.ReasonShadow} {
		p := answered(1, priced, func(p *split.Prediction) { p.Reason, p.Agreement = reason, split.Agrees })
		b.Start(p)
		b.Finish(p)
		b.Revise(p, split.Feedback{}, split.Feedback{Reward: new(0.75), LiveReward: new(0.25)})
	}
	sheets := b.Drain()
	if len(sheets) != 1 {
		t.Errorf("sheets %v were touched, want the totals alone", sheets)
	}
	wantJSON(t, ReadTotals(sheets[TotalsKey("s")], twoArms), map[string]string{"total.requests": "0", "total.cost_usd": "null"})
	shadow := ReadShadow(sheets[TotalsKey("s")], twoArms[1])
	wantJSON(t, shadow, map[string]string{"requests": "1", "agreement": "1", "cost_usd": "0.25"})
	if want := (JudgedPairs{Count: 1, Wins: 1, LiveSum: 0.25, DeltaSum: 0.5, DeltaSquaredSum: 0.25}); shadow.Pairs != want {
		t.Errorf("pairs %+v, want %+v", shadow.Pairs, want)
	}
}

func drawAnswered(t *rapid.T, plan *split.Plan) *split.Prediction {
	p := answered(rapid.IntRange(0, 1).Draw(t, "arm"), priced)
	p.Plan, p.Serial.Seq = plan, rapid.Uint64().Draw(t, "seq")
	p.Time = noon.Add(time.Duration(rapid.IntRange(0, 200_000).Draw(t, "seconds")) * time.Second)
	p.Latency = time.Duration(rapid.Int64Range(0, 1e10).Draw(t, "latency"))
	p.Outcome = rapid.SampledFrom([]split.Outcome{split.Success, split.Error, split.Cancelled}).Draw(t, "outcome")
	p.Reason = rapid.SampledFrom([]split.Reason{split.ReasonSticky, "weighted", split.ReasonShadow}).Draw(t, "reason")
	return p
}

func drawWorth(t *rapid.T) split.Feedback {
	share := rapid.Ptr(rapid.Float64Range(0, 1), true)
	return split.Feedback{Reward: share.Draw(t, "reward"), Accuracy: share.Draw(t, "accuracy"), LiveReward: share.Draw(t, "live")}
}

// One book that hears only the last feedback must agree with several, drained
// at any time, that hear every replacement.
func TestReplicasAndReplacementsAddUp(t *testing.T) {
	t.Parallel()
	plan := *bookPlan
	plan.ZeroAfter = split.Duration(time.Hour)
	rapid.Check(t, func(t *rapid.T) {
		single, replicas, got := NewBook(), []*Book{NewBook(), NewBook()}, shelf{}
		replica := func() *Book {
			b := replicas[rapid.IntRange(0, 1).Draw(t, "replica")]
			if rapid.IntRange(0, 4).Draw(t, "flush") == 0 {
				got.take(b)
			}
			return b
		}
		for range rapid.IntRange(1, 5).Draw(t, "predictions") {
			p, last := drawAnswered(t, &plan), split.Feedback{}
			replica().Finish(p)
			for range rapid.IntRange(0, 3).Draw(t, "feedbacks") {
				next := drawWorth(t)
				replica().Revise(p, last, next)
				last = next
			}
			single.Finish(p)
			single.Revise(p, split.Feedback{}, last)
		}
		want := shelf{}.take(single)
		for key := range maps.Clone(got.take(replicas[0]).take(replicas[1])) {
			want.get(key)
		}
		for key, sheet := range want {
			difference := got.get(key)[0]
			difference.addScaled(sheet, -1)
			for at, v := range cellsOf(difference) {
				if math.Abs(v) > 1e-6 {
					t.Fatalf("%s %+v is off by %g", key, at, v)
				}
			}
		}
	})
}

func TestFinishAllocatesNothing(t *testing.T) {
	b, p := NewBook(), answered(1, priced)
	if n := testing.AllocsPerRun(100, func() { b.Finish(p) }); n != 0 {
		t.Errorf("%g allocations", n)
	}
}

func TestBucketsAreEvenAndFollowTheEntity(t *testing.T) {
	t.Parallel()
	var bySerial, byEntity [Buckets]int
	for i := range uint64(100 * Buckets) {
		p := split.Prediction{Serial: split.Serial{Writer: 7, Seq: i}, Entity: []byte(strconv.FormatUint(i, 10))}
		bySerial[Bucket(&p)]++
		p.ByEntity = true
		bucket := Bucket(&p)
		if p.Serial.Seq++; Bucket(&p) != bucket {
			t.Fatalf("entity %d is in two buckets", i)
		}
		byEntity[bucket]++
	}
	for b := range Buckets {
		if min(bySerial[b], byEntity[b]) < 60 || max(bySerial[b], byEntity[b]) > 140 {
			t.Errorf("bucket %d has %d serials and %d entities, want about 100", b, bySerial[b], byEntity[b])
		}
	}
}

func TestSeriesAtEveryResolution(t *testing.T) {
	t.Parallel()
	b := NewBook()
	earlier := answered(0, priced, func(p *split.Prediction) { p.Time = noon.Add(-time.Second) })
	for _, p := range []*split.Prediction{earlier, answered(0), answered(1), answered(1), answered(1, timedOut)} {
		b.Finish(p)
	}
	b.Revise(earlier, split.Feedback{}, split.Feedback{Reward: new(0.5)})
	sheets := shelf{}.take(b)
	for period, step := range map[time.Duration]int64{time.Minute: 5, time.Hour: 60, 7 * 24 * time.Hour: 3600, 90 * 24 * time.Hour: 86400} {
		q, err := NewSeries("s", noon.Add(-period), noon, 0, noon)
		if err != nil || len(q.Keys()) > 18 {
			t.Fatalf("%v: %d sheets, error %v", period, len(q.Keys()), err)
		}
		traffic := q.Read(sheets.get(q.Keys()...))
		if traffic.StepSeconds != step || int64(len(traffic.Points)) != int64(period.Seconds())/step+1 {
			t.Fatalf("%v: %d points of %d s", period, len(traffic.Points), traffic.StepSeconds)
		}
		last := traffic.Points[len(traffic.Points)-2:]
		if step == 86400 {
			wantJSON(t, last, map[string]string{"0.requests": "0", "1.requests": "5", "1.time": `"2030-01-01T00:00:00Z"`})
			continue
		}
		wantJSON(t, last, map[string]string{
			"0.variants.a.reward_mean": "0.5", "0.variants.a.cost_usd": "0.25", "0.variants.b": "",
			"1.time": `"2030-01-01T12:00:00Z"`, "1.variants.b.share": "0.75", "1.variants.b.errors": "1", "1.variants.b.latency_ms.mean": "100",
		})
	}
	q, _ := NewSeries("s", noon.Add(-time.Hour), noon, 7*time.Minute, noon)
	requests := int64(0)
	for _, point := range q.Read(sheets.get(q.Keys()...)).Points {
		requests += point.Requests
	}
	if requests != 5 {
		t.Errorf("steps of 7m hold %d requests, want 5", requests)
	}
}

func TestSeriesRefusals(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct{ ago, step time.Duration }{
		"before it ends": {-time.Hour, 0}, "multiple of 5s": {time.Hour, time.Second},
		"reaches back only 1h": {3 * time.Hour, 10 * time.Second}, "too long": {47 * time.Hour, time.Minute},
	} {
		if _, err := NewSeries("s", noon.Add(-c.ago), noon, c.step, noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
