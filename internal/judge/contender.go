package judge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
)

// contender is a variant that answers scenarios.
type contender struct {
	caller
	variant  *split.Variant
	path     string
	api      protocol.API
	model    string // sent unless the variant sets its own
	replays  bool   // it speaks the protocol of the split's recorded requests
	rewriter *protocol.Rewriter
	schema   *protocol.Schema
	answer   protocol.Path // nil: an LLM's text, else the whole body
}

func newContender(s *Setup, index int) (*contender, error) {
	v := &s.Spec.Variants[index]
	backend, control := s.Backends[v.Backend], s.Backends[s.Spec.Variants[s.Spec.Control()].Backend]
	if backend == nil || control == nil {
		return nil, errors.New("its backend is not declared")
	}
	c := &contender{caller: caller{backend: backend, purse: s.Purse}, variant: v, model: s.Spec.Match.Model}
	c.replays = backend.Spec.Protocol == control.Spec.Protocol
	c.path = callPath(v, s.Spec, backend.Spec)
	c.api = protocol.Detect([]byte(c.path))

	offline := *s.Spec
	offline.Variants = slices.Clone(s.Spec.Variants)
	if backend.Spec.Protocol.IsLLM() { // a recorded request may have asked for a stream
		own := &offline.Variants[index]
		own.Unset, own.Set = append(slices.Clone(v.Unset), "stream", "stream_options"), maps.Clone(v.Set)
		delete(own.Set, "stream")
		delete(own.Set, "stream_options")
	}
	rewriters, err := protocol.NewRewriters(&offline, s.Catalog)
	if err != nil {
		return nil, err
	}
	c.rewriter = rewriters[index]
	if c.schema, err = protocol.SchemaOf(s.Spec, v, s.Catalog); err != nil {
		return nil, err
	}
	return c, c.setAnswerSource(s.Spec)
}

// callPath is the variant's own path, else the one that the split matches, else the protocol's usual one.
func callPath(v *split.Variant, s *split.Spec, b *split.Backend) string {
	matched := protocol.Detect([]byte(s.Match.PathPrefix))
	switch {
	case v.Path != "":
		return v.Path
	case b.Protocol == split.Anthropic:
		return messagesPath
	case b.Protocol == split.OpenAI && (!matched.Generates() || matched == protocol.Messages):
		return chatPath
	}
	u, err := url.Parse(b.URL)
	if !b.Protocol.IsLLM() && err == nil && len(u.Path) > 1 && (v.Request != nil || s.Match.PathPrefix == "") {
		return "" // an agent's URL is complete
	}
	return cmp.Or(s.Match.PathPrefix, "/")
}

func (c *contender) setAnswerSource(s *split.Spec) error {
	source := c.variant.Answer
	if source == "" && !c.backend.Spec.Protocol.IsLLM() {
		source = s.Prediction
	}
	if source == "" {
		return nil
	}
	place, path, err := source.Parse()
	if err != nil || place != split.InBody {
		return fmt.Errorf("a comparison reads answers from the body: write answer: body:JSON.PATH, not %s", source)
	}
	c.answer = protocol.ParsePath(path)
	return nil
}

// prepare builds the call for a scenario, with the edits that live traffic gets.
func (c *contender) prepare(s *Scenario) (call, error) {
	var d protocol.Document
	d.Reset(c.request(s))
	rewritten, err := c.rewriter.Rewrite(nil, &d, c.api)
	return call{path: c.path, api: c.api, model: rewritten.Model, body: rewritten.Body}, err
}

// request is the body that a client would send for the scenario.
func (c *contender) request(s *Scenario) []byte {
	input := protocol.Quote(s.Input)
	switch {
	case c.variant.Request != nil:
		return bytes.ReplaceAll(c.variant.Request, []byte("{input}"), input[1:len(input)-1])
	case s.Request != nil && c.replays:
		return s.Request
	case !c.api.Generates() && json.Valid([]byte(s.Input)) && (s.Input[0] == '{' || s.Input[0] == '['):
		return []byte(s.Input)
	}
	body := map[string]json.RawMessage{}
	switch c.api {
	case protocol.Chat, protocol.Messages:
		body["messages"] = fmt.Appendf(nil, `[{"role":"user","content":%s}]`, input)
	case protocol.Completions:
		body["prompt"] = input
	default:
		body["input"] = input
	}
	if c.model != "" {
		body["model"] = protocol.Quote(c.model)
	}
	if c.api == protocol.Messages { // which demands a limit
		price, _ := c.backend.Price([]byte(cmp.Or(c.variant.Model, c.model)))
		body["max_tokens"] = fmt.Append(nil, cmp.Or(price.MaxOutputTokens, protocol.AssumedOutput))
	}
	if c.variant.Template != "" {
		variables := map[string]string{}
		if strings.TrimSpace(s.Input) != "" { // else a template that needs it says so
			variables["input"] = s.Input
		}
		maps.Copy(variables, s.Variables)
		body["variables"], _ = json.Marshal(variables) // strings always encode
	}
	encoded, _ := json.Marshal(body) // its values were encoded above
	return encoded
}

// ask returns the variant's answer. One that fails the schema comes with an error.
func (c *contender) ask(ctx context.Context, s *Scenario) (string, error) {
	request, err := c.prepare(s)
	if err != nil {
		return "", err
	}
	result, err := c.do(ctx, request)
	if err != nil {
		return "", err
	}
	text := result.Text
	if c.answer != nil {
		var d protocol.Document
		d.Reset(result.Body)
		value := d.Get(c.answer)
		if value == nil {
			return "", errors.New("the response has nothing where its answer should be")
		}
		if text = protocol.Text(value); text == nil {
			text = value
		}
	}
	checked := result.Text // as for live traffic, unless the variant is an agent
	if c.variant.Answer != "" {
		checked = text
	}
	if c.schema != nil && !c.schema.Accepts(checked) {
		return string(text), errors.New("the answer does not meet the schema")
	}
	return string(text), nil
}
