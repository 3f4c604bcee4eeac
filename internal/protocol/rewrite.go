package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	modelKey         = "model"
	streamOptionsKey = "stream_options"
)

var errNotJSON = errors.New("the request body must be a JSON object, as this route sets its model, prompt or parameters")

// action says how an edit makes the new value of a top-level key.
type action uint8

const (
	setValue action = iota
	dropKey
	editMessages // the system prompt and the template, in a list of messages
	editSystem   // Anthropic's system
	editPrompt   // the template alone
	askForUsage
)

// edit is what happens to one top-level key.
type edit struct {
	key    string
	label  []byte // the key quoted, with its colon
	action action
	value  []byte // from the variant; stands in for the client's
}

// Rewriter applies one variant to requests. It is immutable.
type Rewriter struct {
	// edits are by API. withUsage adds the request for a stream's usage; it is
	// nil where that cannot be asked for.
	edits, withUsage [apiCount][]edit

	required bool // a body that cannot be edited is refused
	llm      bool
	system   []byte // quoted
	template *template
}

// Rewritten is a request as it goes to the backend.
type Rewritten struct {
	Body    []byte
	Changed bool
	Model   []byte // as sent
	// HideUsage is set when the gateway, not the client, asked for the stream's usage.
	HideUsage bool
}

// NewRewriter prepares a variant's edits.
func NewRewriter(v *split.Variant, c *split.Catalog) (*Rewriter, error) {
	return newRewriter(v, c, v.Template != "")
}

// NewRewriters prepares every variant of a split. If one has a template, all
// remove `variables`, as a client cannot know which variant it will get.
func NewRewriters(s *split.Spec, c *split.Catalog) ([]*Rewriter, error) {
	templated := slices.ContainsFunc(s.Variants, func(v split.Variant) bool { return v.Template != "" })
	rewriters := make([]*Rewriter, len(s.Variants))
	for i := range s.Variants {
		var err error
		if rewriters[i], err = newRewriter(&s.Variants[i], c, templated); err != nil {
			return nil, err
		}
	}
	return rewriters, nil
}

func newRewriter(v *split.Variant, c *split.Catalog, dropVariables bool) (*Rewriter, error) {
	fixed := fixedEdits(v)
	r := &Rewriter{required: len(fixed) > 0 || v.SystemPrompt != "" || v.Template != ""}
	if v.SystemPrompt != "" {
		r.system = Quote(v.SystemPrompt)
	}
	if v.Template != "" {
		t := c.Template(v.Template)
		if t == nil {
			return nil, fmt.Errorf("variant %q: no template %q", v.Name, v.Template)
		}
		var err error
		if r.template, err = parseTemplate(t.Text); err != nil {
			return nil, fmt.Errorf("template %q: %w", v.Template, err)
		}
	}
	if dropVariables {
		fixed = withEdit(fixed, variablesKey, dropKey, nil)
	}
	protocol := split.HTTP
	if b := c.Backends[v.Backend]; b != nil {
		protocol = b.Protocol
	}
	r.llm = protocol.IsLLM()
	for api := range apiCount {
		r.edits[api] = r.withPromptEdits(fixed, api)
		if protocol == split.OpenAI && (api == Chat || api == Completions) && !slices.Contains(v.Unset, streamOptionsKey) {
			r.withUsage[api] = withEdit(r.edits[api], streamOptionsKey, askForUsage, nil)
		}
	}
	return r, nil
}

func fixedEdits(v *split.Variant) []edit {
	var edits []edit
	for _, key := range v.Unset {
		edits = withEdit(edits, key, dropKey, nil)
	}
	for _, key := range slices.Sorted(maps.Keys(v.Set)) {
		value := bytes.TrimSpace(v.Set[key])
		if len(value) == 0 {
			value = []byte("null")
		}
		edits = withEdit(edits, key, setValue, value)
	}
	if v.Model != "" {
		edits = withEdit(edits, modelKey, setValue, Quote(v.Model))
	}
	return edits
}

// withEdit returns a copy of edits in which key has the action. An earlier value stays unless one is given.
func withEdit(edits []edit, key string, a action, value []byte) []edit {
	edits = slices.Clone(edits)
	e := editOf(edits, key)
	if e == nil {
		return append(edits, edit{key, append(Quote(key), ':'), a, value})
	}
	e.action = a
	if value != nil {
		e.value = value
	}
	return edits
}

func editOf(edits []edit, key string) *edit {
	for i := range edits {
		if edits[i].key == key {
			return &edits[i]
		}
	}
	return nil
}

// Changes reports whether the variant has to change the body.
func (r *Rewriter) Changes() bool { return r.required || len(r.edits[Opaque]) > 0 }

// Rewrite applies the variant to d's body and, of an openai backend, asks for a
// stream's usage. The result aliases d's body when nothing changed, and is else
// appended to dst. An error is a message for the client's 400.
func (r *Rewriter) Rewrite(dst []byte, d *Document, api API) (Rewritten, error) {
	out := Rewritten{Body: d.body}
	if !isObject(d.outer()) {
		// A provider's uploads are forms, to which a variant has nothing to say.
		upload := r.llm && api == Opaque
		if r.required && !upload && d.offset < len(d.body) {
			return out, errNotJSON
		}
		return out, nil
	}
	edits := r.edits[api]
	if r.withUsage[api] != nil && isTrue(outgoing(d, edits, "stream")) &&
		!isTrue(field(d.member(streamOptionsKey), "include_usage")) {
		edits, out.HideUsage = r.withUsage[api], true
	}
	out.Model = Text(outgoing(d, edits, modelKey))
	if !changesAny(d, edits) {
		return out, nil
	}
	if r.template != nil && api.Generates() {
		if err := r.template.check(d.member(variablesKey)); err != nil {
			return out, err
		}
	}
	out.Body, out.Changed = r.apply(dst, d, api, edits), true
	return out, nil
}

// outgoing returns the value that key has after the variant's set and unset.
func outgoing(d *Document, edits []edit, key string) []byte {
	if e := editOf(edits, key); e != nil {
		return e.value
	}
	return d.member(key)
}

// changesAny spares the copy of a body that already is as the variant wants it.
func changesAny(d *Document, edits []edit) bool {
	for i := range edits {
		e := &edits[i]
		if e.action != setValue && e.action != dropKey {
			return true
		}
		matches := 0
		for j := range d.members {
			m := &d.members[j]
			if !e.claims(m.key) {
				continue
			}
			if matches++; matches > 1 || string(m.key) != e.key || !bytes.Equal(d.value[m.start:m.end], e.value) {
				return true
			}
		}
		if matches == 0 && e.action == setValue {
			return true
		}
	}
	return false
}

// claims reports whether the edit decides over key. Backends written in Go
// would take "Model" for "model".
func (e *edit) claims(key []byte) bool {
	return len(key) == len(e.key) &&
		(string(key) == e.key || (e.key == modelKey && bytes.EqualFold(key, []byte(modelKey))))
}

// apply copies the body with its edits. Of a repeated key only the last is
// kept, so that no backend can read the client's value in place of the variant's.
func (r *Rewriter) apply(dst []byte, d *Document, api API, edits []edit) []byte {
	dst = slices.Grow(dst, len(d.body)+len(r.system)+128)
	dst = append(dst, d.body[:d.offset+1]...)
	empty := len(dst)
	for i := range d.members {
		m := &d.members[i]
		e := claimant(edits, m.key)
		switch {
		case e == nil:
			dst = append(separate(dst, empty), d.value[m.lead:m.trail]...)
		case e.action != dropKey && string(m.key) == e.key && !repeatedLater(d.members[i+1:], e.key):
			dst = append(separate(dst, empty), d.value[m.lead:m.start]...)
			dst = r.appendValue(dst, d, api, e, d.value[m.start:m.end])
			dst = append(dst, d.value[m.end:m.trail]...)
		}
	}
	for i := range edits {
		if e := &edits[i]; e.action != dropKey && d.find(e.key) < 0 && !r.leavesOut(e, api) {
			dst = r.appendValue(append(separate(dst, empty), e.label...), d, api, e, nil)
		}
	}
	return append(dst, d.body[d.offset+len(d.value)-1:]...)
}

func claimant(edits []edit, key []byte) *edit {
	for i := range edits {
		if edits[i].claims(key) {
			return &edits[i]
		}
	}
	return nil
}

func repeatedLater(members []span, key string) bool {
	for i := range members {
		if string(members[i].key) == key {
			return true
		}
	}
	return false
}

// separate adds a comma unless the container, whose items begin at empty, has none yet.
func separate(dst []byte, empty int) []byte {
	if len(dst) == empty {
		return dst
	}
	return append(dst, ',')
}

func (r *Rewriter) appendValue(dst []byte, d *Document, api API, e *edit, sent []byte) []byte {
	if e.value != nil {
		sent = e.value
	}
	switch e.action {
	case editMessages:
		return r.appendMessages(dst, api, sent, d.member(variablesKey))
	case editSystem:
		return r.appendSystem(dst, sent)
	case editPrompt:
		return r.template.render(dst, d.member(variablesKey))
	case askForUsage:
		return appendUsageOption(dst, sent)
	default:
		return append(dst, sent...)
	}
}

// appendUsageOption appends the stream options with include_usage switched on.
func appendUsageOption(dst, options []byte) []byte {
	dst = append(dst, '{')
	for c := walk(options); isObject(options) && c.next(); {
		if string(c.key) != "include_usage" {
			dst = append(append(dst, options[c.lead:c.trail]...), ',')
		}
	}
	return append(dst, `"include_usage":true}`...)
}
