package split

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func deciding(t *testing.T, keys string) *Spec {
	t.Helper()
	spec := &Spec{}
	if err := json.Unmarshal([]byte(`{"variants": [{"name": "old"}, {"name": "new"}], `+keys+`}`), spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestCanaryAndBanditMistakes(t *testing.T) {
	const three = `"variants": [{"name": "a"}, {"name": "b"}, {"name": "c"}], `
	for keys, want := range map[string]string{
		`"strategy": "canary"`: "",
		`"strategy": "bandit"`: "",
		`"canary": {"stages": [0.5, 50], "start": 10, "cost_delta": 0.002, "first_token_p95_delta": "50 ms"}`: "",
		three + `"canary": {"candidate": "c"}`:                                  "",
		three + `"canary": {}`:                                                  `canary.candidate: name the variant to roll out: one of ["b" "c"]`,
		`"variants": [{"name": "a"}], "canary": {}`:                             "canary.candidate: a canary needs a second variant",
		`"canary": {"candidate": "old"}`:                                        `canary.candidate: "old" cannot be rolled out`,
		`"canary": {"stages": [100]}`:                                           "canary.stages: a first stage of 100 leaves no control",
		`"canary": {"stages": [25, 5]}`:                                         "canary.stages.1: must be above the stage before it",
		`"canary": {"stages": [0, 100]}`:                                        "canary.stages.0: must be a percentage",
		`"canary": {"stages": [5, 101]}`:                                        "canary.stages.1: must be a percentage",
		`"canary": {"start": 100}`:                                              "canary.start: 100 leaves no control",
		`"canary": {"stages": [5, 50], "start": 60}`:                            "canary.start: must be a percentage from 0 to the final stage, 50",
		`"canary": {"min_requests": -1}`:                                        "canary.min_requests: must be at least 1",
		`"canary": {"error_rate_delta": 0}`:                                     "canary.error_rate_delta: must be above 0",
		`"canary": {"reward_delta": 5}`:                                         "canary.reward_delta: must be above 0 and at most 1",
		`"canary": {"latency_p95_delta": 100}`:                                  `canary.latency_p95_delta: "100" is not a margin`,
		`"canary": {"first_token_p95_delta": "-5%"}`:                            `canary.first_token_p95_delta: "-5%" is not a margin`,
		`"canary": {"cost_delta": "NaN"}`:                                       `canary.cost_delta: "NaN" is not a margin`,
		`"bandit": {"algorithm": "ucb"}`:                                        `bandit.algorithm: "ucb" is not an algorithm`,
		`"bandit": {"reward_metric": "speed"}`:                                  `bandit.reward_metric: "speed" is not a reward metric`,
		`"bandit": {"reward_metric": "accuracy"}`:                               "bandit.reward_metric: accuracy needs the split's prediction",
		`"bandit": {"epsilon": 10}`:                                             "bandit.epsilon: must be from 0 to 1",
		`"bandit": {"exploration_bonus": -1}`:                                   "bandit.exploration_bonus: must be a number from 0 up",
		`"bandit": {"algorithm": "linucb"}`:                                     "bandit.context_features: linucb needs at least one",
		`"bandit": {"algorithm": "linucb", "context_features": ["header:a b"]}`: `bandit.context_features.0: "a b" cannot be the name of a header`,
		`"bandit": {"context_features": ["body:age"]}`:                          "bandit.context_features: only linucb reads context",
		`"bandit": {"algorithm": "linucb", "context_features": ["age"]}`:        `bandit.context_features.0: "age" is not a source`,
	} {
		spec := deciding(t, keys)
		var problems Problems
		problems.Nest(spec.validateCanary(), "canary")
		problems.Nest(spec.validateBandit(), "bandit")
		got := problems.Error()
		if !strings.HasPrefix(got, want) || want == "" && got != "" || strings.Contains(got, "\n") {
			t.Errorf("%s\n got %q\nwant %q", keys, got, want)
		}
	}
}

func TestStagesBeginAtStart(t *testing.T) {
	for start, want := range map[string][]float64{
		"0": {5, 25, 50, 100}, "1": {1, 5, 25, 50, 100}, "10": {10, 25, 50, 100}, "50": {50, 100},
	} {
		if got := deciding(t, `"canary": {"start": `+start+`}`).CanarySettings().Stages; !slices.Equal(got, want) {
			t.Errorf("start %s gives %v, want %v", start, got, want)
		}
	}
}

func TestOnlyAPercentageOfLatencyHasAFloor(t *testing.T) {
	for _, c := range []struct {
		margin        Margin
		control, want float64
	}{{"20%", 1000, 200}, {"20 %", 10, 25}, {"5ms", 1000, 5}, {"1.5s", 10, 1500}} {
		if allowed, err := c.margin.Milliseconds(); err != nil || allowed.Over(c.control) != c.want {
			t.Errorf("%s over %v ms allows %v (%v), want %v", c.margin, c.control, allowed.Over(c.control), err, c.want)
		}
	}
}
