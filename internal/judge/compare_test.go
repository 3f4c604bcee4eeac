package judge

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
)

// obedient reads an input such as "0.5 0.7", and answers with the first word or, under a system prompt, the second.
func obedient(w http.ResponseWriter, _ *http.Request, body gjson.Result) {
	messages := body.Get("messages").Array()
	word := strings.Fields(messages[len(messages)-1].Get("content").Str)[len(messages)-1]
	if word == "fail" {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	say(w, word)
}

// setup compares two variants of an obedient model, whose judge takes each answer for its score.
func setup(t *testing.T, inputs ...string) Setup {
	t.Helper()
	s := Setup{
		Spec: &split.Spec{Name: "chat", Variants: []split.Variant{
			{Name: "current", Backend: "llm", Model: "m"}, {Name: "concise", Backend: "llm", Model: "m", SystemPrompt: "Be concise."},
		}},
		Catalog: &split.Catalog{Judge: split.Judge{Backend: "judge", Model: "m"}, Backends: map[string]*split.Backend{
			"llm": serve(t, split.OpenAI, obedient),
			"judge": serve(t, split.OpenAI, func(w http.ResponseWriter, _ *http.Request, body gjson.Result) {
				if strings.Contains(body.Raw, "current") || strings.Contains(body.Raw, "concise") {
					t.Errorf("the judge is not blind: %s", body.Raw)
				}
				say(w, `{"reasoning":"So be it.","score":`+gjson.Get(body.Get("messages.1.content").Str, "answer").Str+`}`)
			}),
		}},
		Purse: NewAllowance(100),
	}
	for _, input := range inputs {
		s.Scenarios = append(s.Scenarios, Scenario{Input: input})
	}
	return s
}

func compare(ctx context.Context, t *testing.T, s Setup) (*Comparison, gjson.Result) {
	t.Helper()
	s.Backends = connect(t, s.Catalog.Backends)
	run, err := NewRun(s)
	if err != nil {
		t.Fatal(err)
	}
	c := run.Do(ctx)
	encoded, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	return c, gjson.ParseBytes(encoded)
}

func want(t *testing.T, got gjson.Result, fields map[string]string) {
	t.Helper()
	for path, value := range fields {
		if field := got.Get(path); field.String() != value && field.Raw != value {
			t.Errorf("%s is %s, want %s", path, field.Raw, value)
		}
	}
}

func TestComparison(t *testing.T) {
	t.Parallel()
	c, got := compare(t.Context(), t, setup(t, "0.5 0.7", "0.5 0.8", "0.5 0.9", "0.5 0.7", "0.5 0.9", "0.5 0.5", "0.5 garbage", "fail 1"))
	want(t, got, map[string]string{
		"winner": "concise", "verdict": "supported", "control_avg": "0.5", "variant_avg": "0.75", "delta": "0.25", "effect": "large",
		"pairs": "6", "wins": "5", "ties": "1", "control_win_rate": "0", "judge_failures": "1", "control_errors": "1", "regression": "false",
		"cost_usd": "0.029", "judge_cost_usd": "0.014", "turn_results.0.delta": "0.2", "turn_results.0.variant_reasoning": "So be it.",
		"turn_results.6.variant_score": "null", "turn_results.6.delta": "null", "turn_results.7.variant_score": "null",
	})
	if fmt.Sprintf("%.3f %.3f", c.Interval, *c.EffectSize) != "[0.091 0.409] 1.648" || !strings.Contains(c.Summary, "404") {
		t.Errorf("interval %v, effect size %g: %s", c.Interval, *c.EffectSize, c.Summary)
	}
}

func TestRegression(t *testing.T) {
	t.Parallel()
	for inputs, regression := range map[string]bool{
		"1 0,1 0,1 0":                           true,
		"1 0,1 0.1,1 0,1 0,1 0.2,1 0,0.5 0.6":   true,
		"1 1,1 fail":                            true,
		"1 0.5,0.5 0.8,1 1,1 0.9,0.5 0.6,1 0.9": false,
		"0 1,0 1,0 1":                           false,
	} {
		if c, _ := compare(t.Context(), t, setup(t, strings.Split(inputs, ",")...)); c.Regression != regression {
			t.Errorf("%s: regression is %t: %s", inputs, c.Regression, c.Summary)
		}
	}
}

func TestAVariantNamedTieCanWin(t *testing.T) {
	t.Parallel()
	s := setup(t, "1 0", "1 0", "1 0")
	s.Spec.Variants[0].Name = Tie
	if c, _ := compare(t.Context(), t, s); !c.Regression || !strings.HasPrefix(c.Summary, "tie leads") || c.headline() != "tie leads, so far" {
		t.Errorf("regression is %t under %q: %s", c.Regression, c.headline(), c.Summary)
	}
}

func TestNothingScoredNamesNoWinner(t *testing.T) {
	t.Parallel()
	c, got := compare(t.Context(), t, setup(t, strings.Split(strings.Repeat("x y,", 99)+"x y", ",")...))
	want(t, got, map[string]string{"winner": "null", "delta": "null", "interval": "null", "verdict": "inconclusive", "stopped": errHopeless.Error()})
	if c.Finished > hopeless+DefaultParallelism {
		t.Errorf("went on for %d scenarios", c.Finished)
	}
}

func TestAgentAgainstAnotherProtocolByExpected(t *testing.T) {
	t.Parallel()
	s := setup(t)
	s.Scenarios = []Scenario{{Input: `say "Paris"`, Expected: "paris", Variables: map[string]string{"tone": "dry"}}}
	s.Catalog.Judge, s.Catalog.Templates = split.Judge{}, []split.Template{{Name: "t", Version: "1", Text: "{tone}: {input}"}}
	s.Catalog.Backends["agent"] = serve(t, split.HTTP, func(w http.ResponseWriter, r *http.Request, body gjson.Result) {
		if r.URL.Path != "/run" || body.Get("task.text").Str != `Do: say "Paris"` {
			t.Errorf("%s got %s", r.URL.Path, body.Raw)
		}
		fmt.Fprint(w, `{"result":{"text":" Paris.\n"}}`)
	})
	s.Catalog.Backends["agent"].URL += "/run"
	s.Catalog.Backends["llm"] = serve(t, split.Anthropic, func(w http.ResponseWriter, _ *http.Request, body gjson.Result) {
		if body.Get("messages.0.content").Str != `dry: say "Paris"` || !body.Get("max_tokens").Exists() || body.Get("variables").Exists() {
			t.Errorf("the model got %s", body.Raw)
		}
		fmt.Fprint(w, `{"content":[{"type":"text","text":"Rome"}],"usage":{"input_tokens":1,"output_tokens":2}}`)
	})
	s.Spec.Variants[0].Template = "t@1"
	s.Spec.Variants[1] = split.Variant{Name: "agent", Backend: "agent", Request: []byte(`{"task":{"text":"Do: {input}"}}`), Answer: "body:result.text"}
	_, got := compare(t.Context(), t, s)
	want(t, got, map[string]string{
		"winner": "agent", "verdict": string(stats.Inconclusive), "scored_by": "expected", "delta": "1", "effect_size": "null",
		"cost_usd": "0.002", "variant_cost_usd": "null", "unpriced_calls": "1",
	})
}

func TestAnAnswerThatFailsTheSchemaIsAnError(t *testing.T) {
	t.Parallel()
	s := setup(t, "1 words")
	s.Spec.Schema = []byte(`{"type":"number"}`)
	_, got := compare(t.Context(), t, s)
	want(t, got, map[string]string{"variant_errors": "1", "control_errors": "0", "turn_results.0.variant_output": "words"})
}

func TestAnInterruptedRunReportsWhatItFinished(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	s := setup(t, "0 1", "0 1", "hang hang", "0 1")
	s.Parallelism = 1
	var both atomic.Int32
	s.Catalog.Backends["llm"] = serve(t, split.OpenAI, func(w http.ResponseWriter, r *http.Request, body gjson.Result) {
		if !strings.Contains(body.Raw, "hang") {
			obedient(w, r, body)
			return
		}
		if both.Add(1) == 2 { // the variants are asked at the same time
			interrupt()
		}
		<-r.Context().Done()
	})
	_, got := compare(ctx, t, s)
	want(t, got, map[string]string{"finished": "2", "pairs": "2", "stopped": "interrupted", "variant_errors": "0", "turn_results.#": "2"})
}

func TestARunStopsAtItsBudget(t *testing.T) {
	t.Parallel()
	s := setup(t)
	for range 50 {
		s.Scenarios = append(s.Scenarios, Scenario{Input: "a b", Expected: "a"})
	}
	s.Catalog.Judge, s.Purse = split.Judge{}, NewAllowance(0.0305)
	if c, _ := compare(t.Context(), t, s); *c.CostUSD != 0.03 || c.Pairs == 0 || !strings.Contains(c.Summary, "budgets.daily_usd") {
		t.Errorf("spent %g: %s", *c.CostUSD, c.Summary)
	}
}

func TestSetupMistakesAreNamed(t *testing.T) {
	t.Parallel()
	for says, spoil := range map[string]func(*Setup){
		"has no judge":                           func(s *Setup) { s.Catalog.Judge = split.Judge{} },
		"needs a price":                          func(s *Setup) { s.Catalog.Judge.Model = "other" },
		"no scenarios":                           func(s *Setup) { s.Scenarios = nil },
		`line 7 has no "input", only ["prompt"]`: func(s *Setup) { s.Scenarios[0] = Scenario{Line: 7, Variables: map[string]string{"prompt": "x"}} },
		`no variant "other"`:                     func(s *Setup) { s.Variants = []string{"other"} },
		"with itself":                            func(s *Setup) { s.Variants = []string{"current"} },
		"name the two":                           func(s *Setup) { s.Spec.Variants = append(s.Spec.Variants, split.Variant{Name: "third"}) },
		"needs a value for input": func(s *Setup) {
			s.Spec.Variants[0].Template, s.Spec.Variants[1].Template = "t@1", "t@1"
			s.Catalog.Templates[0].Text, s.Scenarios[0] = "{input}", Scenario{Variables: map[string]string{"note": "x"}}
		},
		"needs a value for to": func(s *Setup) { s.Spec.Variants[1].Template = "t@1" },
	} {
		s := setup(t, "0 1")
		s.Catalog.Templates, s.Backends = []split.Template{{Name: "t", Version: "1", Text: "Dear {to}"}}, connect(t, s.Catalog.Backends)
		spoil(&s)
		if _, err := NewRun(s); !strings.Contains(message(err), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
}

func TestReportShowsTextAsText(t *testing.T) {
	t.Parallel()
	c, _ := compare(t.Context(), t, setup(t, "0 1 <script>alert(1)</script>", "0.5 0.2", "<img> fail"))
	var page strings.Builder
	if err := c.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	for text, present := range map[string]bool{"<script": false, "<img": false, "ZgotmplZ": false, "&lt;script&gt;": true, "concise leads": true} {
		if strings.Contains(page.String(), text) != present {
			t.Errorf("has %s: %t", text, !present)
		}
	}
}
