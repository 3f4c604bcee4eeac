package split

import (
	"errors"
	"fmt"
	"strconv"
)

// Limits on one split, far beyond any use, that keep routing tables small.
const (
	maxVariants    = 1000
	maxRules       = 1000
	maxTags        = 100
	maxDescription = 10_000
)

// Validate returns every mistake in the split that can be seen without
// compiling its schema or its variants' rewrites.
func (s *Spec) Validate(c *Catalog) Problems {
	ps := s.ValidateOffline(c)
	for i := range min(len(s.Variants), maxVariants) {
		ps.Nest(s.validateLive(&s.Variants[i], c), "variants", strconv.Itoa(i))
	}
	return ps
}

// ValidateOffline is Validate for a comparison, which may mix protocols.
func (s *Spec) ValidateOffline(c *Catalog) Problems {
	var ps Problems
	if len(s.Variants) > maxVariants || len(s.Rules) > maxRules {
		ps.Addf("variants", "a split has at most %d variants and %d rules", maxVariants, maxRules)
		return ps
	}
	ps.Nest(s.validateLabels())
	ps.Nest(s.Match.validate(), "match")
	ps.Check(checkOneOf(s.Strategy, Uniform, Weighted, ByRules, ByBandit, ByCanary), "strategy")
	for i, source := range s.Entity {
		ps.Check(source.Check(), "entity", strconv.Itoa(i))
	}
	ps.Nest(s.validateOutcomes(c))
	if len(s.Variants) == 0 {
		ps.Addf("variants", "a split needs at least one variant")
		return ps
	}
	ps.Nest(s.validateVariants(c), "variants")
	ps.Nest(s.validateRules(), "rules")
	ps.Nest(s.validateBandit(), "bandit")
	ps.Nest(s.validateCanary(), "canary")
	ps.Nest(s.validateExperiments(), "experiments")
	return ps
}

func (s *Spec) validateLabels() Problems {
	var ps Problems
	ps.Check(CheckName(s.Name), "name")
	ps.Check(checkLabel(s.Workspace), "workspace")
	if len(s.Description) > maxDescription {
		ps.Addf("description", "has at most %d bytes", maxDescription)
	}
	if len(s.Tags) > maxTags {
		ps.Addf("tags", "a split has at most %d tags", maxTags)
	}
	for i, tag := range s.Tags {
		ps.Check(checkLabel(tag), "tags", strconv.Itoa(i))
	}
	return ps
}

func (s *Spec) validateOutcomes(c *Catalog) Problems {
	var ps Problems
	ps.Check(s.Prediction.checkInResponse(), "prediction")
	ps.Check(s.Confidence.checkInResponse(), "confidence")
	ps.Check(checkOneOf(s.MissingReward, MissingIgnored, MissingIsZero), "missing_reward")
	if s.MissingReward == MissingIsZero && s.FeedbackWindow <= 0 {
		ps.Addf("missing_reward", "zero needs a feedback_window: how long to wait before silence counts")
	}
	if s.Judge == nil {
		return ps
	}
	if c.Judge.Backend == "" {
		ps.Addf("judge", "needs a judge at the top of the configuration file, with its backend and model")
	}
	if !(s.Judge.Sample > 0 && s.Judge.Sample <= 1) {
		ps.Check(errors.New("must be a share above 0 and at most 1, such as 0.05"), "judge", "sample")
	}
	return ps
}

func (s *Spec) validateExperiments() Problems {
	var ps Problems
	seen := map[string]bool{}
	for i := range s.Experiments {
		e := &s.Experiments[i]
		ps.Nest(e.Validate(s), strconv.Itoa(i))
		if seen[e.Name] {
			ps.Check(fmt.Errorf("duplicate name %q: another experiment of this split has it", e.Name), strconv.Itoa(i), "name")
		}
		seen[e.Name] = true
	}
	return ps
}
