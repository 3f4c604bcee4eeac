package proposal

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
)

// Arms name the two values, in the API and as variants on live traffic.
var Arms = [2]string{"variant_a", "variant_b"}

// Values returns the two values in the order of Arms.
func (i *Idea) Values() [2]json.RawMessage { return [2]json.RawMessage{i.VariantA, i.VariantB} }

// sampling lists the parameters that shape an answer and can reach nothing else.
var sampling = slices.Concat(outputLimits, []string{
	"temperature", "top_p", "top_k", "min_p", "typical_p", "seed", "stop", "stop_sequences",
	"frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty",
	"reasoning_effort", "verbosity",
})

var outputLimits = []string{"max_tokens", "max_completion_tokens", "max_output_tokens"}

var textParams = []string{"model", "system_prompt", "template"}

// LiveParam returns the parameter as it is spelt on the wire, if it may be
// tried on live traffic: by the built-in list, or by also.
func (i *Idea) LiveParam(also []string) (string, error) {
	known := slices.Concat(textParams, sampling, also)
	if at := slices.IndexFunc(known, func(name string) bool { return squash(name) == squash(i.Param) }); at >= 0 {
		return known[at], nil
	}
	return "", fmt.Errorf("%q may not be tried on live traffic unless the file's proposals.allowed names it: %s", i.Param, split.Hint(i.Param, known))
}

// Trial returns a split of one variant as it runs under the idea: divided
// evenly between the two values.
func (i *Idea) Trial(base *split.Spec) (*split.Spec, split.Problems) {
	trial := *base
	trial.Strategy, trial.Variants, trial.Experiments = split.Uniform, nil, nil
	trial.Rules, trial.Bandit, trial.Canary = nil, nil, nil
	var ps split.Problems
	for n, value := range i.Values() {
		v, err := i.Apply(base.Variants[0], value)
		ps.Check(err, Arms[n])
		v.Name, v.Control, v.Weight = Arms[n], false, nil
		trial.Variants = append(trial.Variants, v)
	}
	return &trial, ps
}

// Apply returns the variant with the parameter set to value. Null changes nothing.
func (i *Idea) Apply(v split.Variant, value json.RawMessage) (split.Variant, error) {
	if unchanged(value) {
		return v, nil
	}
	parsed := gjson.ParseBytes(value)
	if err := checkKind(i.Param, parsed); err != nil {
		return v, err
	}
	v.Set = maps.Clone(v.Set)
	delete(v.Set, i.Param)
	v.Unset = slices.DeleteFunc(slices.Clone(v.Unset), func(key string) bool { return key == i.Param })
	switch i.Param {
	case "model":
		v.Model = parsed.Str
	case "system_prompt":
		v.SystemPrompt = parsed.Str
	case "template":
		v.Template = parsed.Str
	default:
		if v.Set == nil {
			v.Set = map[string]json.RawMessage{}
		}
		v.Set[i.Param] = value
	}
	return v, nil
}

// Outcomes counts one value's requests on live traffic.
type Outcomes struct{ Requests, Errors int64 }

// Harm says which value provably fails most of its requests, or returns "". Where
// the other is the split as it is, failing no more than that is not the value's doing.
func (i *Idea) Harm(arms [2]Outcomes) string {
	const tightestAt, alpha = 20, 0.01
	var rates [2]stats.Interval
	for n, arm := range arms {
		if requests := float64(arm.Requests); requests > 0 {
			rates[n] = stats.RateInterval(float64(arm.Errors)/requests, requests, stats.Boundary(requests, tightestAt, alpha))
		}
	}
	values := i.Values()
	for n, value := range values {
		tolerated := 0.5
		if unchanged(values[1-n]) {
			tolerated = max(tolerated, rates[1-n].Estimate)
		}
		if !unchanged(value) && rates[n].Low > tolerated {
			return fmt.Sprintf("Its %s failed %d of %d requests.", Arms[n], arms[n].Errors, arms[n].Requests)
		}
	}
	return ""
}

func unchanged(value json.RawMessage) bool { return gjson.ParseBytes(value).Type == gjson.Null }

// checkKind catches a value that every backend would refuse, before half of the traffic shows it.
func checkKind(param string, value gjson.Result) error {
	isText := func(v gjson.Result) bool { return v.Str != "" }
	switch {
	case slices.Contains(textParams, param), param == "reasoning_effort", param == "verbosity":
		if !isText(value) {
			return fmt.Errorf("%s takes a text that is not empty", param)
		}
	case param == "stop", param == "stop_sequences":
		if value.IsObject() || slices.ContainsFunc(value.Array(), func(v gjson.Result) bool { return !isText(v) }) {
			return errors.New("takes a text or a list of texts")
		}
	case slices.Contains(sampling, param) && value.Type != gjson.Number:
		return fmt.Errorf("%s takes a number, without quotes", param)
	case slices.Contains(outputLimits, param) && (value.Int() < 1 || strings.ContainsAny(value.Raw, ".eE")):
		return fmt.Errorf("%s takes a whole number above 0", param)
	}
	return nil
}
