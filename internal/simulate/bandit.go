package simulate

import (
	"context"
	"math"

	"github.com/turnout-gateway/turnout/internal/bandit"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// BanditReport is how well a bandit did over its runs.
type BanditReport struct {
	Runs int `json:"runs"`
	// Requests is the mean number in a run.
	Requests float64 `json:"requests"`
	// Regret is the expected reward lost against always choosing the best
	// variant, and UniformRegret is what an even split would have lost.
	Regret        *Spread `json:"regret"`
	UniformRegret *Spread `json:"uniform_regret"`
	// WrongRun is the longest unbroken run of requests on one variant that was not the best.
	WrongRun *Spread `json:"longest_wrong_run"`
	// Shares is each variant's mean share of the requests.
	Shares map[string]float64 `json:"shares"`
}

// scorecard follows the assignments of one run.
type scorecard struct {
	regret, uniformRegret float64
	counts                []float64
	lastArm, run, longest int
}

// refreshWork is the effort of one refresh, in requests.
const refreshWork = 300

// Bandit plays a bandit split.
func Bandit(ctx context.Context, s *Scenario) (BanditReport, error) {
	runs, err := repeat(ctx, s, func(ctx context.Context, w *world) (*scorecard, int, error) {
		card := w.keepScore()
		err := w.learn(ctx)
		return card, w.work(refreshWork), err
	})
	if err != nil {
		return BanditReport{}, err
	}
	report := BanditReport{Runs: len(runs), Shares: map[string]float64{}}
	var regret, uniform, longest []float64
	total := 0.0
	for _, r := range runs {
		regret, uniform, longest = append(regret, r.regret), append(uniform, r.uniformRegret), append(longest, float64(r.longest))
		for i, n := range r.counts {
			report.Shares[s.Spec.Variants[i].Name] += n
			total += n
		}
	}
	for name := range report.Shares {
		report.Shares[name] /= max(1, total)
	}
	report.Requests = total / float64(len(runs))
	report.Regret, report.UniformRegret, report.WrongRun = spreadOf(regret), spreadOf(uniform), spreadOf(longest)
	return report, nil
}

func (w *world) learn(ctx context.Context) error {
	in := routing.Input{Counting: w.Spec.BanditCounting()}
	if err := w.publish(in); err != nil {
		return err
	}
	learner, source := bandit.NewLearner(w.Spec), tally.NewBandit(w.route.Plan)
	for !w.over() && ctx.Err() == nil {
		if !w.step() {
			continue
		}
		if err := w.refresh(in, learner, &source); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// refresh routes the coming requests by what the bandit has learnt so far.
func (w *world) refresh(in routing.Input, learner *bandit.Learner, source *tally.Bandit) error {
	policy := learner.Refresh(source.Read(w.book.Sheets(source.Keys(w.time())...)))
	in.Shares, in.Best, in.Released = policy.Shares, policy.Best, policy.Failing
	return w.republish(in)
}

func (w *world) keepScore() *scorecard {
	card := &scorecard{counts: make([]float64, len(w.Truths))}
	even, value := w.Spec.Shares(), w.valuation()
	w.assigned = func(arm int, features []float64) {
		best, mean := 0.0, 0.0
		for i, share := range even {
			if share > 0 {
				v := value(&w.Truths[i], features)
				best, mean = max(best, v), mean+share*v
			}
		}
		lost := best - value(&w.Truths[arm], features)
		card.regret, card.uniformRegret = card.regret+lost, card.uniformRegret+best-mean
		card.counts[arm]++
		if arm != card.lastArm || lost == 0 {
			card.lastArm, card.run = arm, 0
		}
		if lost > 0 {
			card.run++
			card.longest = max(card.longest, card.run)
		}
	}
	return card
}

// valuation returns a variant's expected reward by the split's metric.
func (w *world) valuation() func(*Truth, []float64) float64 {
	metric := w.Spec.BanditSettings().RewardMetric
	return func(t *Truth, features []float64) float64 {
		success := (1 - t.ErrorRate) * (1 - t.HangRate)
		// The rewards for time and cost are linear in the logarithm, so their mean is the median's.
		switch metric {
		case split.RewardSuccess:
			return success
		case split.RewardLatency:
			return success * tally.LatencyReward(t.Latency)
		case split.RewardCost:
			return success * tally.CostReward(t.Cost*math.Exp(-0.5))
		}
		return success * t.meanReward(features)
	}
}
