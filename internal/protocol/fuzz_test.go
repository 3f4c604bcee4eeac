package protocol

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzTemplate(f *testing.F) {
	f.Add(`Hi {name}, {{x}} {"a":{"b":1}}`, `"\"{name}\n"`)
	f.Add("{a}{é-1}}}{", `[1, {"k": null}]`)
	f.Fuzz(func(t *testing.T, text, value string) {
		// With its braces doubled, any text stands for itself.
		doubled := "x" + strings.NewReplacer("{", "{{", "}", "}}").Replace(text)
		var got string
		if literal, err := parseTemplate(doubled); err != nil {
			t.Fatalf("%q: %v", doubled, err)
		} else if err := json.Unmarshal(literal.render(nil, nil), &got); err != nil || utf8.ValidString(text) && got != "x"+text {
			t.Fatalf("%q gave %q: %v", doubled, got, err)
		}

		parsed, err := parseTemplate(text)
		if err != nil || !json.Valid([]byte(value)) {
			return
		}
		values := map[string]json.RawMessage{}
		for _, name := range parsed.names {
			values[name] = json.RawMessage(value)
		}
		variables, _ := json.Marshal(values)
		if parsed.check(variables) != nil {
			if strings.TrimSpace(value) != "null" {
				t.Fatalf("%s lacks a variable of %q", variables, text)
			}
		} else if prompt := parsed.render(nil, variables); json.Unmarshal(prompt, &got) != nil {
			t.Fatalf("%q with %s gave %s", text, variables, prompt)
		}
	})
}

// follow is what one step of a path finds, by the standard library.
func follow(value json.RawMessage, key string, index int) json.RawMessage {
	var object map[string]json.RawMessage
	var array []json.RawMessage
	if json.Unmarshal(value, &object) == nil {
		return object[key]
	}
	if json.Unmarshal(value, &array) == nil && index >= 0 && index < len(array) {
		return array[index]
	}
	return nil
}

func FuzzNestedPaths(f *testing.F) {
	f.Add(`{"a":[0,{"b":"\u00e9\ud83c\udfa8\n","b\"":1}]}`, "a.1.b")
	f.Add(`[[], {"0": [true]}]`, "1.0.0")
	f.Fuzz(func(t *testing.T, body, path string) {
		steps := ParsePath(path)
		got := document(body).Get(steps)
		text := Text(got)
		if !json.Valid([]byte(body)) || !utf8.ValidString(body) || len(steps) == 0 {
			return
		}
		want := json.RawMessage(body)
		for _, s := range steps {
			want = follow(want, s.key, s.index)
		}
		var wantText string
		if !bytes.Equal(got, notNull(want)) || json.Unmarshal(want, &wantText) == nil && string(text) != wantText {
			t.Fatalf("got %q with the text %q, want %q", got, text, want)
		}
	})
}
