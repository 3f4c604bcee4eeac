package protocol

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func document(body string) *Document {
	d := new(Document)
	d.Reset([]byte(body))
	return d
}

func TestGet(t *testing.T) {
	deep := strings.Repeat("[", 1e5) + strings.Repeat("]", 1e5)
	for _, c := range []struct{ body, path, want string }{
		{`{"user":"ann"}`, "user", "ann"},
		{`{"user":42}`, "user", "42"},
		{`{"user":"a\u006en"}`, "user", "ann"},
		{`{"us\u0065r":"ann"}`, "user", "ann"},
		{`{"user":"ann","user":"bob"}`, "user", "bob"},
		{"\ufeff \r\n{ \"user\" : \"ann\" }\n", "user", "ann"},
		{`{"x":[NaN,-Infinity],"y":NaN,"user":"ann"}`, "user", "ann"},
		{`{"text":"\"user\":\"bob\"\\","user":"ann"}`, "user", "ann"},
		{`{"x":` + deep + `,"user":"ann"}`, "user", "ann"},
		{`{"metadata":{"user_id":"ann"}}`, "metadata.user_id", "ann"},
		{`{"predictions":[7,8]}`, "predictions.1", "8"},
		{`{"predictions":[7,8]}`, "predictions[1]", "8"},
		{`[{"label":"cat"}]`, "0.label", "cat"},
		{`{"a.b":1}`, `a\.b`, "1"},
		{`{"0":"zero"}`, "0", "zero"},
		{`{"predictions":[7]}`, "predictions.1", ""},
		{`{"predictions":[7]}`, "predictions.x", ""},
		{`{"inner":{"user":"ann"}}`, "user", ""},
		{`{"user":null}`, "user", ""},
		{`{"user":{"id":1}}`, "user", ""},
		{`{"user":"ann"`, "user", ""},
		{`{"user":"ann"} x`, "user", ""},
		{`user=ann`, "user", ""},
		{``, "user", ""},
	} {
		if got := Text(document(c.body).Get(ParsePath(c.path))); string(got) != c.want {
			t.Errorf("%.60s at %s: got %q, want %q", c.body, c.path, got, c.want)
		}
	}
}

func FuzzGetAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(`{"a":"x\\","b":[1,{"a":2}],"a":{"c":"}"}}`)
	f.Add(` {"\u0061" : -1e3 } `)
	f.Add(`{"a":"`)
	f.Fuzz(func(t *testing.T, body string) {
		got := document(body).Get(ParsePath("a"))
		var want map[string]json.RawMessage
		if json.Unmarshal([]byte(body), &want) == nil && string(got) != string(notNull(want["a"])) {
			t.Fatalf("got %q, want %q", got, want["a"])
		}
	})
}

func TestDetect(t *testing.T) {
	for path, want := range map[string]API{
		"/v1/chat/completions": Chat, "/openai/deployments/x/chat/completions?api-version=1": Chat, "/api/chat": Chat,
		"/v1/completions": Completions, "/v1/responses/": Responses, "/v1/messages": Messages, "/v1/embeddings": Embeddings,
		"/v1/responses/resp_1": Opaque, "/v1/messages/count_tokens": Opaque, "/v1/threads/t/messages": Opaque, "/predict": Opaque,
	} {
		if got := Detect([]byte(path)); got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}

func TestRefersToState(t *testing.T) {
	for body, want := range map[string]bool{
		`{"previous_response_id":"resp_1"}`: true, `{"conversation":{"id":"c"}}`: true,
		`{"previous_response_id":null}`: false, `{"input":"previous_response_id"}`: false,
	} {
		if got := RefersToState(document(body), Responses); got != want {
			t.Errorf("%s: got %t", body, got)
		}
	}
}

func TestSchema(t *testing.T) {
	for _, c := range []struct {
		schema, answer string
		want           bool
	}{
		{`{"type":"object","required":["a"]}`, ` {"a":1}`, true},
		{`{"type":"object","required":["a"]}`, `{"b":1}`, false},
		{`{"type":"object"}`, `Sure! {"a":1}`, false},
		{`{"type":"object"}`, `{"a":1} and more`, false},
		{`{"type":"object"}`, ``, false},
		{`{"type":"string","maxLength":3}`, `yes`, true},
		{`{"type":"string","maxLength":3}`, `42`, true},
		{`{"type":"string","maxLength":3}`, `maybe`, false},
		{`{"enum":["yes","no"]}`, `yes`, true},
		{`{"enum":["yes","no"]}`, " no\n", true},
		{`{"enum":["yes","no"]}`, `maybe`, false},
	} {
		s, err := CompileSchema([]byte(c.schema))
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Accepts([]byte(c.answer)); got != c.want {
			t.Errorf("%s on %q: got %t", c.schema, c.answer, got)
		}
	}
}

func TestSchemaLoadsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(path, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, schema := range []string{`{"$ref":"file://` + path + `"}`, `{"$ref":"other.json"}`, `{"type":"thing"}`, `{`} {
		if _, err := CompileSchema([]byte(schema)); err == nil {
			t.Errorf("%s compiled", schema)
		}
	}
}
