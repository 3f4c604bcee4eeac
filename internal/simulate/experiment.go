package simulate

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/turnout-gateway/turnout/internal/bandit"
	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Trial is an experiment on a scenario's split, and what changes while it runs.
type Trial struct {
	Spec split.ExperimentSpec
	// Ramp gives the variants' shares for equal parts of the scenario's duration.
	Ramp [][]float64
	// Drift is added to every error rate, evenly over the duration.
	Drift float64
	// WideEntities spreads the entities' error rates from none to twice the variant's, in a Beta(2,2).
	WideEntities bool
	// EveryTick looks on every tick, as the gateway does. Otherwise a look waits
	// for half a percent more traffic, which keeps long experiments quick.
	EveryTick bool
}

// ExperimentReport is how an experiment ended over its runs. Shares are of all runs.
type ExperimentReport struct {
	Runs int `json:"runs"`
	// Winners is the share that each variant won, and Undecided the rest.
	Winners   map[string]float64 `json:"winners"`
	Undecided float64            `json:"undecided"`
	// Half and FourInFive say when that share of the runs had a winner, if they did.
	Half       *Milestone `json:"half"`
	FourInFive *Milestone `json:"four_in_five"`
	// Mismatched is the share that was ever flagged for its sample ratio.
	Mismatched float64 `json:"sample_ratio_mismatch"`
	// ZTestFired is the share in which a classic z-test was significant at some look.
	ZTestFired float64 `json:"z_test_fired"`
	// Reason is why the first undecided run was.
	Reason string `json:"undecided_reason,omitempty"`
}

// Milestone is a point in an experiment's progress.
type Milestone struct {
	Seconds float64 `json:"seconds"`
	Sample  float64 `json:"sample_per_variant"`
}

// trialRun is one run's last analysis, and what was seen on the way.
type trialRun struct {
	*experiment.Analysis
	ended              time.Duration
	mismatched, zFired bool
	looks              int
}

// The effort of counting one request for an experiment and of one look, in plain requests.
const requestWork, lookWork = 3, 60

// Experiment plays an experiment until it concludes or the scenario ends.
func Experiment(ctx context.Context, s *Scenario, t Trial) (ExperimentReport, error) {
	if problems := t.Spec.Validate(s.Spec); len(problems) > 0 {
		return ExperimentReport{}, problems
	}
	if s.Spec.EffectiveStrategy() == split.ByRules {
		return ExperimentReport{}, errors.New("rules assign nothing at random, so an experiment on them never names a winner")
	}
	if t.Spec.PrimaryMetric == split.MetricTokens {
		t.Spec.PrimaryMetric = split.MetricCost // simulated answers have a cost and no tokens, and both are judged alike
	}
	runs, err := repeat(ctx, s, func(ctx context.Context, w *world) (trialRun, int, error) {
		run, err := w.try(ctx, &t)
		return run, requestWork*w.work(1) + lookWork*run.looks, err
	})
	if err != nil {
		return ExperimentReport{}, err
	}
	return summariseTrial(runs), nil
}

func (w *world) try(ctx context.Context, t *Trial) (run trialRun, err error) {
	steer, err := w.startTrial(t)
	if err != nil {
		return run, err
	}
	e := experiment.Experiment{Design: experiment.Design{ID: "simulated"}, Spec: t.Spec, Status: experiment.Draft}
	if err := e.Start(w.Spec, w.route.Plan.Arms, w.time()); err != nil {
		return run, err
	}
	for lookAt := 0; ctx.Err() == nil; {
		due := w.step() && w.requests >= lookAt
		if !due && !w.over() {
			continue
		}
		run.look(e.Judge(w.book.Sheets(e.Keys(w.time())...), w.time()), &e.Settings, w.now)
		if run.Due != "" || w.over() {
			break
		}
		if !t.EveryTick {
			lookAt = w.requests + w.requests/200
		}
		if err := steer(); err != nil {
			return run, err
		}
	}
	return run, ctx.Err()
}

func (r *trialRun) look(a *experiment.Analysis, settings *split.ExperimentSettings, now time.Duration) {
	r.Analysis, r.ended, r.looks = a, now, r.looks+1
	r.mismatched = r.mismatched || a.SampleRatioMismatch
	for _, t := range a.Treatments {
		enough := min(t.SampleSize, a.Control.SampleSize) >= int64(settings.MinSamplePerVariant)
		if enough && t.ZTest != nil && t.ZTest.PValue*float64(len(a.Treatments)) < 1-settings.ConfidenceLevel {
			r.zFired = true
		}
	}
}

// startTrial publishes the first route, and returns what moves the shares and the truths on after a look.
func (w *world) startTrial(t *Trial) (steer func() error, err error) {
	truths, own := w.Truths, *w.Scenario
	own.Truths = slices.Clone(truths)
	w.Scenario = &own

	in := routing.Input{Shares: w.trialShares(t)}
	learns := w.Spec.EffectiveStrategy() == split.ByBandit
	if learns {
		in.Counting = w.Spec.BanditCounting()
	}
	in.Counting.Experiments, in.Counting.ZeroAfter = []string{"simulated"}, w.Spec.ZeroAfter()
	if err := w.publish(in); err != nil {
		return nil, err
	}
	for i := 0; t.WideEntities && i < len(w.people.people); i++ {
		w.people.people[i].errorFactor = 2 * distuv.Beta{Alpha: 2, Beta: 2, Src: w.random}.Rand()
	}
	learner, source := bandit.NewLearner(w.Spec), tally.NewBandit(w.route.Plan)
	return func() error {
		for i := range truths {
			w.Truths[i].ErrorRate = truths[i].ErrorRate + t.Drift*float64(w.now)/float64(w.Duration)
		}
		if learns {
			return w.refresh(in, learner, &source)
		}
		if shares := w.trialShares(t); !slices.Equal(shares, in.Shares) {
			in.Shares = shares
			return w.republish(in)
		}
		return nil
	}, nil
}

// trialShares keeps a canary at its first stage, where evidence comes slowest.
func (w *world) trialShares(t *Trial) []float64 {
	if len(t.Ramp) > 0 {
		return t.Ramp[int(float64(len(t.Ramp))*float64(w.now)/float64(w.Duration))]
	}
	if w.Spec.EffectiveStrategy() != split.ByCanary {
		return nil
	}
	settings := w.Spec.CanarySettings()
	return canary.State{Candidate: split.Arm{Name: settings.Candidate}, Percentage: settings.Stages[0]}.Shares(w.Spec)
}

func summariseTrial(runs []trialRun) ExperimentReport {
	n := float64(len(runs))
	share := func(counts func(trialRun) bool) float64 {
		return float64(len(slices.DeleteFunc(slices.Clone(runs), func(r trialRun) bool { return !counts(r) }))) / n
	}
	report := ExperimentReport{
		Runs: len(runs), Winners: map[string]float64{},
		Undecided:  share(func(r trialRun) bool { return r.Winner == nil }),
		Mismatched: share(func(r trialRun) bool { return r.mismatched }),
		ZTestFired: share(func(r trialRun) bool { return r.zFired }),
	}
	for _, t := range runs[0].Traffic {
		report.Winners[t.Variant] = share(func(r trialRun) bool { return r.Winner != nil && *r.Winner == t.Variant })
	}
	var seconds, samples []float64
	for _, r := range runs {
		if r.Winner != nil {
			seconds, samples = append(seconds, r.ended.Seconds()), append(samples, r.meanSample())
		} else if report.Reason == "" {
			report.Reason = r.Reason
		}
	}
	slices.Sort(seconds)
	slices.Sort(samples)
	milestone := func(part float64) *Milestone {
		if i := int(math.Ceil(part*n)) - 1; i < len(seconds) {
			return &Milestone{Seconds: seconds[i], Sample: math.Round(samples[i])}
		}
		return nil
	}
	report.Half, report.FourInFive = milestone(0.5), milestone(0.8)
	return report
}

func (r *trialRun) meanSample() float64 {
	total := r.Control.SampleSize
	for _, t := range r.Treatments {
		total += t.SampleSize
	}
	return float64(total) / float64(1+len(r.Treatments))
}
