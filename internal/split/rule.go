package split

import "encoding/json"

// Operator compares a feature with a rule's value.
type Operator string

// The operators.
const (
	Equals      Operator = "equals"
	NotEquals   Operator = "not_equals"
	In          Operator = "in"
	NotIn       Operator = "not_in"
	GreaterThan Operator = "greater_than"
	LessThan    Operator = "less_than"
	Contains    Operator = "contains"
	Regex       Operator = "regex"
)

// Rule sends the requests whose feature passes a test to one variant.
type Rule struct {
	Name     string          `json:"name,omitempty" doc:"Shown as the prediction's reason."`
	Feature  Source          `json:"feature"`
	Operator Operator        `json:"operator" enum:"equals,not_equals,in,not_in,greater_than,less_than,contains,regex"`
	Value    json.RawMessage `json:"value"`
	Variant  string          `json:"variant"`
	Priority *int            `json:"priority,omitempty" doc:"Lower is tried first. Default: the rule's position, from 1."`
}
