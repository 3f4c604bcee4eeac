package routing

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
)

type rule struct {
	feature source
	passes  func(feature []byte) bool
	// member is set for contains, which on a JSON array looks for an element.
	member   func(element []byte) bool
	arm      int
	priority int
	reason   split.Reason
}

func (r *Route) applyRules(q *Request) Choice {
	for i := range r.rules {
		if rule := &r.rules[i]; rule.matches(q) {
			return r.Certain(rule.arm, rule.reason)
		}
	}
	return r.Certain(r.Plan.Control, split.ReasonNoRule)
}

func (r *rule) matches(q *Request) bool {
	if feature := r.feature.read(q); feature != nil {
		return r.passes(feature)
	}
	if r.member == nil || r.feature.place != split.InBody {
		return false
	}
	found := false
	if list := gjson.ParseBytes(q.Document().Get(r.feature.path)); list.IsArray() {
		list.ForEach(func(_, element gjson.Result) bool {
			text := protocol.Text([]byte(element.Raw))
			found = text != nil && r.member(text)
			return !found
		})
	}
	return found
}

// compileRules orders the rules, leaving out those of variants that get no traffic.
func compileRules(spec *split.Spec) ([]rule, error) {
	var rules []rule
	for i, given := range spec.Rules {
		name := cmp.Or(given.Name, strconv.Itoa(i+1))
		r, err := compileRule(given)
		if r.arm = spec.Index(given.Variant); r.arm < 0 {
			err = fmt.Errorf("no variant %q", given.Variant)
		}
		if err != nil {
			return nil, fmt.Errorf("rule %s: %w", name, err)
		}
		if given.Name == "" {
			name = fmt.Sprintf("%s: %s %s", name, given.Feature, given.Operator)
		}
		r.reason, r.priority = split.Reason("rule "+name), i+1
		if given.Priority != nil {
			r.priority = *given.Priority
		}
		if spec.Variants[r.arm].Live() {
			rules = append(rules, r)
		}
	}
	slices.SortStableFunc(rules, func(a, b rule) int { return cmp.Compare(a.priority, b.priority) })
	return rules, nil
}

func compileRule(given split.Rule) (r rule, err error) {
	if r.feature, err = parseSource(given.Feature); err != nil {
		return r, err
	}
	text := protocol.Text(given.Value)
	values := []json.RawMessage{given.Value}
	if given.Operator == split.In || given.Operator == split.NotIn {
		if values = nil; json.Unmarshal(given.Value, &values) != nil {
			return r, errors.New("its value must be a list")
		}
	}
	switch given.Operator {
	case split.Equals, split.In:
		r.passes = oneOf(values)
	case split.NotEquals, split.NotIn:
		among := oneOf(values)
		r.passes = func(feature []byte) bool { return !among(feature) }
	case split.GreaterThan:
		r.passes, err = beyond(text, +1)
	case split.LessThan:
		r.passes, err = beyond(text, -1)
	case split.Contains:
		r.passes, r.member = func(feature []byte) bool { return bytes.Contains(feature, text) }, oneOf(values)
	case split.Regex:
		var pattern *regexp.Regexp
		pattern, err = regexp.Compile(string(text))
		r.passes = func(feature []byte) bool { return pattern.Match(feature) }
	default:
		err = fmt.Errorf("no operator %q", given.Operator)
	}
	return r, err
}

// oneOf compares as text, and with a value written as a number also as a number.
func oneOf(values []json.RawMessage) func([]byte) bool {
	texts, numbers := map[string]bool{}, map[float64]bool{}
	for _, value := range values {
		texts[string(protocol.Text(value))] = true
		// Beyond 2^53, neighbouring ids are the same float.
		if x, ok := number(value); ok && math.Abs(x) < 1<<53 {
			numbers[x] = true
		}
	}
	return func(feature []byte) bool {
		if found := texts[string(feature)]; found || len(numbers) == 0 {
			return found
		}
		x, ok := number(feature)
		return ok && numbers[x]
	}
}

func beyond(text []byte, side int) (func([]byte) bool, error) {
	bound, ok := number(text)
	if !ok {
		return nil, errors.New("its value must be a number")
	}
	return func(feature []byte) bool {
		x, ok := number(feature)
		return ok && cmp.Compare(x, bound) == side
	}, nil
}
