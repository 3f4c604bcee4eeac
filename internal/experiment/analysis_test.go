package experiment_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

var started = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// trial counts scripted predictions for an experiment on the variants a, b, c and so on.
type trial struct {
	*experiment.Experiment
	t      *testing.T
	spec   *split.Spec
	plan   *split.Plan
	odds   *split.Odds
	book   *tally.Book
	now    time.Time
	serial uint64
}

func newTrial(t *testing.T, variants int, settings split.ExperimentSpec) *trial {
	t.Helper()
	t.Parallel()
	tr := &trial{
		t: t, spec: &split.Spec{Prediction: "body:y"}, book: tally.NewBook(), now: started, odds: &split.Odds{},
		plan: &split.Plan{Counting: split.Counting{Experiments: []string{"e"}}},
	}
	for i := range variants {
		name := string(rune('a' + i))
		tr.spec.Variants = append(tr.spec.Variants, split.Variant{Name: name})
		tr.plan.Arms = append(tr.plan.Arms, split.Arm{Name: name, Revision: "1"})
		tr.odds.Variants, tr.odds.P = append(tr.odds.Variants, name), append(tr.odds.P, 1/float64(variants))
	}
	settings.Name = "test"
	var err error
	if tr.Experiment, err = experiment.New("e", "s", settings, tr.spec, started); err == nil {
		err = tr.Start(tr.spec, tr.plan.Arms, started)
	}
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

// script edits the i-th prediction of a batch, and its feedback.
type script func(i int, p *split.Prediction, f *split.Feedback)

func (tr *trial) send(arm, n int, scripts ...script) {
	for i := range n {
		tr.serial++
		p := &split.Prediction{
			Serial: split.Serial{Seq: tr.serial}, Time: tr.now, Plan: tr.plan, Odds: tr.odds, Arm: arm, ServedBy: arm,
			Drawn: true, Outcome: split.Success, Latency: time.Millisecond,
		}
		var f split.Feedback
		for _, edit := range scripts {
			edit(i, p, &f)
		}
		tr.book.Start(p)
		tr.book.Finish(p)
		tr.book.Revise(p, split.Feedback{}, f)
	}
}

// within spreads a percentage evenly over a batch.
func within(i, percent int) bool { return i*37%100 < percent }

func ending(outcome split.Outcome, percent int) script {
	return func(i int, p *split.Prediction, _ *split.Feedback) {
		if within(i, percent) {
			p.Outcome = outcome
		}
	}
}

func failing(percent int) script { return ending(split.Error, percent) }

func taking(ms int) script {
	return func(i int, p *split.Prediction, _ *split.Feedback) {
		p.Latency = time.Duration(ms+i%3-1) * time.Millisecond
	}
}

// analyse checks the winner ("" for none) and the words of the reason.
func (tr *trial) analyse(winner string, words ...string) *experiment.Analysis {
	tr.t.Helper()
	a := tr.Analyse(tr.book.Sheets(tr.Keys(tr.now)...), tr.now)
	text, err := json.Marshal(a)
	if err != nil {
		tr.t.Fatalf("the analysis has a NaN: %v", err)
	}
	if (a.Winner == nil) != (winner == "") || a.Winner != nil && *a.Winner != winner {
		tr.t.Fatalf("want the winner %q: %s", winner, text)
	}
	for _, word := range words {
		if !strings.Contains(a.Reason, word) {
			tr.t.Fatalf("the reason lacks %q: %s", word, a.Reason)
		}
	}
	return a
}

func near(t *testing.T, what string, got *float64, want, tolerance float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is null, want %g", what, want)
	} else if math.Abs(*got-want) > tolerance {
		t.Errorf("%s is %g, want %g", what, *got, want)
	}
}

func TestFiguresOfAClearWin(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	cost := func(usd float64) script {
		return func(_ int, p *split.Prediction, _ *split.Feedback) { p.Cost, p.CostKnown = usd, true }
	}
	tr.send(0, 2000, failing(50), cost(0.010))
	tr.send(1, 2000, failing(40), cost(0.006))
	a := tr.analyse("b", "60.0% against 50.0%")
	b := a.Treatments[0]
	if a.Recommendation != experiment.Treatment || a.Due == "" || !b.Significant || b.SampleSize != 2000 || a.Control.PValue != nil {
		t.Errorf("got %+v", a)
	}
	near(t, "the improvement", b.RelativeImprovement, 0.2, 1e-9)
	near(t, "the confidence", a.Confidence, 1-*b.PValue, 0)
	// By hand: the variance is at least 0.55·0.45·2/2000, and the boundary (1+500/2000)·(ln 5 − 2 ln 0.05).
	half, least := b.DifferenceInterval[1]-0.1, math.Sqrt(0.0002475*9.5011)
	if half < least-1e-6 || half > 1.2*least {
		t.Errorf("the interval reaches %g, want about %g", half, least)
	}
	near(t, "z", &b.ZTest.Z, 0.1/math.Sqrt(0.0002475), 1e-6)
	other := a.OtherMetrics[len(a.OtherMetrics)-1]
	near(t, "the saving in "+string(other.Metric), other.Treatments[0].RelativeImprovement, 0.4, 1e-9)
}

func TestReasonsNameTheSetting(t *testing.T) {
	for setting, c := range map[string]struct {
		spec               split.ExperimentSpec
		n, control, better int
		due                bool
	}{
		"min_sample_per_variant":    {n: 99, control: 90},
		"confidence_level":          {n: 200, control: 50, better: 45},
		"minimum_detectable_effect": {n: 3000, control: 3},
		"max_sample_per_variant":    {split.ExperimentSpec{MaxSamplePerVariant: new(200)}, 200, 50, 50, true},
		"max_duration_days":         {split.ExperimentSpec{MaxDurationDays: new(0.01)}, 0, 0, 0, true},
	} {
		t.Run(setting, func(t *testing.T) {
			tr := newTrial(t, 2, c.spec)
			tr.send(0, c.n, failing(c.control))
			tr.send(1, c.n, failing(c.better))
			tr.now = started.Add(time.Hour)
			if a := tr.analyse("", setting); a.Recommendation != experiment.Inconclusive || (a.Due != "") != c.due {
				t.Errorf("%s, due %q", a.Recommendation, a.Due)
			}
		})
	}
}

func TestNoDataAndNoVarianceGiveNull(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{PrimaryMetric: split.MetricCost, MinimumDetectableEffect: new(0.0)})
	if a := tr.analyse("", "no data"); a.Leader != nil || a.Control.Mean != nil || a.Control.Reason == "" || a.Progress.SecondsLeft != nil {
		t.Errorf("without data: %+v", a)
	}
	tenth := func(_ int, p *split.Prediction, _ *split.Feedback) { p.Cost, p.CostKnown = 0.1, true }
	tr.send(0, 1000, tenth)
	tr.send(1, 1030, tenth)
	if b := tr.analyse("", "no variance").Treatments[0]; b.PValue != nil || b.ConfidenceInterval != nil || b.Significant || b.Reason == "" {
		t.Errorf("without variance: %+v", b)
	}
}

func TestControlMeanOfZero(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	tr.send(0, 200, failing(100))
	tr.send(1, 200)
	if b := tr.analyse("b").Treatments[0]; b.RelativeImprovement != nil || !strings.Contains(b.Reason, "mean is 0") {
		t.Errorf("got %+v", b)
	}
}

func TestWinnerBeatsEveryOther(t *testing.T) {
	tr := newTrial(t, 3, split.ExperimentSpec{})
	for arm, percent := range []int{60, 20, 18} {
		tr.send(arm, 500, failing(percent))
	}
	if a := tr.analyse("", "beats the control", "between c and b"); a.Recommendation != experiment.Treatment || *a.Leader != "c" || a.Due != "" {
		t.Errorf("got %+v", a.Verdict)
	}
	for arm, percent := range []int{60, 40, 18} {
		tr.send(arm, 1500, failing(percent))
	}
	tr.analyse("c", "every other")
}

func TestFailingFastDoesNotWin(t *testing.T) {
	for name, c := range map[string]struct {
		n      int
		fault  script
		winner string
		reason string
	}{
		"healthy":   {200, failing(0), "b", "b beats a on latency"},
		"suspected": {200, failing(5), "", "seems to have more errors"},
		"proved":    {2000, failing(5), "", "provably more errors"},
		"hanging":   {2000, ending(split.Cancelled, 20), "", "without an answer"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, 2, split.ExperimentSpec{PrimaryMetric: split.MetricLatency})
			tr.send(0, c.n, taking(100))
			tr.send(1, c.n, taking(10), c.fault)
			tr.analyse(c.winner, c.reason)
		})
	}
}

func TestChangingSharesCannotReverseTheOrder(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	// The control is better in both periods, but the treatment gets most of the easy one.
	tr.odds = &split.Odds{Variants: []string{"a", "b"}, P: []float64{0.9, 0.1}}
	tr.send(0, 4500, failing(60))
	tr.send(1, 500, failing(70))
	tr.odds = &split.Odds{Variants: []string{"a", "b"}, P: []float64{0.1, 0.9}}
	tr.send(0, 500, failing(10))
	tr.send(1, 4500, failing(20))
	a := tr.analyse("a")
	near(t, "the difference", a.Treatments[0].Difference, -0.1, 1e-9)
	if a.Recommendation != experiment.Control || a.Treatments[0].ZTest.Z < 0 {
		t.Errorf("%s, while the z-test should be fooled: %+v", a.Recommendation, a.Treatments[0].ZTest)
	}
}

func TestLostRequestsWithholdTheWinner(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	tr.send(0, 2000, failing(50))
	tr.send(1, 1400)
	if a := tr.analyse("", "sample-ratio mismatch", "b has 1400 assignments where 1700"); !a.SampleRatioMismatch || a.Due != "" {
		t.Errorf("got %+v", a)
	}
}

func TestSlowVariantIsNoMismatch(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	tr.send(0, 2000)
	tr.send(1, 1400, failing(50))
	for range 600 {
		tr.book.Start(&split.Prediction{Plan: tr.plan, Odds: tr.odds, Arm: 1, Drawn: true})
	}
	tr.analyse("a")
}

func TestRulesGiveFiguresButNoVerdict(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	for arm, name := range []string{"a", "b"} {
		tr.odds = &split.Odds{Variants: []string{name}, P: []float64{1}}
		tr.send(arm, 500, failing(50-40*arm))
	}
	a := tr.analyse("", "no causal verdict")
	near(t, "the mean", a.Treatments[0].Mean, 0.9, 1e-9)
	if a.Treatments[0].PValue != nil || a.SampleRatioMismatch {
		t.Errorf("got %+v", a)
	}
}

func TestFewEntitiesGiveNoVerdict(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	entity := func(i int, p *split.Prediction, _ *split.Feedback) {
		p.Entity, p.ByEntity, p.Drawn = []byte(p.Variant()+strconv.Itoa(i%7)), true, i < 7
	}
	tr.send(0, 1000, entity, failing(50))
	tr.send(1, 1000, entity)
	tr.analyse("", "too few entities")
}

func TestFailuresWeighAsMuchAsRareFeedback(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{PrimaryMetric: "custom"})
	rewarded := func(mean float64) script {
		return func(i int, _ *split.Prediction, f *split.Feedback) {
			if i%21 == 0 {
				f.Reward = &mean
			}
		}
	}
	tr.send(0, 8400, failing(0), rewarded(0.7))
	tr.send(1, 8400, failing(2), rewarded(0.8))
	a := tr.analyse("b")
	near(t, "the mean", a.Treatments[0].Mean, 0.98*0.8, 0.001)
	near(t, "the feedback rate", a.Traffic[1].FeedbackRate, 1.0/21, 0.001)
}

func TestSilenceCountsOnlyAfterTheWindow(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{PrimaryMetric: split.MetricReward})
	tr.ZeroAfter, tr.plan.ZeroAfter = split.Duration(time.Hour), split.Duration(time.Hour)
	converts := func(percent int) script {
		return func(i int, _ *split.Prediction, f *split.Feedback) {
			if within(i, percent) {
				f.Reward = new(1.0)
			}
		}
	}
	tr.send(0, 1000, converts(20))
	tr.send(1, 1000, converts(40))
	tr.now = started.Add(59 * time.Minute)
	tr.send(0, 3000, converts(20))
	tr.send(1, 3000) // its feedback is still on the way
	tr.analyse("", "no data")
	tr.now = started.Add(70 * time.Minute)
	b := tr.analyse("b").Treatments[0]
	near(t, "the mean", b.Mean, 0.4, 1e-9)
	if b.SampleSize != 1000 {
		t.Errorf("the sample is %d, want 1000", b.SampleSize)
	}
}

func TestEstimateOfTheTimeLeftComesTrue(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	minute := func() *experiment.Analysis {
		tr.send(0, 100, failing(50))
		tr.send(1, 100, failing(44))
		tr.now = tr.now.Add(time.Minute)
		return tr.Analyse(tr.book.Sheets(tr.Keys(tr.now)...), tr.now)
	}
	minute()
	minute()
	early, from := minute().Progress, tr.now
	for a := minute(); a.Winner == nil; {
		a = minute()
	}
	near(t, "the time left", early.SecondsLeft, tr.now.Sub(from).Seconds(), 0.3*tr.now.Sub(from).Seconds())
	if early.EndsBy != "verdict" || early.Fraction <= 0 || early.Fraction >= 1 {
		t.Errorf("got %+v", early)
	}
}

func TestConclusionStandsUnlessTheLeadChanges(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	tr.send(0, 200, failing(50))
	tr.send(1, 200, failing(10))
	if err := tr.Conclude(tr.analyse("b").Verdict, "", tr.now); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		failing int
		stands  bool
	}{{80, true}, {60, false}} {
		tr.send(0, 200, failing(50))
		tr.send(1, 200, failing(c.failing+2))
		a := tr.analyse("")
		if tr.Uphold(a); (a.Winner != nil) != c.stands || (len(a.Notes) == 0) != c.stands {
			t.Errorf("want standing %t: %+v, %q", c.stands, a.Verdict, a.Notes)
		}
	}
}

func TestHistoryStaysBoundedAndEven(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	history, added := experiment.History{}.With(tr.analyse(""), started)
	if added {
		t.Error("an analysis without an interval was added")
	}
	tr.send(0, 50, failing(50))
	tr.send(1, 50, failing(50))
	a, last := tr.analyse(""), time.Time{}
	for now := started; now.Before(started.Add(3 * time.Hour)); now = now.Add(time.Second) {
		if tr.SnapshotDue(last, now) {
			history, _ = history.With(a, now)
			last = now
		}
	}
	if len(history) != 120 || !history[0].Time.Equal(started) {
		t.Fatalf("%d snapshots from %v", len(history), history[0].Time)
	}
	for i := range history[1:] {
		if gap := history[i+1].Time.Sub(history[i].Time); gap > 4*time.Minute {
			t.Errorf("a gap of %v after snapshot %d", gap, i)
		}
	}
}

func TestAnalysisOfAnyTrafficIsValidJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tr := newTrial(t, 3, split.ExperimentSpec{MinSamplePerVariant: new(1)})
	for range 150 {
		tr.book, tr.now = tally.NewBook(), started.Add(time.Duration(random.IntN(2))*time.Minute)
		tr.Settings.PrimaryMetric = split.Metrics[random.IntN(len(split.Metrics))]
		for arm := range 3 {
			tr.send(arm, random.IntN(4), func(_ int, p *split.Prediction, f *split.Feedback) {
				p.Outcome, p.Latency, p.CostKnown, p.Usage.Known = split.Outcome(1+random.IntN(3)), 0, true, true
				f.Reward, f.Accuracy = new(float64(random.IntN(2))), new(0.0)
			})
		}
		if a := tr.analyse(""); a.Reason == "" || strings.Contains(a.Reason, "NaN") {
			t.Fatalf("the reason is %q", a.Reason)
		}
	}
}

func TestUnansweredRequestsCannotMakeAWinner(t *testing.T) {
	scored := func(percent int) script {
		return func(i int, _ *split.Prediction, f *split.Feedback) {
			if f.Accuracy = new(0.0); within(i, percent) {
				f.Accuracy = new(1.0)
			}
		}
	}
	for _, metric := range []split.Metric{split.MetricSuccessRate, split.MetricAccuracy, split.MetricLatency} {
		for name, c := range map[string]struct {
			open, left int
			winner     string
		}{"hanging": {open: 500}, "given up on": {left: 500}, "a few in flight": {open: 9, winner: "b"}} {
			t.Run(string(metric)+" "+name, func(t *testing.T) {
				tr := newTrial(t, 2, split.ExperimentSpec{PrimaryMetric: metric})
				tr.send(0, 1000, taking(100), failing(15), scored(85))
				tr.send(1, 1000, taking(10), scored(99))
				tr.send(1, c.left, ending(split.Cancelled, 100), func(_ int, p *split.Prediction, _ *split.Feedback) { p.Drawn = false })
				for range c.open {
					tr.book.Start(&split.Prediction{Plan: tr.plan, Arm: 1})
				}
				if a := tr.analyse(c.winner); c.winner == "" && !strings.Contains(a.Reason, "33.3%") {
					t.Errorf("the reason does not give their share: %s", a.Reason)
				}
			})
		}
	}
}

func TestRelativeImprovementAllowsForTheControlsError(t *testing.T) {
	tr := newTrial(t, 2, split.ExperimentSpec{})
	tr.send(0, 100, failing(97))
	tr.send(1, 100, failing(50))
	if b := tr.analyse("b").Treatments[0]; b.ImprovementInterval != nil || !strings.Contains(b.Reason, "could still be 0") {
		t.Errorf("three successes bound the ratio: %+v", b)
	}
	tr.send(0, 900, failing(90))
	tr.send(1, 900, failing(50))
	a := tr.analyse("b")
	// With the treatment's mean taken as known, the control's own interval already reaches this far.
	control, got := a.Control.ConfidenceInterval, a.Treatments[0].ImprovementInterval
	if got[0] > 0.5/control[1]-1+0.2 || got[1] < 0.5/control[0]-1-0.5 || got[0] <= 0 {
		t.Errorf("the improvement is within %v, with the control's mean within %v", got, control)
	}
}
