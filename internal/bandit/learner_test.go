package bandit_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/turnout-gateway/turnout/internal/bandit"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// lab counts made-up predictions of the variants a and b, and learns from them.
type lab struct {
	spec    *split.Spec
	plan    *split.Plan
	book    *tally.Book
	learner *bandit.Learner
	now     time.Time
	serial  uint64
}

func newLab(spec split.Spec) *lab {
	spec.Variants = []split.Variant{{Name: "a"}, {Name: "b"}, {Name: "off", Enabled: new(false)}}
	plan := &split.Plan{Arms: []split.Arm{{Name: "a"}, {Name: "b"}, {Name: "off"}}, Counting: spec.BanditCounting()}
	return &lab{spec: &spec, plan: plan, book: tally.NewBook(), learner: bandit.NewLearner(&spec), now: time.Unix(2e9, 0)}
}

func (l *lab) send(arm, n int, p split.Prediction, feedback ...split.Feedback) {
	for range n {
		l.serial++
		p.Plan, p.Arm, p.ServedBy, p.Time, p.Serial.Seq = l.plan, arm, arm, l.now, l.serial
		l.book.Finish(&p)
		var before split.Feedback
		for _, after := range feedback {
			l.book.Revise(&p, before, after)
			before = after
		}
	}
}

func (l *lab) evidence() []tally.BanditArm {
	source := tally.NewBandit(l.plan)
	return source.Read(l.book.Sheets(source.Keys(l.now)...))
}

func (l *lab) policy() bandit.Policy { return l.learner.Refresh(l.evidence()) }

func reward(r float64) split.Feedback { return split.Feedback{Reward: &r} }

var (
	success = split.Prediction{Outcome: split.Success}
	failure = split.Prediction{Outcome: split.Error}
)

func TestSharesFavourTheBetterVariantAndKeepAFloor(t *testing.T) {
	for algorithm, want := range map[string]float64{split.ThompsonSampling: 0.99, split.UCB1: 0.99, split.EpsilonGreedy: 0.95} {
		l := newLab(split.Spec{Bandit: &split.Bandit{Algorithm: algorithm}})
		if got := l.policy().Shares; !floats.EqualApprox(got, []float64{0.5, 0.5, 0}, 1e-9) {
			t.Errorf("%s begins with %v", algorithm, got)
		}
		l.send(0, 200, success, reward(0.2))
		l.send(1, 200, success, reward(0.8))
		if got := l.policy().Shares; !floats.EqualApprox(got, []float64{1 - want, want, 0}, 1e-9) {
			t.Errorf("%s ends with %v", algorithm, got)
		}
	}
}

func TestEveryRewardMetricPrefersB(t *testing.T) {
	for name, c := range map[string]struct {
		metric string
		a, b   split.Prediction
	}{
		"errors":  {split.RewardSuccess, failure, success},
		"hanging": {split.RewardSuccess, split.Prediction{Outcome: split.Cancelled}, success},
		"latency": {split.RewardLatency,
			split.Prediction{Outcome: split.Success, Latency: 4 * time.Millisecond}, split.Prediction{Outcome: split.Success, Latency: 2 * time.Millisecond}},
		"cost": {split.RewardCost,
			split.Prediction{Outcome: split.Success, Cost: 0.02, CostKnown: true}, split.Prediction{Outcome: split.Success, Cost: 0.01, CostKnown: true}},
		"accuracy": {split.RewardAccuracy, success, success},
	} {
		l := newLab(split.Spec{Bandit: &split.Bandit{RewardMetric: c.metric}})
		// The rewards say the opposite, and must not count.
		l.send(0, 300, c.a, split.Feedback{Reward: new(1.0), Accuracy: new(0.5)})
		l.send(1, 300, c.b, split.Feedback{Reward: new(0.0), Accuracy: new(0.9)})
		if got := l.policy().Shares[1]; got < 0.95 {
			t.Errorf("%s: b gets %v", name, got)
		}
	}
}

func TestReplacedRewardCountsByItsDifference(t *testing.T) {
	l := newLab(split.Spec{})
	l.send(0, 4, success, reward(1), reward(0.25))
	if a := l.evidence()[0]; a.Rewards != 4 || a.Sum != 1 || a.Squares != 0.25 {
		t.Errorf("got %v rewards with sum %v and squares %v", a.Rewards, a.Sum, a.Squares)
	}
}

func TestSparseFeedbackDoesNotOverweighErrors(t *testing.T) {
	l := newLab(split.Spec{})
	l.send(0, 100, success, reward(0.8))
	l.send(0, 1800, success)
	l.send(0, 100, failure)
	if a := l.evidence()[0]; math.Abs(a.Sum/a.Trials()-0.95*0.8) > 0.001 {
		t.Errorf("the value is %v, want the success rate times the mean reward", a.Sum/a.Trials())
	}
}

func TestSilenceIsZeroOnlyAfterTheWindow(t *testing.T) {
	l := newLab(split.Spec{MissingReward: split.MissingIsZero, FeedbackWindow: split.Duration(time.Hour)})
	l.send(0, 10, success, reward(1))
	l.send(0, 30, success)
	l.now = l.now.Add(59 * time.Minute)
	l.send(0, 50, success)
	if a := l.evidence()[0]; a.Rewards != 0 || a.Sum != 0 {
		t.Errorf("within the window, %v rewards sum to %v", a.Rewards, a.Sum)
	}
	l.now = l.now.Add(15 * time.Minute)
	if a := l.evidence()[0]; a.Rewards != 40 || a.Sum != 10 {
		t.Errorf("after the window, %v rewards sum to %v, want 40 and 10", a.Rewards, a.Sum)
	}
}

func TestVariantThatDiesLateIsDroppedUntilItRecovers(t *testing.T) {
	l := newLab(split.Spec{})
	expect := func(when string, share float64, failing ...string) {
		t.Helper()
		if p := l.policy(); math.Abs(p.Shares[0]-share) > 1e-9 || !slices.Equal(p.Failing, failing) {
			t.Errorf("%s: a gets %v and %v fail, want %v and %v", when, p.Shares[0], p.Failing, share, failing)
		}
	}
	l.send(0, 5000, success, reward(0.9))
	l.send(1, 200, success, reward(0.5))
	expect("at first", 0.99)
	l.send(0, 3, failure)
	expect("after three errors", 0.99)
	l.send(0, 40, failure)
	expect("when dead", 0.01, "a")
	l.send(1, 40, failure)
	expect("when both are dead", 0.99)
	l.send(0, 40, success)
	l.send(1, 40, success)
	expect("after recovery", 0.99)

	l.send(0, 300, split.Prediction{Outcome: split.Error, ByEntity: true, Entity: []byte("noisy")})
	l.send(0, 100, success)
	expect("with one noisy entity", 0.99)
}

func TestReplicasWithEqualEvidenceAgree(t *testing.T) {
	l := newLab(split.Spec{})
	l.send(0, 20, success, reward(0.5))
	l.send(1, 20, success, reward(0.52))
	if one, other := l.policy(), bandit.NewLearner(l.spec).Refresh(l.evidence()); !one.Equal(other) || one.Shares[0] < 0.1 {
		t.Errorf("got %v and %v", one.Shares, other.Shares)
	}
}

func TestLinUCBNeedsNoScaling(t *testing.T) {
	for name, features := range map[string]func(u float64) []float64{
		"unit":               func(u float64) []float64 { return []float64{u, u * u} },
		"far apart":          func(u float64) []float64 { return []float64{u * 1e-30, u * u * 1e60} },
		"offset":             func(u float64) []float64 { return []float64{2000 + 30*u, 0} },
		"repeated, constant": func(u float64) []float64 { return []float64{u, 7} },
	} {
		l := newLab(split.Spec{Bandit: &split.Bandit{Algorithm: split.LinUCB, ContextFeatures: []split.Source{"body:x", "body:y"}}})
		random := rand.New(rand.NewPCG(1, 1))
		for i := range 300 {
			if i == 29 && l.policy().Best != nil {
				t.Errorf("%s: context counts before the warm-up", name)
			}
			u := random.Float64()
			p := split.Prediction{Outcome: split.Success, Context: features(u)}
			l.send(0, 1, p, reward(1-u))
			l.send(1, 1, p, reward(u))
		}
		best, low, high := l.policy().Best, features(0.2), features(0.8)
		if best == nil || best(low, 1) != 0 || best(high, 2) != 1 {
			t.Fatalf("%s: the context is not followed", name)
		}
		if allocations := testing.AllocsPerRun(10, func() { best(low, 3) }); allocations > 0 {
			t.Errorf("%s: a choice allocates %v times", name, allocations)
		}
	}
}
