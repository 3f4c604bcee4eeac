package routing_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
)

var catalog = &split.Catalog{Backends: map[string]*split.Backend{"b": {URL: "http://127.0.0.1:1"}}}

// spec makes a split with variants a, b, c and so on, and further keys given as JSON.
func spec(t *testing.T, variants int, keys string) *split.Spec {
	t.Helper()
	s := &split.Spec{Name: "s"}
	for i := range variants {
		s.Variants = append(s.Variants, split.Variant{Name: string(rune('a' + i)), Backend: "b"})
	}
	if err := json.Unmarshal([]byte("{"+keys+"}"), s); err != nil {
		t.Fatal(err)
	}
	return s
}

func compile(t *testing.T, in routing.Input) *routing.Route {
	t.Helper()
	r, err := routing.Compile(in, catalog)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func request(body string, headers ...string) *routing.Request {
	q := &routing.Request{Method: []byte("POST"), Path: []byte("/"), Body: func() []byte { return []byte(body) }}
	for pair := range slices.Chunk(headers, 2) {
		q.Headers = append(q.Headers, routing.Header{Name: []byte(pair[0]), Value: []byte(pair[1])})
	}
	return q
}

func choose(t *testing.T, r *routing.Route, q *routing.Request, random uint64) routing.Choice {
	t.Helper()
	c, err := r.Choose(q, random)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func armOf(t *testing.T, r *routing.Route, entity int) int {
	t.Helper()
	return choose(t, r, &routing.Request{Entity: fmt.Appendf(nil, "user-%d", entity)}, 0).Arm
}

func wantShares(t *testing.T, counts []int, want []float64) {
	t.Helper()
	n := 0
	for _, c := range counts {
		n += c
	}
	for i, p := range want {
		if got := float64(counts[i]) / float64(n); math.Abs(got-p) > 4.5*math.Sqrt(p*(1-p)/float64(n)) {
			t.Errorf("variant %d has share %.4f of %d, want %.4f", i, got, n, p)
		}
	}
}

func TestDrawsFollowTheirOdds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 10 {
		shares := make([]float64, 2+random.IntN(12))
		for i := range shares {
			shares[i] = float64(random.IntN(5)) * random.Float64()
		}
		for _, sticky := range []bool{false, true} {
			s := spec(t, len(shares), fmt.Sprintf(`"sticky": %t`, sticky))
			r := compile(t, routing.Input{Spec: s, Salt: random.Uint64(), Shares: shares})
			counts := make([]int, len(shares))
			for i := range 10_000 {
				counts[choose(t, r, &routing.Request{Entity: fmt.Append(nil, i)}, random.Uint64()).Arm]++
			}
			wantShares(t, counts, r.Odds.P)
		}
	}
}

func TestEntitiesStayWhereTheyWere(t *testing.T) {
	var cases []struct {
		Salt   uint64
		Shares []float64
		Arms   string // of user-0, user-1 and so on
	}
	data, err := os.ReadFile("testdata/assignments.json")
	if err := errors.Join(err, json.Unmarshal(data, &cases)); err != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, c := range cases {
		r := compile(t, routing.Input{Spec: spec(t, len(c.Shares), `"sticky": true`), Salt: c.Salt, Shares: c.Shares})
		got := ""
		for i := range 64 {
			got += r.Arms[armOf(t, r, i)].Name
		}
		if got != c.Arms {
			t.Errorf("salt %d: entities moved: %s, want %s", c.Salt, got, c.Arms)
		}
	}
}

func TestCanaryEntitiesOnlyJoinAsTheShareGrows(t *testing.T) {
	joined := map[int]bool{}
	for _, share := range []float64{0, 0.05, 0.25, 0.5, 1} {
		r := compile(t, routing.Input{Spec: spec(t, 2, `"sticky": true, "strategy": "canary"`), Shares: []float64{1 - share, share}})
		if r.Claims {
			t.Fatal("a canary stores claims")
		}
		counts := make([]int, 2)
		for entity := range 5000 {
			arm := armOf(t, r, entity)
			if arm == 0 && joined[entity] {
				t.Fatalf("entity %d left the candidate at share %g", entity, share)
			}
			joined[entity] = arm == 1
			counts[arm]++
		}
		wantShares(t, counts, []float64{1 - share, share})
	}
}

func TestDisabledVariantSpreadsItsEntitiesByWeight(t *testing.T) {
	shares := []float64{0.3, 0.5, 0.1, 0.1}
	before := compile(t, routing.Input{Spec: spec(t, 4, `"sticky": true`), Shares: shares})
	s := spec(t, 4, `"sticky": true`)
	s.Variants[1].Enabled = new(false)
	after := compile(t, routing.Input{Spec: s, Shares: shares, Released: []string{"d"}})
	counts := make([]int, 4)
	for entity := range 10_000 {
		if was, is := armOf(t, before, entity), armOf(t, after, entity); was == 1 {
			counts[is]++
		} else if was != is {
			t.Fatalf("entity %d moved from %d to %d", entity, was, is)
		}
	}
	wantShares(t, counts, []float64{0.6, 0, 0.2, 0.2})
	for variant, want := range map[string]bool{"a": true, "b": false, "c": true, "d": false, "removed": false} {
		if got := after.Arms[0].Holds(variant); got != want {
			t.Errorf("a claim on %s holds: %t, want %t", variant, got, want)
		}
	}
}

func TestEntitySources(t *testing.T) {
	r := compile(t, routing.Input{Spec: spec(t, 2, `"sticky": true, "entity": ["header:x-user", "query:u", "cookie:sid", "body:meta.id"]`)})
	inQuery := request("")
	inQuery.Query = []byte("a=1&u=%34%32")
	for name, q := range map[string]*routing.Request{
		"header":       request(`{"meta":{"id":7}}`, "X-User", "42"),
		"query":        inQuery,
		"cookie":       request("", "Cookie", "a=b", "Cookie", `c=d; sid="42"`),
		"number":       request(`{"meta":{"id":42}}`),
		"empty header": request(`{"meta":{"id":"42"}}`, "X-User", ""),
	} {
		if got := choose(t, r, q, 0).Entity; string(got) != "42" {
			t.Errorf("%s: entity %q, want 42", name, got)
		}
	}
	if _, err := r.Choose(request(`{"meta":{"id":null}}`), 0); err == nil || !strings.Contains(err.Error(), "header:x-user, query:u, cookie:sid, body:meta.id") {
		t.Errorf("without an entity: %v", err)
	}
	if _, err := r.Choose(request("", "X-User", strings.Repeat("x", routing.MaxEntity+1)), 0); err == nil {
		t.Error("an endless entity was taken")
	}
}

func TestRules(t *testing.T) {
	for _, c := range []struct {
		operator, value string
		match, miss     []string
	}{
		{"equals", `"pro"`, []string{`"pro"`, `"\u0070ro"`}, []string{`"Pro"`, `null`, `["pro"]`}},
		{"equals", `7`, []string{`7`, `7.0`, `"7"`}, []string{`8`, `"seven"`}},
		{"equals", `"007"`, []string{`"007"`}, []string{`7`}},
		{"equals", `9007199254740993`, []string{`9007199254740993`}, []string{`9007199254740992`}},
		{"equals", `true`, []string{`true`, `"true"`}, []string{`false`}},
		{"not_equals", `"pro"`, []string{`"free"`, `""`}, []string{`"pro"`, `null`}},
		{"in", `["a", 2]`, []string{`"a"`, `2.0`}, []string{`"b"`}},
		{"not_in", `["a", 2]`, []string{`"b"`}, []string{`"a"`, `2`, `null`}},
		{"greater_than", `9`, []string{`10`, `"10"`, `9.5`}, []string{`9`, `"inf"`, `"x"`, `1e999`}},
		{"less_than", `"9"`, []string{`-1`}, []string{`9`, `10`, `""`}},
		{"contains", `"beta"`, []string{`"a beta b"`, `["x", "beta"]`}, []string{`"bet"`, `["betas"]`, `{"beta": 1}`}},
		{"regex", `"^e[un]-"`, []string{`"eu-west"`}, []string{`"x eu-"`}},
	} {
		r := compile(t, routing.Input{Spec: spec(t, 2, fmt.Sprintf(
			`"rules": [{"feature": "body:f", "operator": %q, "value": %s, "variant": "b"}]`, c.operator, c.value))})
		for want, features := range [][]string{c.miss, c.match} {
			for _, feature := range features {
				if got := choose(t, r, request(`{"f": `+feature+`}`), 0).Arm; got != want {
					t.Errorf("%s %s %s: variant %d, want %d", feature, c.operator, c.value, got, want)
				}
			}
		}
		if got := choose(t, r, request(`{}`), 0); got.Arm != 0 || got.Reason != split.ReasonNoRule {
			t.Errorf("a missing feature %s %s: %+v", c.operator, c.value, got)
		}
	}
}

func TestRulesGoByPriorityAndNameThemselves(t *testing.T) {
	r := compile(t, routing.Input{Spec: spec(t, 3, `"rules": [
		{"feature": "header:X-Age", "operator": "greater_than", "value": 9, "variant": "b"},
		{"name": "seniors", "feature": "header:X-Age", "operator": "greater_than", "value": 64, "variant": "c", "priority": 0}]`)})
	for age, want := range map[string]split.Reason{"10": "rule 1: header:X-Age greater_than", "100": "rule seniors"} {
		if got := choose(t, r, request("", "X-Age", age), 0).Reason; got != want {
			t.Errorf("age %s: reason %q, want %q", age, got, want)
		}
	}
}

func TestContextDecidesWithAFloor(t *testing.T) {
	s := spec(t, 3, `"bandit": {"algorithm": "linucb", "context_features": ["body:age"]}`)
	r := compile(t, routing.Input{Spec: s, Best: func(x []float64, _ uint64) int { return int(x[0]) }})
	if c := choose(t, r, request(`{"age": 2}`), 1); !slices.Equal(c.Odds.P, []float64{0.01, 0.01, 0.98}) {
		t.Errorf("odds %v", c.Odds.P)
	}
	for _, body := range []string{`{}`, `{"age": "old"}`, `{"age": NaN}`, `{"age": 1e999}`} {
		if _, err := r.Choose(request(body), 1); err == nil || !strings.Contains(err.Error(), "body:age") {
			t.Errorf("%s: %v", body, err)
		}
	}
}

func TestStoppedSplitNeedsNoEntity(t *testing.T) {
	s := spec(t, 2, `"sticky": true`)
	s.Variants[1].Control = true
	if c := choose(t, compile(t, routing.Input{Spec: s, Stopped: true}), request(""), 0); c.Arm != 1 {
		t.Errorf("variant %d, want the control", c.Arm)
	}
}

func TestChoosingAllocatesNothing(t *testing.T) {
	for _, keys := range []string{
		`"sticky": true`,
		`"bandit": {"algorithm": "linucb", "context_features": ["body:n"]}`,
		`"rules": [{"feature": "body:user", "operator": "in", "value": [1, "x"], "variant": "b"},
			{"feature": "body:n", "operator": "less_than", "value": 2, "variant": "b"}]`,
	} {
		r, q := compile(t, routing.Input{Spec: spec(t, 4, keys)}), request(`{"user": "ann", "n": 3.5}`)
		if n := testing.AllocsPerRun(100, func() { _, _ = r.Choose(q, 1) }); n != 0 {
			t.Errorf("%s: %g allocations", keys, n)
		}
	}
}

// The matcher's index must agree with trying each split in turn.
func TestFirstMatchWins(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 300 {
		matches := make([]split.Match, 1+random.IntN(8))
		for i := range matches {
			matches[i] = split.Match{
				PathPrefix: pick("", "/", "/a", "/a/", "/a/b", "/b"), Host: pick("", "", "X.test", "x.test:81", "y.test"),
				Method: pick("", "", "get", "POST"), Model: pick("", "", "m", "n"),
			}
			if value := pick("", "", "1", "2"); value != "" {
				matches[i].Headers = map[string]string{"x-team": value}
			}
		}
		matcher := routing.NewMatcher(matches)
		for range 30 {
			path, host, method := pick("/", "/a", "/a/b/c", "/b"), pick("x.test", "x.TEST:81", "y.test:80"), pick("GET", "POST")
			model, team := pick("m", "n", "o"), pick("1", "2", "3")
			want := slices.IndexFunc(matches, func(m split.Match) bool {
				name, _, _ := strings.Cut(host, ":")
				return strings.HasPrefix(path, m.PathPrefix) && (m.Model == "" || m.Model == model) &&
					(m.Host == "" || strings.EqualFold(m.Host, host) || strings.EqualFold(m.Host, name)) &&
					(m.Method == "" || strings.EqualFold(m.Method, method)) && (m.Headers == nil || m.Headers["x-team"] == team)
			})
			q := request(`{"model": "`+model+`"}`, "X-Team", team)
			q.Path, q.Host, q.Method = []byte(path), []byte(host), []byte(method)
			if got := matcher.Match(q); got != want {
				t.Fatalf("%s %s%s model %s team %s matched %d, want %d of %+v", method, host, path, model, team, got, want, matches)
			}
		}
	}
}
