package split

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Variant is a backend with a model, a prompt and parameters.
type Variant struct {
	Name    string   `json:"name" doc:"Unique in its split, sent back in X-Variant."`
	Backend string   `json:"backend" doc:"A backend declared in the file."`
	Control bool     `json:"control,omitempty" doc:"Default: the first variant is the control."`
	Enabled *bool    `json:"enabled,omitempty" doc:"A disabled variant gets nothing, pinned entities included."`
	Weight  *float64 `json:"weight,omitempty" doc:"Relative to the other variants. 0 means no new assignment."`
	Shadow  float64  `json:"shadow,omitempty" doc:"Gets a copy of this share of requests, and no live traffic."`

	Path         string                     `json:"path,omitempty" doc:"Replaces the request's path."`
	Model        string                     `json:"model,omitempty" doc:"Replaces the body's model."`
	SystemPrompt string                     `json:"system_prompt,omitempty" doc:"Replaces the request's system prompt."`
	Template     string                     `json:"template,omitempty" doc:"NAME@VERSION of a template, rendered as the last user message."`
	Set          map[string]json.RawMessage `json:"set,omitempty" doc:"Top-level body keys to set."`
	Unset        []string                   `json:"unset,omitempty" doc:"Top-level body keys to remove."`

	Request json.RawMessage `json:"request,omitempty" doc:"For comparing an HTTP agent: the body to send, with {input} in its strings."`
	Answer  Source          `json:"answer,omitempty" doc:"For comparing an HTTP agent: where its answer is."`
}

// IsEnabled reports whether the variant may get traffic, live or copied.
func (v *Variant) IsEnabled() bool { return v.Enabled == nil || *v.Enabled }

// Live reports whether the variant may answer clients.
func (v *Variant) Live() bool { return v.IsEnabled() && v.Shadow == 0 }

// Revision hashes what the variant does. Keys, prices, timeouts and weight are
// left out, so that changing them keeps the evidence. Stored counters are keyed
// by it: a field added later must enter the hash only when it is set.
func (v *Variant) Revision(c *Catalog) string {
	h := xxhash.New()
	add := func(field, value string) {
		if value != "" {
			_, _ = fmt.Fprintf(h, "%s=%q;", field, value)
		}
	}
	if b := c.Backends[v.Backend]; b != nil {
		add("url", b.URL)
	}
	add("path", v.Path)
	add("model", v.Model)
	add("system_prompt", v.SystemPrompt)
	if t := c.Template(v.Template); t != nil {
		add("template", t.Text)
	}
	for _, key := range slices.Sorted(maps.Keys(v.Set)) {
		add("set "+key, canonical(v.Set[key]))
	}
	for _, key := range slices.Sorted(slices.Values(v.Unset)) {
		add("unset", key)
	}
	return fmt.Sprintf("%012x", h.Sum64()>>16)
}

// canonical spells equal JSON values alike, whatever their spacing and key order.
func canonical(raw json.RawMessage) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return string(raw)
	}
	text, _ := json.Marshal(value) // what was decoded encodes
	return string(text)
}
