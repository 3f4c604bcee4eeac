package control

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/bandit"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// bandits holds this replica's policy for each bandit, by split id. All
// replicas work it out from the same counters, so none of it is stored.
type bandits struct {
	lessons atomic.Pointer[map[string]*lesson]
}

// lesson is a policy and its grounds. Only its learner changes, and only in a tick.
type lesson struct {
	// subject spells what the learner was made for.
	subject  string
	learner  *bandit.Learner
	evidence []tally.BanditArm
	policy   bandit.Policy
}

// BanditStatus is what a split's bandit has learnt.
type BanditStatus struct {
	Algorithm    string                   `json:"algorithm"`
	RewardMetric string                   `json:"reward_metric"`
	Contextual   bool                     `json:"contextual" doc:"LinUCB has warmed up, so each request's features set its probabilities."`
	Variants     map[string]BanditVariant `json:"variants"`
}

// BanditVariant is what a bandit has learnt of one variant.
type BanditVariant struct {
	Probability *float64 `json:"probability" doc:"Of a new assignment. Null when the features decide."`
	Value       *float64 `json:"value" doc:"The success rate times the mean reward of successes."`
	Requests    int64    `json:"requests"`
	Rewards     int64    `json:"rewards"`
	Failing     bool     `json:"failing" doc:"It provably fails most requests, and has released its entities."`
}

func (c *Control) addBandits() {
	c.bandits.lessons.Store(&map[string]*lesson{})
	c.add(feature{adjust: c.logWarnings, tick: c.refreshBandits, shape: c.shapeBandit, describe: c.describeBandit})
}

func (c *Control) logWarnings(_ *tx, before, after *SplitState) {
	for _, warning := range after.Spec.Warnings() {
		if before == nil || !slices.Contains(before.Spec.Warnings(), warning) {
			c.log.Warn(warning, "split", after.Spec.Name)
		}
	}
}

func (s *SplitState) isBandit() bool { return s.Spec.EffectiveStrategy() == split.ByBandit }

// banditSubject changes with all that would make a policy wrong, and not with a split's labels.
func banditSubject(s *SplitState) string {
	subject := string(details(s.Spec.Bandit)) + s.Spec.ZeroAfter().String()
	for i := range s.Spec.Variants {
		v := &s.Spec.Variants[i]
		subject += fmt.Sprintf(" %q %s %t", v.Name, s.Revisions[v.Name], v.Live())
	}
	return subject
}

// lesson returns nil if nothing has been learnt for the split as it is now.
func (c *Control) lesson(s *SplitState) *lesson {
	if l := (*c.bandits.lessons.Load())[s.ID]; l != nil && l.subject == banditSubject(s) {
		return l
	}
	return nil
}

func (c *Control) refreshBandits(ctx context.Context, now time.Time) {
	lessons := map[string]*lesson{}
	var reads []sheetRead
	var changed []string
	for _, s := range c.liveSplits() {
		if !s.isBandit() || !s.deployed() {
			continue
		}
		last := c.lesson(s)
		lessons[s.ID] = last
		source := tally.NewBandit(c.banditPlan(s))
		reads = append(reads, sheetRead{source.Keys(now), func(sheets []*tally.Sheet) {
			next := learn(s, last, source.Read(sheets))
			if lessons[s.ID] = next; last == nil || next != last && !next.policy.Equal(last.policy) {
				changed = append(changed, s.ID)
			}
		}})
	}
	c.readTogether(ctx, reads)
	c.bandits.lessons.Store(&lessons)
	for _, id := range changed {
		c.reshape(id)
	}
}

// banditPlan names the evidence that this replica's own requests enter.
func (c *Control) banditPlan(s *SplitState) *split.Plan {
	plan := &split.Plan{SplitID: s.ID, Counting: s.Spec.BanditCounting()}
	for i := range s.Spec.Variants {
		v := &s.Spec.Variants[i]
		plan.Arms = append(plan.Arms, split.Arm{Name: v.Name, Revision: v.Revision(c.settings().Catalog)})
	}
	return plan
}

// learn returns the last lesson if there is no news.
func learn(s *SplitState, last *lesson, evidence []tally.BanditArm) *lesson {
	if last == nil {
		last = &lesson{subject: banditSubject(s), learner: bandit.NewLearner(&s.Spec)}
	}
	if slices.EqualFunc(last.evidence, evidence, func(a, b tally.BanditArm) bool {
		return a.Assigned == b.Assigned && a.Rewards == b.Rewards && a.Sum == b.Sum
	}) {
		return last
	}
	return &lesson{last.subject, last.learner, evidence, last.learner.Refresh(evidence)}
}

func (c *Control) shapeBandit(s *SplitState, in *routing.Input) {
	if !s.isBandit() {
		return
	}
	counting := s.Spec.BanditCounting()
	in.Counting.RewardMetric, in.Counting.Features = counting.RewardMetric, counting.Features
	if l := c.lesson(s); l != nil {
		in.Shares, in.Best, in.Released = l.policy.Shares, l.policy.Best, l.policy.Failing
	}
}

func (c *Control) describeBandit(s *SplitState, view *Split) {
	if !s.isBandit() {
		return
	}
	settings := s.Spec.BanditSettings()
	status := &BanditStatus{Algorithm: settings.Algorithm, RewardMetric: settings.RewardMetric, Variants: map[string]BanditVariant{}}
	view.BanditStatus, view.Warnings = status, append(view.Warnings, s.Spec.Warnings()...)
	l := c.lesson(s)
	if l == nil {
		return
	}
	status.Contextual = l.policy.Best != nil
	var successes, rewards float64
	for i := range l.evidence {
		arm, name := &l.evidence[i], s.Spec.Variants[i].Name
		v := BanditVariant{Requests: int64(arm.Assigned), Rewards: int64(arm.Rewards), Failing: slices.Contains(l.policy.Failing, name)}
		if arm.Rewards > 0 || arm.Successes == 0 { // successes of unknown worth are not worth 0
			v.Value = tally.Known(arm.Sum / arm.Trials())
		}
		if !status.Contextual {
			v.Probability = new(l.policy.Shares[i])
		}
		if v.Failing {
			view.Warnings = append(view.Warnings, fmt.Sprintf("Variant %s fails most of its requests, and gets only enough to show when it recovers.", name))
		}
		status.Variants[name] = v
		successes, rewards = successes+arm.Successes, rewards+arm.Rewards
	}
	if successes >= 100 && rewards == 0 && s.Spec.ZeroAfter() == 0 {
		view.Warnings = append(view.Warnings, "The bandit has had no reward to learn from: "+rewardAdvice[settings.RewardMetric]+".")
	}
}

// rewardAdvice is for the reward metrics that a success can lack.
var rewardAdvice = map[string]string{
	split.RewardFeedback: "send feedback with a reward, add a judge, or choose another reward_metric",
	split.RewardAccuracy: "send feedback with a label, and check that prediction finds the answer",
	split.RewardCost:     "give the backends prices for these models",
}
