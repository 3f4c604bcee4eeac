package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/tally"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func TestFeedbackReplacesAndScores(t *testing.T) {
	t.Parallel()
	l, plan := openLedger(t, openStore(t), Options{}), planOf("s")
	p := plain(plan)
	p.Answer = []byte("[" + strings.Repeat(`"a long class name",`, 3) + `7,8]`)
	id := serve(l, p)
	want := func(reward, accuracy float64) {
		t.Helper()
		check(t, l.Sync(t.Context()))
		m, e := totals(t, l, plan), must(l.Get(t.Context(), id))
		if m.Rewards != 1 || m.Labels != 1 || *m.RewardMean != reward || math.Abs(*m.Accuracy-accuracy) > 1e-9 {
			t.Fatalf("%d rewards of %v and %d labels of %v, want one of %v and one of %v", m.Rewards, *m.RewardMean, m.Labels, *m.Accuracy, reward, accuracy)
		}
		if *e.Feedback.Reward != reward || *e.Feedback.Accuracy != accuracy || len(e.Answer) != 0 {
			t.Fatalf("entry has reward %v, accuracy %v and answer %s", *e.Feedback.Reward, *e.Feedback.Accuracy, e.Answer)
		}
	}
	check(t, l.Judge(t.Context(), id, 0.25, nil))
	check(t, submit(t, l, Submission{ID: id, Label: []byte(`[0,0,0,"7",8.0]`)}))
	want(0.25, 0.4)
	check(t, submit(t, l, Submission{ID: id, Reward: new(1.0)}))
	check(t, l.Judge(t.Context(), id, 0.5, nil))
	want(1, 0.4)
	check(t, submit(t, l, Submission{ID: " " + strings.ToUpper(id), Reward: new(0.0), Label: p.Answer}))
	want(0, 1)
}

func TestEarlyFeedbackSurvivesTheFolder(t *testing.T) {
	t.Parallel()
	s, plan := openStore(t), planOf("s")
	writer, other := openLedger(t, s, Options{Interval: time.Hour}), openLedger(t, s, Options{})
	p := plain(plan)
	id := begin(writer, p)
	check(t, writer.Sync(t.Context()))
	check(t, submit(t, other, Submission{ID: id, Reward: new(0.5)}))
	check(t, other.Sync(t.Context()))
	if _, err := writer.Get(t.Context(), id); !errors.Is(err, ErrUnknown) || totals(t, other, plan).Rewards != 0 {
		t.Fatalf("a running request was counted or found: %v", err)
	}
	kill(other)
	writer.Record(p)
	check(t, writer.Close(t.Context()))
	next := openLedger(t, s, Options{})
	check(t, next.Sync(t.Context()))
	if m := totals(t, next, plan); m.Requests != 1 || m.Rewards != 1 || *m.RewardMean != 0.5 {
		t.Fatalf("got %+v", m)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	l := openLedger(t, openStore(t), Options{Retention: time.Hour})
	old := plain(planOf("s"))
	old.Time = old.Time.Add(-2 * time.Hour)
	id, expired := serve(l, plain(old.Plan)), serve(l, old)
	if !regexp.MustCompile(`^p_[0-9a-z]{36}$`).MatchString(id) {
		t.Errorf("id is %q", id)
	}
	submissions := []Submission{
		{ID: id, Reward: new(1.5)}, {ID: id, Reward: new(math.NaN())}, {ID: id}, {Reward: new(1.0)},
		{ID: id, Label: []byte(`{`)}, {ID: id, Label: bytes.Repeat([]byte("1"), MaxLabel+1)},
		{ID: expired, Reward: new(1.0)}, {ID: id, Reward: new(1.0)}, {ID: "nonsense", Reward: new(1.0)},
	}
	want := []error{ErrInvalid, ErrInvalid, ErrInvalid, ErrInvalid, ErrInvalid, ErrInvalid, ErrExpired, nil, ErrUnknown}
	for i := range id {
		altered := []byte(id)
		altered[i] = "01"[bit(id[i] == '0', 1)]
		submissions, want = append(submissions, Submission{ID: string(altered), Reward: new(1.0)}), append(want, ErrUnknown)
	}
	for i, got := range must(l.Submit(t.Context(), submissions)) {
		if !errors.Is(got, want[i]) {
			t.Errorf("submission %d: %v, want %v", i, got, want[i])
		}
	}
}

// Three ledgers fold at once, with no lease to keep them apart, on a store that loses calls and replies.
func TestEverythingCountsOnceUnderFaults(t *testing.T) {
	t.Parallel()
	shared, plans, random := openStore(t), []*split.Plan{planOf("a"), planOf("b")}, rand.New(rand.NewPCG(1, 2))
	faulty := newFaultyStore(shared, 3)
	var ledgers []*Ledger
	for range 3 {
		ledgers = append(ledgers, openLedger(t, faulty, Options{Interval: 3 * time.Millisecond}))
		check(t, ledgers[len(ledgers)-1].Sync(t.Context()))
	}
	faulty.percent.Store(15)
	var ids []string
	var running []func()
	rewards := map[string]float64{}
	for range 60 {
		for range 60 {
			l, p := ledgers[random.IntN(3)], plain(plans[random.IntN(20)/19])
			ids, running = append(ids, begin(l, p)), append(running, func() { l.Record(p) })
		}
		random.Shuffle(len(running), func(i, j int) { running[i], running[j] = running[j], running[i] })
		for ; len(running) > 100; running = running[1:] {
			running[0]()
		}
		var batch []Submission
		for range 30 {
			s := Submission{ID: ids[len(ids)-1-random.IntN(min(len(ids), 300))], Reward: new(float64(random.IntN(5)) / 4)}
			batch, rewards[s.ID] = append(batch, s), *s.Reward
		}
		for err := store.ErrUnavailable; err != nil; {
			_, err = ledgers[random.IntN(3)].Submit(t.Context(), batch)
		}
		time.Sleep(time.Millisecond)
	}
	for _, finish := range running {
		finish()
	}
	faulty.percent.Store(0)
	for _, l := range ledgers {
		check(t, l.Sync(t.Context()))
	}
	checkLedger(t, ledgers[0], plans, len(ids), rewards)
}

func checkLedger(t *testing.T, l *Ledger, plans []*split.Plan, requests int, rewards map[string]float64) {
	t.Helper()
	var counted, rewarded, listed int64
	sum := 0.0
	for _, plan := range plans {
		m := totals(t, l, plan)
		counted, rewarded, sum = counted+m.Requests, rewarded+m.Rewards, sum+*m.RewardMean*float64(m.Rewards)
	}
	check(t, l.Export(t.Context(), Filter{}, func(e *Entry) error {
		listed++
		want, given := rewards[e.ID]
		if sum -= want; given != (e.Feedback.Reward != nil) || given && *e.Feedback.Reward != want {
			return fmt.Errorf("%s has the wrong reward", e.ID)
		}
		return nil
	}))
	if counted != int64(requests) || listed != counted || rewarded != int64(len(rewards)) || math.Abs(sum) > 1e-6 {
		t.Errorf("%d counted and %d listed of %d; %d rewards of %d, their sum off by %v", counted, listed, requests, rewarded, len(rewards), sum)
	}
	stored, _ := storedBytes(t, l.store, pagesTable, notesTable)
	testenv.Eventually(t, "the size to be known", func() bool { return l.Health().Stored == stored })
}

func TestOverflowIsCountedAndTheRestArrives(t *testing.T) {
	t.Parallel()
	s, plan := newFaultyStore(openStore(t), 1), planOf("s")
	s.percent.Store(100)
	l := openLedger(t, s, Options{MaxBuffer: 4000})
	var id string
	for range 1000 {
		id = serve(l, plain(plan))
	}
	if _, err := l.Submit(t.Context(), []Submission{{ID: id, Reward: new(1.0)}}); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("feedback without a store: %v", err)
	}
	h := l.Health()
	s.percent.Store(0)
	check(t, l.Sync(t.Context()))
	if got := totals(t, l, plan).Requests; h.Dropped == 0 || h.Buffered > 4100 || got != 1000-int64(h.Dropped) || l.Health().Buffered != 0 {
		t.Errorf("%d arrived after %+v", got, h)
	}
}

func TestIdleLedgerWritesNothing(t *testing.T) {
	t.Parallel()
	s := newFaultyStore(openStore(t), 1)
	l := openLedger(t, s, Options{Interval: time.Hour})
	serve(l, plain(planOf("s")))
	check(t, l.Sync(t.Context()))
	kill(l)
	var before int64
	for i := range 3 * slowTicks {
		if i == slowTicks {
			before = s.commits.Load()
		}
		l.folder.sweepDue, l.folder.leaseDue = time.Time{}, time.Time{}
		l.flusher.tick(t.Context())
		l.folder.tick(t.Context())
	}
	if got := s.commits.Load() - before; got != 0 {
		t.Errorf("%d commits", got)
	}
}

func TestFolderAnswersFromMemoryBetweenCommits(t *testing.T) {
	t.Parallel()
	l, plan := openLedger(t, openStore(t), Options{}), planOf("s")
	check(t, l.Sync(t.Context()))
	check(t, l.folder.lock(t.Context()))
	l.folder.commitDue = time.Now().Add(time.Hour)
	l.folder.unlock()
	id := serve(l, plain(plan))
	for _, reward := range []float64{1, 0.5} {
		check(t, submit(t, l, Submission{ID: id, Reward: &reward}))
		testenv.Eventually(t, "the reward to count", func() bool {
			m := totals(t, l, plan)
			return m.Requests == 1 && m.Rewards == 1 && *m.RewardMean == reward
		})
	}
	if stored, _ := storedBytes(t, l.store, pagesTable); stored != 0 {
		t.Fatal("the fold was committed")
	}
	check(t, l.Sync(t.Context()))
	checkLedger(t, l, []*split.Plan{plan}, 1, map[string]float64{id: 0.5})
}

func TestDamagedEntryIsSkippedAndNewerOneIsKept(t *testing.T) {
	t.Parallel()
	l, plan := openLedger(t, openStore(t), Options{}), planOf("s")
	l.buffer.enqueue([]byte{format, predictionsEntry, 0xff})
	serve(l, plain(plan))
	check(t, l.Sync(t.Context()))
	if got := totals(t, l, plan).Requests; got != 1 {
		t.Fatalf("%d requests after a damaged entry", got)
	}
	kill(l)
	l.buffer.enqueue([]byte{format + 1, predictionsEntry})
	if err := l.Sync(t.Context()); !errors.Is(err, store.ErrNewerFormat) || len(must(l.store.Read(t.Context(), journalLog, 0, 9))) != 1 {
		t.Fatalf("an entry of a newer format: %v", err)
	}
}

func TestHooksSeeEachItemOnce(t *testing.T) {
	t.Parallel()
	var predictions, feedback atomic.Int64
	var seen atomic.Value
	l := openLedger(t, openStore(t), Options{
		OnPrediction: func(id string, _ *split.Prediction) { predictions.Add(1); seen.Store(id) },
		OnFeedback:   func(string, split.Feedback) { feedback.Add(1) },
	})
	plan := planOf("s")
	plan.Stage = "first"
	id := serve(l, plain(plan))
	must(l.Submit(t.Context(), []Submission{{ID: id, Reward: new(1.0)}, {ID: id}}))
	check(t, l.Sync(t.Context()))
	if predictions.Load() != 1 || feedback.Load() != 1 || seen.Load() != id {
		t.Errorf("%d predictions (%v) and %d feedback", predictions.Load(), seen.Load(), feedback.Load())
	}
}

func TestRetentionRemovesEverythingOfOldPages(t *testing.T) {
	t.Parallel()
	s, plan := openStore(t), planOf("s")
	l := openLedger(t, s, Options{})
	p, lost := plain(plan), plain(planOf("lost"))
	p.Time, lost.Time = p.Time.Add(-30*time.Hour), p.Time.Add(-30*time.Hour)
	p.RecordBodies, p.Request = true, []byte("question")
	id := serve(l, p)
	check(t, submit(t, l, Submission{ID: id, Reward: new(1.0)}))
	check(t, submit(t, l, Submission{ID: begin(l, lost), Reward: new(1.0)}))
	if b := must(l.Bodies(t.Context(), must(l.Get(t.Context(), id)))); string(b.Request) != "question" {
		t.Errorf("bodies are %+v", b)
	}
	check(t, l.Close(t.Context()))
	slot, _ := tally.Expired(time.Now())
	check(t, s.Commit(t.Context(), store.Batch{Writes: []store.Write{{Table: sheetsTable, Key: string(slot) + "00000000001/old", Value: []byte{1}}}}))

	l = openLedger(t, s, Options{Retention: 24 * time.Hour})
	check(t, l.Sync(t.Context()))
	if values, keys := storedBytes(t, s, pagesTable, notesTable, bodiesTable, indexTable); values+keys+l.Health().Stored != 0 || l.Health().Shortened {
		t.Errorf("%d bytes are left: %+v", values+keys, l.Health())
	}
	if must(s.Get(t.Context(), sheetsTable, string(slot)+"00000000001/old"))[0].Version != 0 {
		t.Error("an expired sheet is left")
	}
	if _, err := l.Get(t.Context(), id); !errors.Is(err, ErrExpired) || totals(t, l, plan).Rewards != 1 {
		t.Errorf("the counters must outlive the prediction, which gave %v", err)
	}
}

func TestSizeCapShortensRetention(t *testing.T) {
	t.Parallel()
	l, plan := openLedger(t, openStore(t), Options{MaxSize: 30_000}), planOf("s")
	var ids []string
	for i := range 6000 {
		p := plain(plan)
		p.Time = p.Time.Add(time.Duration(i-6000) * time.Second)
		ids = append(ids, serve(l, p))
	}
	check(t, l.Sync(t.Context()))
	testenv.Eventually(t, "the sweep", func() bool { return l.Health().Stored <= 30_000 })
	if h := l.Health(); !h.Shortened || h.Stored < 15_000 || h.Retention > time.Hour {
		t.Errorf("health is %+v", h)
	}
	if err := submit(t, l, Submission{ID: ids[0], Reward: new(1.0)}); !errors.Is(err, ErrExpired) {
		t.Errorf("feedback on a deleted prediction: %v", err)
	}
	must(l.Get(t.Context(), ids[len(ids)-1]))
}

// A chat completion with usage, cost and timings, beside a thousand like it or alone in its commit.
func TestPredictionTakesUnder40Bytes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		count, perCommit int
		apart            time.Duration
	}{{3000, 3000, time.Millisecond}, {120, 1, time.Minute}} {
		l, plan := openLedger(t, openStore(t), Options{Interval: time.Hour}), planOf("0123456789abcdef")
		start := time.Now().Add(-3 * time.Hour)
		for i := range c.count {
			p := plain(plan)
			p.Time, p.Latency, p.FirstByte, p.FirstToken = start.Add(time.Duration(i)*c.apart), 4*time.Second, 400*time.Millisecond, 500*time.Millisecond
			p.Usage, p.Cost, p.CostKnown = split.Usage{Known: true, Input: 1200, Output: 300}, 0.0048, true
			if serve(l, p); (i+1)%c.perCommit == 0 {
				check(t, l.Sync(context.Background()))
			}
		}
		if values, keys := storedBytes(t, l.store, pagesTable, indexTable); values+keys >= 40*int64(c.count) {
			t.Errorf("%d bytes each at one per %v", (values+keys)/int64(c.count), c.apart)
		}
	}
}

func TestRequestPathDoesNotAllocate(t *testing.T) {
	l, p, id := openLedger(t, openStore(t), Options{Interval: time.Hour}), plain(planOf("s")), make([]byte, 0, 64)
	kill(l)
	if allocations := testing.AllocsPerRun(5000, func() {
		l.Begin(p)
		id = l.AppendID(id[:0], p)
		l.Record(p)
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestEndedStagesLeaveMemory(t *testing.T) {
	t.Parallel()
	l, sheets := openLedger(t, openStore(t), Options{}), newSheetSet()
	for stage := range 20 {
		p := plain(planOf("s"))
		p.Plan.Stage = fmt.Sprint("run-", stage)
		sheets.book.Finish(p)
	}
	must(sheets.writes(t.Context(), l))
	if len(sheets.held) <= 20 {
		t.Fatalf("only %d sheets were counted", len(sheets.held))
	}
	sheets.forgetIdle(time.Now().Add(5 * time.Minute))
	if _, kept := sheets.held[tally.TotalsKey("s")]; !kept || len(sheets.held) > 3 {
		t.Errorf("%d sheets are still held, with the totals: %t", len(sheets.held), kept)
	}
}

func TestPlansOfPastReloadsLeaveMemory(t *testing.T) {
	t.Parallel()
	l := openLedger(t, openStore(t), Options{Interval: time.Millisecond, OnPrediction: func(string, *split.Prediction) {}})
	past := planOf("busy")
	for range pageLength {
		serve(l, plain(past))
	}
	serve(l, plain(planOf("quiet")))
	check(t, l.Sync(t.Context()))
	served := weak.Make(past)
	testenv.Eventually(t, "only the plan of the open page is kept", func() bool {
		runtime.GC()
		check(t, l.folder.lock(t.Context()))
		defer l.folder.unlock()
		known := slices.Collect(maps.Values(l.folder.fold.decoder.knownPlans))
		return served.Value() == nil && len(known) == 1 && known[0].SplitID == "quiet"
	})
}
