package routing_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
)

// FuzzSources puts an entity where a source says, as a client's library would,
// and also offers the source whatever else a request may hold.
func FuzzSources(f *testing.F) {
	f.Add("query:u id", "a&b=%+é", "u+id=%zz;&")
	f.Add(" Body : user", "\"\\<🎨", `{"user":"\ud83c`)
	f.Add("cookie:sid", "42", `;=; sid="`)
	f.Fuzz(func(t *testing.T, source, entity, noise string) {
		if split.Source(source).Check() != nil {
			return
		}
		s := spec(t, 2, `"sticky": true`)
		s.Entity = []split.Source{split.Source(source)}
		r := compile(t, routing.Input{Spec: s})
		q := request(noise, "Cookie", noise)
		q.Query = []byte(noise)
		if c, err := r.Choose(q, 0); err == nil && len(c.Entity) == 0 {
			t.Fatal("a sticky split chose without an entity")
		}

		switch place, name, _ := s.Entity[0].Parse(); {
		case entity == "" || len(entity) > routing.MaxEntity || !utf8.ValidString(entity+name):
			return
		case place == split.InQuery:
			q = request("")
			q.Query = []byte(url.Values{name: {entity}, name + "x": {noise}}.Encode())
		case place == split.InBody && !strings.ContainsAny(name, `.\`):
			body, _ := json.Marshal(map[string]string{name: entity, name + "x": noise})
			q = request(string(body))
		default:
			return
		}
		if got := choose(t, r, q, 0).Entity; string(got) != entity {
			t.Fatalf("%s read %q, want %q", source, got, entity)
		}
	})
}
