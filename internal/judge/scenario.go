package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/turnout-gateway/turnout/internal/protocol"
)

// Scenario is one question for both variants.
type Scenario struct {
	Input    string
	Expected string // optional
	// Variables are for templates, beside {input}.
	Variables map[string]string
	// Request is a whole body, sent instead of Input to variants of the control's protocol.
	Request json.RawMessage
	// Line is where a file has it, or 0.
	Line int
}

var errTooManyScenarios = fmt.Errorf("a comparison takes at most %d scenarios", MaxScenarios)

// ParseScenario reads a JSON string, which is the input, or an object with
// input, expected and any variables.
func ParseScenario(raw json.RawMessage) (Scenario, error) {
	var s Scenario
	var fields map[string]json.RawMessage
	if json.Unmarshal(raw, &s.Input) == nil {
		return s, nil
	}
	if json.Unmarshal(raw, &fields) != nil {
		return s, errors.New(`a scenario is a text, or an object such as {"input": "...", "expected": "..."}`)
	}
	for name, value := range fields {
		if string(value) != "null" {
			s.set(name, asText(value))
		}
	}
	return s, nil
}

func (s *Scenario) set(name, text string) {
	var nested map[string]json.RawMessage
	switch key := strings.ToLower(strings.TrimSpace(name)); {
	case key == "input":
		s.Input = text
	case key == "expected":
		s.Expected = text
	case key == "variables" && json.Unmarshal([]byte(text), &nested) == nil:
		for name, value := range nested {
			s.setVariable(name, asText(value))
		}
	default:
		s.setVariable(name, text)
	}
}

func (s *Scenario) setVariable(name, text string) {
	if s.Variables == nil {
		s.Variables = map[string]string{}
	}
	s.Variables[name] = text
}

// asText returns a string's text, and any other JSON value as written.
func asText(value []byte) string {
	if text := protocol.Text(value); text != nil {
		return string(text)
	}
	return string(value)
}

// Recorded makes a scenario of a request that a client sent, with its label if it
// has one. It is not ok for one that cannot be sent again.
func Recorded(request, label []byte) (s Scenario, ok bool) {
	var d protocol.Document
	d.Reset(request)
	if !json.Valid(request) || protocol.RefersToState(&d, protocol.Responses) {
		return s, false
	}
	s = Scenario{Input: string(request), Expected: asText(label), Request: request}
	var conversation struct {
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
	}
	_ = json.Unmarshal(request, &conversation) // any other shape is shown whole
	for _, message := range conversation.Messages {
		if text := protocol.ContentText(message.Content); message.Role == "user" && text != "" {
			s.Input = text
		}
	}
	return s, true
}

// question is what the judge is told was asked.
func (s *Scenario) question(api protocol.API) string {
	if s.Request != nil {
		return Question(s.Request, api)
	}
	return s.title()
}

// title is the input, or the variables that stand for it.
func (s *Scenario) title() string {
	if s.Input != "" {
		return s.Input
	}
	variables, _ := json.Marshal(s.Variables) // strings always encode
	return string(variables)
}

func (s *Scenario) place(index int) string {
	if s.Line > 0 {
		return fmt.Sprintf("the scenario on line %d", s.Line)
	}
	return fmt.Sprintf("scenario %d", index+1)
}

// noInput names what the scenario has instead, as that may be the input under another name.
func (s *Scenario) noInput(index int) error {
	if len(s.Variables) == 0 {
		return fmt.Errorf("%s has no input", s.place(index))
	}
	return fmt.Errorf(`%s has no "input", only %.200q`, s.place(index), slices.Sorted(maps.Keys(s.Variables)))
}

// JSON returns the scenario as [ParseScenario] reads it.
func (s *Scenario) JSON() json.RawMessage {
	raw, _ := json.Marshal(struct { // strings always encode
		Input     string            `json:"input"`
		Expected  string            `json:"expected,omitempty"`
		Variables map[string]string `json:"variables,omitempty"`
	}{s.Input, s.Expected, s.Variables})
	return raw
}
