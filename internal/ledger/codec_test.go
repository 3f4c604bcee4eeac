package ledger

import (
	"encoding/hex"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/breath"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// samples has every stored field set in one prediction and unset in the next.
func samples() []*split.Prediction {
	plan := planOf("s")
	plan.Counting = split.Counting{Stage: "1", Experiments: []string{"e"}, ZeroAfter: split.Duration(time.Hour)}
	full := &split.Prediction{
		Serial: split.Serial{Writer: 9, Seq: 1030}, Time: time.UnixMilli(1_800_000_000_123), Plan: plan, Odds: evenOdds,
		Arm: 1, Reason: "rule vip", Entity: []byte("u"), ByEntity: true, Drawn: true, Context: []float64{-1.5, 1e300},
		Outcome: split.Error, Failure: split.Overloaded, Status: 503, Latency: time.Hour, FirstByte: time.Microsecond, FirstToken: time.Second,
		Usage: split.Usage{Known: true, Input: 4, Cached: 1, CacheWrite: 2, Output: 3}, Cost: 0.0000000375, CostKnown: true,
		Answer: []byte("7"), Confidence: 0.123456789, ConfidenceKnown: true, ShadowOf: split.Serial{Writer: 9, Seq: 1}, Agreement: split.Disagrees,
	}
	bare := &split.Prediction{
		Serial: split.Serial{Writer: 9, Seq: 1029}, Time: time.UnixMilli(1_800_000_000_000), Plan: planOf("t"),
		Entity: []byte{}, Context: []float64{}, Outcome: split.Success, Status: 200,
	}
	return []*split.Prediction{full, bare, full}
}

func sampleBlock() []byte {
	e := newEncoder(nil, 9, planTexts{})
	for _, p := range samples() {
		e.head(finishedTag, p)
		e.data = appendTail(e.data, p, &kept{entity: p.Entity, answer: p.Answer})
	}
	return e.data
}

func TestRecordsRoundTrip(t *testing.T) {
	want := samples()
	check(t, newDecoder().each(sampleBlock(), func(r *record) {
		if !reflect.DeepEqual(&r.Prediction, want[0]) {
			t.Errorf("got  %+v\nwant %+v", r.Prediction, *want[0])
		}
		want = want[1:]
	}))
	if len(want) != 0 {
		t.Errorf("%d records are missing", len(want))
	}
}

func TestIDsAreFrozen(t *testing.T) {
	s := must(newSigner(0x0102030405, must(hex.DecodeString("000102030405060708090a0b0c0d0e0f"))))
	if got, want := string(s.appendID(nil, samples()[0])), "p_0m2060g10041ate5cabbnt106dsfjtgr28k0"; got != want {
		t.Errorf("id is %s, want %s: ids that clients hold would stop working", got, want)
	}
}

func TestLongEntitiesStayDistinct(t *testing.T) {
	long := strings.Repeat("é", MaxEntity)
	a, b := shortEntity([]byte(long+"a")), shortEntity([]byte(long+"b"))
	if len(a) > MaxEntity || string(a) == string(b) || strings.ToValidUTF8(string(a), "") != string(a) {
		t.Errorf("got %q and %q", a, b)
	}
}

func FuzzStoredBlocks(f *testing.F) {
	feedback := split.Feedback{Reward: new(1.0), Label: []byte("7"), Judged: true, LiveReward: new(0.5)}
	f.Add(append([]byte{format, predictionsEntry}, sampleBlock()...))
	f.Add(appendArrival([]byte{format, feedbackEntry}, arrival{feedback: feedback}))
	f.Add(appendFeedback([]byte{format, 3}, feedback))
	f.Add(encodeBodies(&split.Prediction{Request: []byte("a")}))
	l := &Ledger{options: Options{Log: slog.New(slog.DiscardHandler)}}
	f.Fuzz(func(t *testing.T, data []byte) {
		fold := newFold(l, foldState{}, "", new(breath.Breath))
		if fold.apply(store.Entry{Position: 1, Value: data}) == nil && fold.state.Cursor != 1 {
			t.Error("the fold is stuck on this entry")
		}
		for _, p := range fold.changed {
			_ = fold.joinPage(p, storedPage{notes: data}, new(notes))
			check(t, newDecoder().each(p.encoder.data, func(*record) {}))
		}
		_, _ = decodeBodies(data)
		_, _ = decodeListing(store.Item{Key: string(data), Value: data})
	})
}

func FuzzIDs(f *testing.F) {
	keys := must(newKeyring(nil))
	f.Add("p_" + strings.Repeat("0", IDLength-2))
	f.Fuzz(func(t *testing.T, text string) {
		id := parseID(text)
		id.writer = keys.own.writer
		if _, err := keys.open(id); err == nil {
			t.Errorf("%q was accepted", text)
		}
		_, _ = parseCursor(text, "time")
	})
}
