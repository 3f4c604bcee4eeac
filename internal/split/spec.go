// Package split holds the nouns that every other package shares, and their
// validation. The JSON names are also the keys of the configuration file.
package split

import (
	"encoding/json"
	"time"
)

// Strategy says how a split divides its traffic.
type Strategy string

// The strategies.
const (
	Uniform  Strategy = "uniform"
	Weighted Strategy = "weighted"
	ByRules  Strategy = "rules"
	ByBandit Strategy = "bandit"
	ByCanary Strategy = "canary"
)

// DefaultStickyTTL is how long an assignment lasts unless the split says otherwise.
const DefaultStickyTTL = 90 * 24 * time.Hour

// The values of [Spec.MissingReward].
const (
	MissingIgnored = "ignore"
	MissingIsZero  = "zero"
)

// Spec is a split as its author wrote it. Zero values stand for the defaults,
// which its methods fill in.
type Spec struct {
	Name        string   `json:"name" doc:"Unique name, sent back in X-Split."`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	Workspace   string   `json:"workspace,omitempty" doc:"A label that groups splits."`

	Match     Match     `json:"match,omitzero" doc:"The requests that this split takes. The first matching split wins."`
	Entity    []Source  `json:"entity,omitempty" doc:"Where to find the entity. The first source present is used."`
	Sticky    bool      `json:"sticky,omitempty" doc:"Keep each entity on one variant."`
	StickyTTL Duration  `json:"sticky_ttl,omitempty" doc:"How long an assignment lasts. Default 90 days."`
	Strategy  Strategy  `json:"strategy,omitempty" enum:"uniform,weighted,rules,bandit,canary" doc:"Default: what the other keys imply."`
	Fallback  bool      `json:"fallback,omitempty" doc:"Try the control once when a candidate fails before its first byte."`
	Variants  []Variant `json:"variants"`

	Rules  []Rule     `json:"rules,omitempty"`
	Bandit *Bandit    `json:"bandit,omitempty"`
	Canary *Canary    `json:"canary,omitempty"`
	Judge  *LiveJudge `json:"judge,omitempty"`

	Prediction     Source          `json:"prediction,omitempty" doc:"Where the answer is in the response, for accuracy."`
	Confidence     Source          `json:"confidence,omitempty" doc:"Where the model's confidence is in the response."`
	Schema         json.RawMessage `json:"schema,omitempty" doc:"JSON Schema that the answer must meet to count as a success."`
	RecordBodies   bool            `json:"record_bodies,omitempty" doc:"Store request and response bodies, for admins to read."`
	MissingReward  string          `json:"missing_reward,omitempty" enum:"ignore,zero" doc:"What silence means. Default ignore."`
	FeedbackWindow Duration        `json:"feedback_window,omitempty" doc:"How long to wait before silence counts as zero."`

	Experiments []ExperimentSpec `json:"experiments,omitempty"`
}

// Match selects requests. Every condition given must hold.
type Match struct {
	PathPrefix string            `json:"path_prefix,omitempty"`
	Host       string            `json:"host,omitempty" doc:"Compared without case, and without the port unless one is given."`
	Method     string            `json:"method,omitempty"`
	Headers    map[string]string `json:"headers,omitempty" doc:"Exact header values."`
	Model      string            `json:"model,omitempty" doc:"The model named in the JSON body."`
}

// LiveJudge has a share of real answers graded, as their reward.
type LiveJudge struct {
	Sample float64 `json:"sample" doc:"The share of answers to grade, from 0 to 1."`
	Rubric string  `json:"rubric,omitempty" doc:"Default: the rubric of the top-level judge."`
}

// Control returns the index of the control variant.
func (s *Spec) Control() int {
	for i := range s.Variants {
		if s.Variants[i].Control {
			return i
		}
	}
	return 0
}

// Index returns the index of the named variant, or -1.
func (s *Spec) Index(variant string) int {
	for i := range s.Variants {
		if s.Variants[i].Name == variant {
			return i
		}
	}
	return -1
}

// VariantNames lists the variants in order.
func (s *Spec) VariantNames() []string {
	names := make([]string, len(s.Variants))
	for i := range s.Variants {
		names[i] = s.Variants[i].Name
	}
	return names
}

// EffectiveStrategy is the strategy given, else the one that the other keys imply.
func (s *Spec) EffectiveStrategy() Strategy {
	switch {
	case s.Strategy != "":
		return s.Strategy
	case s.Canary != nil:
		return ByCanary
	case s.Bandit != nil:
		return ByBandit
	case len(s.Rules) > 0:
		return ByRules
	}
	for i := range s.Variants {
		if s.Variants[i].Weight != nil {
			return Weighted
		}
	}
	return Uniform
}

// EntitySources lists where to look for the entity, in order.
func (s *Spec) EntitySources() []Source {
	if len(s.Entity) > 0 {
		return s.Entity
	}
	return []Source{"header:X-Entity-Id", "body:user", "body:safety_identifier", "body:metadata.user_id"}
}

// Shares returns each variant's share of new assignments by the weights alone.
// Disabled and shadow variants get 0. If nothing has weight, the control gets all.
func (s *Spec) Shares() []float64 {
	shares := make([]float64, len(s.Variants))
	weighted := s.EffectiveStrategy() == Weighted
	total := 0.0
	for i := range s.Variants {
		v := &s.Variants[i]
		if !v.Live() {
			continue
		}
		shares[i] = 1
		if weighted && v.Weight != nil {
			shares[i] = *v.Weight
		}
		total += shares[i]
	}
	if total == 0 {
		shares[s.Control()] = 1
		return shares
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}
