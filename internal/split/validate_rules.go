package split

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// validateRules returns problems with paths from the list of rules.
func (s *Spec) validateRules() Problems {
	var ps Problems
	switch strategy := s.EffectiveStrategy(); {
	case strategy == ByRules && len(s.Rules) == 0:
		ps.Check(errors.New("the rules strategy needs at least one rule"))
	case strategy != ByRules && len(s.Rules) > 0:
		ps.Check(fmt.Errorf("rules are never applied under the %s strategy: set strategy: rules, or remove them", strategy))
	}
	for i := range s.Rules {
		r := &s.Rules[i]
		var own Problems
		own.Check(checkLabel(r.Name), "name")
		own.Check(r.Feature.Check(), "feature")
		own.Check(checkOneOf(r.Operator, Equals, NotEquals, In, NotIn, GreaterThan, LessThan, Contains, Regex), "operator")
		if r.Operator == "" {
			own.Addf("operator", "an operator is needed")
		}
		own.Check(r.checkValue(), "value")
		own.Check(s.checkRuleTarget(r.Variant), "variant")
		title := "rule " + strconv.Itoa(i+1)
		if r.Name != "" {
			title = fmt.Sprintf("rule %.100q", r.Name)
		}
		for j := range own {
			own[j].Message = title + ": " + own[j].Message
		}
		ps.Nest(own, strconv.Itoa(i))
	}
	return ps
}

func (s *Spec) checkRuleTarget(variant string) error {
	i := s.Index(variant)
	if i < 0 {
		return fmt.Errorf("unknown variant %q: %s", variant, Hint(variant, s.VariantNames()))
	}
	if s.Variants[i].Shadow > 0 {
		return fmt.Errorf("%q is a shadow, which gets no live traffic", variant)
	}
	return nil
}

func (r *Rule) checkValue() error {
	value := gjson.ParseBytes(r.Value)
	if r.Feature.Secret() && cmp.Or(value.Str, value.Get("0").Str) == Hidden {
		return errors.New("this was copied from an answer that hides it: write the real value")
	}
	switch r.Operator {
	case In, NotIn:
		if !value.IsArray() || len(value.Array()) == 0 {
			return fmt.Errorf("%s needs a list of values, such as [pro, team]", r.Operator)
		}
		for _, item := range value.Array() {
			if !isScalar(item) {
				return errors.New("the list may hold only text, numbers, true and false")
			}
		}
	case GreaterThan, LessThan:
		if value.Type != gjson.Number {
			return fmt.Errorf("%s needs a number", r.Operator)
		}
	case Regex:
		if value.Type != gjson.String {
			return errors.New("regex needs a pattern, in quotes")
		}
		if _, err := regexp.Compile(value.Str); err != nil {
			return fmt.Errorf("bad pattern: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		}
	case Equals, NotEquals, Contains:
		if !isScalar(value) {
			return fmt.Errorf("%s needs one value: text, a number, true or false (for a list, use in)", r.Operator)
		}
	}
	return nil
}

func isScalar(value gjson.Result) bool { return value.Type != gjson.Null && value.Type != gjson.JSON }
