package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

var freeze = flag.Bool("freeze", false, "write the frozen stores of the current format")

// Whatever can be made to last has a century, so that the calendar changes no fact.
const frozenConfig = `store: {%s, retention: 36500d}
webhooks: [{url: "${WEBHOOK}"}]
budgets: {grace_period: 1ms, proposal_duration: 36500d}
judge: {backend: llm, model: judge}
backends:
  model: {url: %[2]q}
  llm:
    url: %[2]q
    protocol: openai
    prices:
      good: {input: 1, cached_input: 0.5, output: 100, max_output_tokens: 10}
      poor: {input: 1, output: 10, max_output_tokens: 10}
      judge: {input: 1, output: 10}
splits:
  - name: shop
    match: {path_prefix: /shop}
    sticky: true
    sticky_ttl: 36500d
    record_bodies: true
    fallback: true
    prediction: body:answer
    confidence: body:confidence
    variants: [{name: old, backend: model, weight: 50}, {name: new, backend: model, path: /new, weight: 50}]
    experiments: [{name: declared, primary_metric: reward}]
  - name: rollout
    match: {path_prefix: /rollout}
    canary: {stages: [50, 100], bake: 36500d, min_requests: 1000}
    variants: [{name: old, backend: model}, {name: new, backend: model, path: /new}]
  - name: undone
    match: {path_prefix: /undone}
    canary: {stages: [50, 100]}
    variants: [{name: old, backend: model}, {name: new, backend: model, path: /new}]
  - name: learner
    match: {path_prefix: /learner}
    bandit: {algorithm: linucb, context_features: ["body:x"]}
    variants: [{name: old, backend: model}, {name: new, backend: model, path: /new}]
  - name: judged
    match: {path_prefix: /v1, model: judged}
    judge: {sample: 1}
    variants: [{name: live, backend: llm, model: good}, {name: copy, backend: llm, model: poor, shadow: 1}]
  - name: chat
    match: {path_prefix: /v1}
    variants: [{name: only, backend: llm, model: good}]
`

// frozenBackend is a classifier that answers what it is told to, and an LLM
// whose models say their name and whose judge favours "good".
func frozenBackend(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	text := gjson.GetBytes(body, "model").Str
	switch {
	case gjson.GetBytes(body, "fail").Str == r.URL.Path:
		harness.Answer(http.StatusInternalServerError, `{"error": "out of memory"}`)(w, r)
		return
	case text == "":
		harness.Answer(http.StatusOK, string(body))(w, r)
		return
	case text == "judge" && strings.Contains(gjson.GetBytes(body, "messages.1.content").Str, `"good"`):
		text = `{"score": 0.9}`
	case text == "judge":
		text = `{"score": 0.2}`
	}
	harness.Answer(http.StatusOK, fmt.Sprintf(`{"choices": [{"message": {"content": %q}}],
		"usage": {"prompt_tokens": 5, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 2}}}`, text))(w, r)
}

// frozenFacts is facts.json: what a gateway on the store must say.
type frozenFacts struct {
	Answers    []frozenAnswer    `json:"answers"`
	Pins       map[string]string `json:"pins"`
	Unrewarded string            `json:"unrewarded"` // a prediction
	Spending   string            `json:"spending"`   // the path of a running proposal
	Spent      float64           `json:"spent"`
}

// frozenAnswer is what a gjson path picks from an answer of the admin API.
type frozenAnswer struct {
	Path string          `json:"path"`
	Pick string          `json:"pick"`
	Want json.RawMessage `json:"want"`
}

// freezer fills a store with every kind of thing that a gateway keeps.
type freezer struct {
	t     *testing.T
	g     *harness.Gateway
	facts frozenFacts
}

// keep notes parts of an answer. They must not depend on the date, or on wording that is not stored.
func (f *freezer) keep(path string, picks ...string) {
	for _, pick := range picks {
		f.facts.Answers = append(f.facts.Answers, frozenAnswer{Path: path, Pick: pick})
	}
}

func (f *freezer) admin(method, path, body string) harness.Response {
	f.t.Helper()
	answer := f.g.Admin(method, path, body)
	if answer.Failed() {
		f.t.Fatalf("%s %s: %v", method, path, answer)
	}
	return answer
}

func (f *freezer) feedback(id, fields string) {
	f.g.Send("/_gateway/feedback", fmt.Sprintf(`{"prediction_id": %q, %s}`, id, fields)).Want(f.t, 200)
}

func (f *freezer) keepSplit(name string) {
	path := "/splits/" + name
	f.keep(path, "{id,status,source,strategy,match,description,tags,created_at}", "variants.#.{name,revision,weight,enabled}")
	f.keep(path+"/metrics", "{total,variants}")
	f.keep(path+"/predictions?limit=3", "items")
}

func (f *freezer) fillShop() (unrewarded string) {
	concluded := "/experiments/" + f.admin("POST", shopPath+"/experiments", `{"name": "concluded", "primary_metric": "accuracy"}`).Get("id").Str
	f.admin("POST", concluded+"/start", "")
	const running = "/experiments/declared/analysis" // until it ends by itself one day
	long := `["` + strings.Repeat("long ", 20) + `", 2]`
	var ids []string
	for i := range 12 {
		entity := fmt.Sprint("Zoë-", i)
		body := fmt.Sprintf(`{"answer": %s, "confidence": 0.75, "fail": %q}`, []string{"7", `"cat"`, long}[i%3], []string{"", "", "", "/new", "/shop"}[i%5])
		ids = append(ids, f.g.Send("/shop", body, "X-Entity-Id", entity).PredictionID())
		f.facts.Pins[entity] = f.admin("GET", shopPath+"/explain?entity="+entity, "").Get("variant").Str
		f.feedback(ids[i], `"reward": 0`)
		f.feedback(ids[i], fmt.Sprintf(`"reward": %g, "label": %s`, float64(i)/16, []string{`"7"`, long}[i%2]))
		f.keep("/predictions/"+ids[i], "@this")
		f.keep(shopPath+"/explain?entity="+entity, "{variant,pinned,probabilities}")
	}
	unrewarded = f.g.Send("/shop", "{}", "X-Entity-Id", "Zoë-0").PredictionID()
	f.g.Await(shopMetrics, "total.requests", "13")
	f.g.Await("/predictions/"+ids[11], "reward", "0.6875")
	f.admin("POST", concluded+"/conclude", "")
	f.admin("PATCH", shopPath+"/variants/new?reason=to+pin", `{"weight": 1}`)

	f.keepSplit("shop")
	today := time.Now().UTC()
	f.keep(fmt.Sprintf("%s/traffic?step=1d&from=%s&to=%s", shopPath, today.Format(time.DateOnly), today.AddDate(0, 0, 1).Format(time.DateOnly)), "points")
	f.keep(shopPath+"/events?sort=time&limit=4", "items")
	f.keep(concluded, "{id,name,status,primary_metric,treatments,started_at,ended_at,end_reason}")
	f.keep(concluded+"/analysis", "recommendation", "control.{variant,mean,sample_size}", "treatments.#.{variant,sample_size}")
	testenv.Eventually(f.t, "a snapshot of the running experiment", func() bool { return f.admin("GET", running, "").Get("history.0").Exists() })
	f.keep(running, "control.{variant,mean,sample_size}", "history.0")
	return unrewarded
}

func (f *freezer) fillStrategies() {
	for i := range 10 {
		f.g.Send("/rollout", "{}").Want(f.t, 200)
		f.feedback(f.g.Send("/learner", fmt.Sprintf(`{"x": %d}`, i)).PredictionID(), `"reward": 0.5`)
	}
	f.g.Await("/splits/learner/metrics", "total.rewards", "10")
	f.admin("POST", "/splits/undone/canary/rollback?reason=wrong+answers", "")
	f.keepSplit("rollout")
	f.keep("/splits/rollout", "canary_status.{state,candidate,revision,stage,percentage,since}", "canary_status.last_check.guardrails.0.[candidate.count,control.count]")
	f.keep("/splits/undone", "canary_status")
	f.keep("/splits/undone/events", "items")
	f.keepSplit("learner")
	f.keep("/splits/learner", "bandit_status.variants.@values.#.{value,requests,rewards}")
}

func (f *freezer) fillAPISplits() (late string) {
	for _, name := range []string{"stopped", "deleted"} {
		f.admin("POST", "/splits", fmt.Sprintf(`{"name": %q, "description": "Made by a call", "tags": ["api"], "match": {"path_prefix": "/%[1]s"},
			"rules": [{"feature": "body:plan", "operator": "in", "value": ["pro"], "variant": "new"}],
			"variants": [{"name": "old", "backend": "model"}, {"name": "new", "backend": "model", "path": "/new"}]}`, name))
		f.admin("POST", "/splits/"+name+"/deploy", "")
		late = f.g.Send("/"+name, `{"plan": "pro"}`).Want(f.t, 200).PredictionID()
	}
	f.admin("POST", "/splits/stopped/stop", "")
	f.admin("DELETE", "/splits/deleted", "")
	f.keepSplit("stopped")
	f.keep("/splits/stopped", "rules")
	f.keep("/splits/deleted/events", "items")
	f.keep("/splits?sort=name", "items.#.name")
	return late
}

func (f *freezer) ask(model string) {
	f.g.Send("/v1/chat/completions", fmt.Sprintf(`{"model": %q, "messages": [{"role": "user", "content": "Hi"}]}`, model)).Want(f.t, 200)
}

func (f *freezer) fillJudgements() {
	comparison := "/comparisons/" + f.admin("POST", "/comparisons", `{"split": "judged", "scenarios": ["a", {"input": "b", "expected": "c"}]}`).Get("id").Str
	f.g.Await(comparison, "status", "completed")
	f.ask("judged")
	f.g.Await("/splits/judged/shadows", "items.0.judged.pairs", "1")
	f.keepSplit("judged")
	f.keep("/splits/judged/shadows", "items.0.{variant,requests,cost_usd,agreement}", "items.0.judged.{pairs,delta}")
	f.keep(comparison, "@this")
}

func (f *freezer) fillProposals() {
	run := func() string {
		path := "/proposals/" + f.admin("POST", "/proposals", "{"+cooler+"}").Get("id").Str
		f.admin("POST", path+"/start", "")
		awaitOK(f.t, func() harness.Response { return f.g.Admin("POST", path+"/activate", "") })
		testenv.Eventually(f.t, "the proposal spends", func() bool {
			f.ask("good")
			f.facts.Spent = f.admin("GET", path, "").Get("cost_usd").Num
			return f.facts.Spent > 0
		})
		f.keep(path, "{id,split,param,variant_a,variant_b,hypothesis,max_cost_usd,max_duration,activated_at}")
		return path
	}
	concluded := run()
	f.admin("POST", concluded+"/measure", `{"metric_a": 0.5, "metric_b": 0.75, "cost_usd": 0.01}`)
	f.admin("POST", concluded+"/conclude", `{"verdict": "Cooler won"}`)
	f.keep(concluded, "{status,verdict,cost_usd,summary,ended_at}")
	f.keep(concluded+"/measurements", "items")
	f.facts.Spending = run()
	f.keep("/evidence?sort=time&limit=4", "items")
}

// TestWriteFrozenStores adds the stores of a new format. Those of a released one never change.
//
//	go test ./e2e -run TestWriteFrozenStores -freeze
func TestWriteFrozenStores(t *testing.T) {
	if !*freeze {
		t.Skip("needs -freeze")
	}
	for _, kind := range storeKinds {
		t.Run(kind, func(t *testing.T) {
			dir := string(frozenStoreOf(store.Format, kind))
			if _, err := os.Stat(dir); err == nil {
				t.Fatalf("%s exists: raise store.Format, or delete it if it was never released", dir)
			}
			writeFrozenStore(t, kind, dir)
		})
	}
}

func writeFrozenStore(t *testing.T, kind, dir string) {
	redis := testenv.StartRedis(t)
	setting := map[string]string{"embedded": "path: data", "redis": `redis: "${REDIS}"`}[kind]
	config := fmt.Sprintf(frozenConfig, setting, harness.StartBackend(t, frozenBackend).URL)
	refusing := harness.StartBackend(t, harness.Answer(http.StatusServiceUnavailable, "{}")) // so that announcements wait
	g := harness.Start(t, config, "REDIS="+redis.URL, "WEBHOOK="+refusing.URL)
	f := &freezer{t: t, g: g, facts: frozenFacts{Pins: map[string]string{}}}
	f.facts.Unrewarded = f.fillShop()
	f.fillStrategies()
	late := f.fillAPISplits()
	f.fillJudgements()
	f.fillProposals()

	time.Sleep(2 * time.Second) // for the figures, which may lag by one
	for i, answer := range f.facts.Answers {
		got := f.admin("GET", answer.Path, "").Get(answer.Pick)
		if strings.Trim(got.Raw, "[]{},") == "" {
			t.Fatalf("%s has nothing at %s", answer.Path, answer.Pick)
		}
		f.facts.Answers[i].Want = json.RawMessage(got.Raw)
	}
	// The kill leaves this feedback in the journal, not yet joined.
	f.feedback(late, `"reward": 0.25`)
	g.Kill()
	f.facts.Answers = append(f.facts.Answers, frozenAnswer{"/predictions/" + late, "reward", json.RawMessage("0.25")})

	var facts strings.Builder
	encoder := json.NewEncoder(&facts)
	encoder.SetEscapeHTML(false)
	harness.Must(t, encoder.Encode(f.facts))
	harness.WriteFile(t, filepath.Join(dir, "facts.json"), strings.ReplaceAll(facts.String(), `{"path":`, "\n"+`{"path":`))
	harness.WriteFile(t, filepath.Join(dir, "config.yaml"), config)
	if kind == "redis" {
		backUpRedis(t, redis, dir)
	} else {
		harness.Must(t, os.CopyFS(dir, os.DirFS(backUpFolder(t, g))))
	}
}
