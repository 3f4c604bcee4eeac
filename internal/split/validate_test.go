package split_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/split"
)

func validateJSON(t *testing.T, text string) split.Problems {
	t.Helper()
	var s split.Spec
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s.Validate(&split.Catalog{
		Backends: map[string]*split.Backend{
			"b":   {URL: "http://b", Protocol: split.OpenAI, Prices: map[string]split.Price{"free": {}}},
			"raw": {URL: "http://raw"},
		},
		Templates: []split.Template{{Name: "mail", Version: "1.0", Text: "Hi"}},
	})
}

// withVariants is a split with one variant for each string of further keys.
func withVariants(keys ...string) string {
	variants := make([]string, len(keys))
	for i, more := range keys {
		variants[i] = fmt.Sprintf(`{"name": "v%d", "backend": "b"%s}`, i, strings.TrimSuffix(", "+more, ", "))
	}
	return `{"name": "s", "variants": [` + strings.Join(variants, ", ") + `]}`
}

func withKeys(keys string) string {
	return strings.TrimSuffix(withVariants("", ""), "}") + ", " + keys + "}"
}

func withRule(operator, value, variant string) string {
	return withKeys(fmt.Sprintf(`"rules": [{"name": "vip", "feature": "body:plan", "operator": %q, "value": %s, "variant": %q}]`, operator, value, variant))
}

func TestValidateAcceptsSoundSplits(t *testing.T) {
	for _, text := range []string{
		withVariants(""),
		withVariants(`"weight": 90`, `"weight": 10`),
		withVariants(`"weight": 0.9`, `"weight": 0.1`),
		withVariants(`"weight": 1`, `"weight": 0`),
		withVariants(`"weight": 0.33`, `"weight": 0.33`, `"weight": 0.33`),
		withVariants(`"weight": 0.5`, `"weight": 0.3`, `"weight": 0.2, "enabled": false`),
		withVariants(`"weight": 0.5`, `"weight": 0.5`, `"weight": 0.2, "enabled": false`),
		withVariants(`"weight": 3`, `"shadow": 1, "model": "free"`),
		withVariants(`"backend": "raw"`, `"backend": "raw", "shadow": 0.1`),
		withVariants("", `"backend": "raw", "enabled": false`),
		withVariants(`"template": "mail@1.0", "path": "/v1/models/m:predict"`),
		withRule("in", `["pro", 2]`, "v1"),
		withRule("less_than", `18`, "v1"),
	} {
		if problems := validateJSON(t, text); len(problems) > 0 {
			t.Errorf("%s\n%v", text, problems)
		}
	}
}

func TestValidateNamesTheFieldAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		withVariants():                                     "variants: a split needs at least one",
		withVariants(`"weight": 1`, ""):                    "variants.1: has no weight",
		withVariants(`"weight": 0`, `"weight": 0`):         "variants: every weight is 0",
		withVariants(`"weight": 0.5`, `"weight": 0.4`):     "variants: the weights look like shares",
		withVariants(`"weight": -1`, `"weight": 2`):        "variants.0.weight: must be",
		withVariants("", `"name": "v0"`):                   "variants.1.name: duplicate name",
		withVariants(`"name": "a\r\nX: y"`):                `variants.0.name: "a\r\nX: y" cannot be a name`,
		withVariants(`"enabled": false`, ""):               "variants.0.enabled: the control cannot",
		withVariants(`"shadow": 0.1`, ""):                  "variants.0.shadow: the control answers",
		withVariants("", `"shadow": 10`):                   "variants.1.shadow: must be a share",
		withVariants("", `"shadow": 1, "model": "m"`):      "variants.1.shadow: the daily budget needs a price",
		withVariants("", `"backend": "raw"`):               `variants.1.backend: "raw" speaks http`,
		withVariants(`"template": "mail"`):                 `variants.0.template: unknown template "mail": did you mean "mail@1.0"?`,
		withVariants(`"path": "/a/../b"`):                  "variants.0.path: must not hold",
		withVariants(`"path": "/a HTTP/1.1"`):              "variants.0.path: must not hold",
		withVariants(`"set": {"n": 1}, "unset": ["n"]`):    `variants.0.unset.0: "n" is both`,
		withVariants(`"control": true`, `"control": true`): "variants.1.control: only one",

		withKeys(`"name": ".."`):                      `name: ".." cannot be a name`,
		withKeys(`"entity": ["X-User"]`):              `entity.0: "X-User" is not a source`,
		withKeys(`"prediction": "body:scores[0]"`):    `prediction: "scores[0]" is not a path`,
		withKeys(`"prediction": "query:q"`):           "prediction: a response has no query",
		withKeys(`"missing_reward": "zero"`):          "missing_reward: zero needs a feedback_window",
		withKeys(`"strategy": "rules"`):               "rules: the rules strategy needs",
		withKeys(`"match": {"path_prefix": "v1"}`):    "match.path_prefix: must be a path",
		withKeys(`"match": {"path_prefix": "/v1/*"}`): "match.path_prefix: is a prefix",
		withKeys(`"match": {"host": "*.example"}`):    "match.host: must be one host",

		withRule("regex", `"("`, "v1"):             `rules.0.value: rule "vip": bad pattern`,
		withRule("in", `"pro"`, "v1"):              `rules.0.value: rule "vip": in needs a list`,
		withRule("greater_than", `"many"`, "v1"):   `rules.0.value: rule "vip": greater_than needs a number`,
		withRule("equals", `["pro"]`, "v1"):        `rules.0.value: rule "vip": equals needs one value`,
		withRule("equal", `1`, "v1"):               `rules.0.operator: rule "vip": unknown value "equal": did you mean "equals"?`,
		withRule("equals", `"pro"`, "nonexistent"): `rules.0.variant: rule "vip": unknown variant "nonexistent": choose from v0, v1`,
	} {
		if problems := validateJSON(t, text); len(problems) != 1 || !strings.HasPrefix(problems.Error(), want) {
			t.Errorf("%s\ngave: %v\nwant: %s", text, problems, want)
		}
	}
}

func TestCovers(t *testing.T) {
	type match = split.Match
	for _, c := range []struct {
		broad, narrow match
	}{
		{match{}, match{Method: "POST"}},
		{match{PathPrefix: "/"}, match{Model: "m"}},
		{match{PathPrefix: "/v1"}, match{PathPrefix: "/v1/chat"}},
		{match{Host: "A.example"}, match{Host: "a.example:8080"}},
		{match{Host: "[::1]"}, match{Host: "[::1]:8080"}},
		{match{Headers: map[string]string{"x-a": "1"}}, match{Headers: map[string]string{"X-A": "1", "X-B": "2"}}},
	} {
		if !c.broad.Covers(&c.narrow) || c.narrow.Covers(&c.broad) {
			t.Errorf("%+v should cover %+v, and not the other way round", c.broad, c.narrow)
		}
	}
}

func TestValidateReportsAnExperimentsMistakeOnce(t *testing.T) {
	problems := validateJSON(t, withKeys(`"experiments": [{"name": "e", "confidence_level": 2}]`))
	if len(problems) != 1 || !strings.HasPrefix(problems.Error(), "experiments.0.confidence_level: ") {
		t.Errorf("got:\n%v", problems)
	}
}

func TestACopiedPlaceholderIsRefused(t *testing.T) {
	for operator, value := range map[string]string{"equals": `"(hidden)"`, "in": `["(hidden)"]`} {
		text := strings.Replace(withRule(operator, value, "v1"), "body:plan", "header:X-Api-Key", 1)
		if problems := validateJSON(t, text); !strings.Contains(fmt.Sprint(problems), "write the real value") {
			t.Errorf("%s %s: %v", operator, value, problems)
		}
	}
}
