package protocol

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/turnout-gateway/turnout/internal/split"
)

var catalog = &split.Catalog{
	Backends:  map[string]*split.Backend{"openai": {Protocol: split.OpenAI}, "http": {}},
	Templates: []split.Template{{Name: "t", Version: "1", Text: `Hi {name}, {{x}} {"a":{"b":1}}`}},
}

func rewriter(t testing.TB, v split.Variant) *Rewriter {
	t.Helper()
	r, err := NewRewriter(&v, catalog)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRewrite(t *testing.T) {
	const (
		values   = `"variables":{"name":"A\"{name}","unused":1}`
		rendered = `"Hi A\"{name}, {x} {\"a\":{\"b\":1}}"`
		asked    = `{"role":"user","content":` + rendered + `}`
		user     = `{"role":"user","content":"q"}`
		system   = `{"role":"system","content":"S"}`
	)
	model, prompt, template := split.Variant{Model: "m"}, split.Variant{SystemPrompt: "S"}, split.Variant{Template: "t@1"}
	both := split.Variant{SystemPrompt: "S", Template: "t@1"}
	parameters := split.Variant{Set: map[string]json.RawMessage{"a.B": []byte("0.3")}, Unset: []string{"x"}}
	openai := split.Variant{Backend: "openai"}
	for _, c := range []struct {
		name       string
		variant    split.Variant
		api        API
		body, want string
	}{
		{"spacing stays", model, Chat, "\ufeff{ \"n\": 1.50,\n \"model\" : \"x\" , \"z\":NaN}\n", "\ufeff{ \"n\": 1.50,\n \"model\" : \"m\" , \"z\":NaN}\n"},
		{"model added", model, Opaque, `{}`, `{"model":"m"}`},
		{"repeated key", model, Chat, `{"model":"m","a":1,"model":"x"}`, `{"a":1,"model":"m"}`},
		{"escaped key", model, Chat, `{"model":"x","mod\u0065l":"y"}`, `{"mod\u0065l":"m"}`},
		{"key in capitals", model, Chat, `{"model":"m","MODEL":"y"}`, `{"model":"m"}`},
		{"no body", model, Chat, ``, ``},
		{"upload", split.Variant{Backend: "openai", Model: "m"}, Opaque, `--form`, `--form`},
		{"set and unset", parameters, Opaque, `{"x":1,"y":2,"x":3}`, `{"y":2,"a.B":0.3}`},
		{"system added", prompt, Chat, `{"messages":[ ` + user + `]}`, `{"messages":[` + system + `, ` + user + `]}`},
		{"developer keeps its role", prompt, Chat, `{"messages":[{"content":[{"text":"x"}],"role":"developer"},` + user + `]}`, `{"messages":[{"content":"S","role":"developer"},` + user + `]}`},
		{"opening run replaced", prompt, Chat, `{"messages":[{"role":"system","content":"a"},{"role":"developer","content":"b"},` + user + `,{"role":"system","content":"c"}]}`, `{"messages":[` + system + `,` + user + `,{"role":"system","content":"c"}]}`},
		{"system alone", prompt, Chat, `{"messages":[{"role":"system","content":"a"}]}`, `{"messages":[` + system + `]}`},
		{"instructions", prompt, Responses, `{"input":"q","instructions":"a"}`, `{"input":"q","instructions":"S"}`},
		{"system item", prompt, Responses, `{"input":[{"role":"developer","content":"a"},` + user + `]}`, `{"input":[` + user + `],"instructions":"S"}`},
		{"no input", prompt, Responses, `{}`, `{"instructions":"S"}`},
		{"anthropic", prompt, Messages, `{"messages":[` + user + `]}`, `{"messages":[` + user + `],"system":"S"}`},
		{"anthropic blocks", prompt, Messages, `{"system":[{"type":"text","text":"a"},{"type":"text","text":"b","cache_control":{"type":"ephemeral"}}]}`, `{"system":[{"type":"text","text":"S","cache_control":{"type":"ephemeral"}}]}`},
		{"embeddings have no prompt", both, Embeddings, `{"input":"q"}`, `{"input":"q"}`},
		{"template without messages", template, Chat, `{` + values + `}`, `{"messages":[` + asked + `]}`},
		{"template replaces the user's text", both, Chat, `{` + values + `,"messages":[` + user + `]}`, `{"messages":[` + system + `,` + asked + `]}`},
		{"template after a system message", both, Chat, `{` + values + `,"messages":[` + system + `,` + user + `]}`, `{"messages":[` + system + `,` + asked + `]}`},
		{"template after a reply", template, Messages, `{"messages":[` + user + `,{"role":"assistant","content":"a"}],` + values + `}`, `{"messages":[` + user + `,{"role":"assistant","content":"a"},` + asked + `]}`},
		{"template keeps an image", template, Messages, `{"messages":[{"role":"user","content":[{"type":"image"}]}],` + values + `}`, `{"messages":[{"role":"user","content":[{"type":"image"}]},` + asked + `]}`},
		{"template as input", template, Responses, `{"input":"q",` + values + `}`, `{"input":` + rendered + `}`},
		{"template as prompt", template, Completions, `{` + values + `}`, `{"prompt":` + rendered + `}`},
		{"a value is only text", template, Responses, `{"variables":{"name":{"k":"v"}}}`, `{"input":"Hi {\"k\":\"v\"}, {x} {\"a\":{\"b\":1}}"}`},
		{"usage asked for", openai, Chat, `{"stream":true}`, `{"stream":true,"stream_options":{"include_usage":true}}`},
		{"other options stay", openai, Chat, `{"stream":true,"stream_options":{"include_usage":false,"o":1}}`, `{"stream":true,"stream_options":{"o":1,"include_usage":true}}`},
		{"client asked", openai, Chat, `{"stream":true,"stream_options":{"include_usage":true}}`, `{"stream":true,"stream_options":{"include_usage":true}}`},
		{"not streamed", openai, Chat, `{"stream":false}`, `{"stream":false}`},
		{"responses always has usage", openai, Responses, `{"stream":true}`, `{"stream":true}`},
		{"opted out", split.Variant{Backend: "openai", Unset: []string{"stream_options"}}, Chat, `{"stream":true}`, `{"stream":true}`},
		{"not JSON, nothing to set", openai, Chat, `{"stream":true`, `{"stream":true`},
	} {
		got, err := rewriter(t, c.variant).Rewrite(nil, document(c.body), c.api)
		if err != nil || string(got.Body) != c.want {
			t.Errorf("%s: %v\n got %s\nwant %s", c.name, err, got.Body, c.want)
		}
		if got.Changed != (c.body != c.want) || got.HideUsage != (got.Changed && strings.Contains(c.want, "include_usage")) {
			t.Errorf("%s: changed %t, hides usage %t", c.name, got.Changed, got.HideUsage)
		}
	}
}

func TestRewriteRefuses(t *testing.T) {
	for body, want := range map[string]string{
		`{"variables":{"other":1}}`: "name", `{"variables":{"name":null}}`: "name", `{}`: "name", `[1]`: "JSON object", `{"a":`: "JSON object",
	} {
		_, err := rewriter(t, split.Variant{Template: "t@1"}).Rewrite(nil, document(body), Chat)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a mention of %s", body, err, want)
		}
	}
}

func TestEveryVariantOfATemplatedSplitDropsVariables(t *testing.T) {
	rewriters, err := NewRewriters(&split.Spec{Variants: []split.Variant{{}, {Template: "t@1"}}}, catalog)
	if err != nil {
		t.Fatal(err)
	}
	got, err := rewriters[0].Rewrite(nil, document(`{"variables":{},"model":"x"}`), Chat)
	if err != nil || string(got.Body) != `{"model":"x"}` || string(got.Model) != "x" || !rewriters[0].Changes() {
		t.Errorf("got %s, model %s, %v", got.Body, got.Model, err)
	}
}

func TestCheckTemplate(t *testing.T) {
	for text, valid := range map[string]bool{
		"Hi {name}": true, `Like {"a": 1}`: true, "{{ name }}": true, "if (x) {\n": true,
		" ": false, "Hi { name }": false, "Hi {name": false,
	} {
		if err := CheckTemplate(text); (err == nil) != valid {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestRewriteKeepsEveryOtherByte(t *testing.T) {
	r := rewriter(t, split.Variant{Model: "m", SystemPrompt: "S"})
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"})
	scalar := rapid.SampledFrom([]string{`1.0e+2`, `NaN`, `"\u00e9\\"`, `{"model":"]"}`, `[[],{}]`, `12345678901234567890123`})
	rapid.Check(t, func(t *rapid.T) {
		gap := func() string { return space.Draw(t, "space") }
		other := func() string {
			return gap() + string(Quote("k"+rapid.String().Draw(t, "key"))) + gap() + ":" + gap() + scalar.Draw(t, "value") + gap()
		}
		shape := gap() + "{" + other() + "," + gap() + `"model":` + gap() + "\x00" + gap() + "," + other() +
			`,"messages":[` + gap() + `{"role":"system","content":` + "\x01" + gap() + "}" + gap() + ",{" + other() + "}" + gap() + "]}" + gap()
		body := strings.NewReplacer("\x00", scalar.Draw(t, "model"), "\x01", scalar.Draw(t, "prompt")).Replace(shape)
		got, err := r.Rewrite(nil, document(body), Chat)
		if want := strings.NewReplacer("\x00", `"m"`, "\x01", `"S"`).Replace(shape); err != nil || string(got.Body) != want {
			t.Fatalf("%v\n got %q\nwant %q", err, got.Body, want)
		}
	})
}

func FuzzRewrite(f *testing.F) {
	f.Add(`{"model":1,"stream":true,"messages":[{"role":"system"},{"role":"user","content":[]}],"variables":{"name":1}}`, uint8(Chat))
	f.Add(`{"input":[{"role":"developer"} ],"system":[{"cache_control":1}],"variables":{"name":"x"},"x":[]}`, uint8(Responses))
	plain := rewriter(f, split.Variant{Backend: "openai", Model: "m", SystemPrompt: "S"})
	templated := rewriter(f, split.Variant{Model: "m", SystemPrompt: "S", Template: "t@1"})
	f.Fuzz(func(t *testing.T, body string, api uint8) {
		for _, r := range []*Rewriter{plain, templated} {
			got, err := r.Rewrite(nil, document(body), API(api)%apiCount)
			var before, after map[string]json.RawMessage
			if err != nil || json.Unmarshal([]byte(body), &before) != nil || before == nil {
				continue
			}
			if err := json.Unmarshal(got.Body, &after); err != nil || string(after["model"]) != `"m"` || !reflect.DeepEqual(before["x"], after["x"]) {
				t.Fatalf("got %s: %v", got.Body, err)
			}
		}
	})
}

func TestCeiling(t *testing.T) {
	paid, capped := &split.Price{Input: 1e6, Output: 2e6}, &split.Price{Input: 1e6, Output: 2e6, MaxOutputTokens: 50}
	for _, c := range []struct {
		body   string
		api    API
		price  *split.Price
		output float64 // NaN: no ceiling
	}{
		{`{"max_tokens":10}`, Chat, capped, 10},
		{`{"max_tokens":1,"max_tokens":10,"n":3}`, Chat, paid, 30},
		{`{"max_output_tokens":7}`, Responses, paid, 7},
		{`{"max_tokens":-1}`, Chat, capped, 50},
		{`{"max_output_tokens":1}`, Chat, capped, 50},
		{`{"max_completion_tokens":1}`, Messages, capped, 50},
		{`{"max_tokens":1}`, Responses, paid, math.NaN()},
		{`{}`, Embeddings, paid, 0},
		{`{}`, Chat, &split.Price{Input: 1e6}, 0},
		{`{}`, Chat, paid, math.NaN()},
		{`{"max_tokens":10}`, Chat, nil, math.NaN()},
	} {
		got, ok := Ceiling([]byte(c.body), c.api, c.price)
		if want := float64(len(c.body)+framingTokens) + 2*c.output; ok == math.IsNaN(want) || (ok && got != want) {
			t.Errorf("%s: got %g, %t, want %g", c.body, got, ok, want)
		}
	}
}
