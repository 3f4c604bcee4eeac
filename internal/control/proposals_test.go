package control_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

const governed = `
budgets: {grace_period: 1ms}
proposals: {forbidden: [billing], allowed: [logit_bias]}
backends:
  llm: {url: URL, protocol: openai, prices: {m: {input: 0, output: 1000, max_output_tokens: 10}}}
splits:
  - {name: chat, match: {path_prefix: /v1}, variants: [{name: only, backend: llm, model: m, set: {temperature: 1}}]}
  - {name: pair, variants: [{name: a, backend: llm}, {name: b, backend: llm}]}
`

const (
	coolerIdea = `"param": "temperature", "variant_a": 0.7, "variant_b": 0.2, "hypothesis": "Cooler is terser"`
	onChat     = coolerIdea + `, "split": "chat"`
)

// governedFile has a backend that repeats the request, refuses a temperature of 50,
// and uses 1 token at temperature 0.2 and else 2.
func governedFile(t *testing.T, edits ...string) string {
	t.Helper()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), `"temperature":50`) {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = fmt.Fprintf(w, `{"got": %s, "usage": {"prompt_tokens": 0, "completion_tokens": %d}}`, body, 2-strings.Count(string(body), "0.2"))
	}))
	t.Cleanup(backend.Close)
	return edited(t, governed, append(edits, "URL", backend.URL)...)
}

func propose(g *apptest.Gateway, fields string) (path string) {
	return "/proposals/" + g.Admin("POST", "/proposals", "{"+fields+"}").Want(201).Has("status", "proposed").Get("id").Str
}

func activate(t *testing.T, g *apptest.Gateway, fields string) (path string) {
	t.Helper()
	path = propose(g, fields)
	g.Admin("POST", path+"/start", "").Want(200).Has("status", "grace_period")
	testenv.Eventually(t, "activation", func() bool { return g.Admin("POST", path+"/activate", "").Status == 200 })
	return path
}

// temperatures sends requests, and counts the temperatures that the backend got.
func temperatures(g *apptest.Gateway, n int) map[float64]int {
	seen := map[float64]int{}
	for range n {
		seen[g.Send("/v1/chat/completions", "{}").Want(200).Get("got.temperature").Num]++
	}
	return seen
}

func wantOnly(t *testing.T, g *apptest.Gateway, temperature float64) {
	t.Helper()
	if seen := temperatures(g, 20); seen[temperature] != 20 {
		t.Errorf("the backend got temperatures %v, want only %g", seen, temperature)
	}
}

func TestProposalKeepsMeasurements(t *testing.T) {
	t.Parallel()
	file := governedFile(t)
	g := apptest.Start(t, file)
	path := activate(t, g, coolerIdea)
	g.Admin("POST", path+"/start", "").Want(409, "active")
	g.Admin("POST", path+"/measure", `{"metric_a": 1}`).Want(422, "metric_b")
	g.Admin("POST", path+"/measure", `{"metric_a": 1, "metric_b": 2, "cost_usd": -1}`).Want(422, "cost_usd")
	g.Admin("POST", path+"/measure", `{"metric_a": 0.5, "metric_b": 0.25}`).Want(200).
		Has("delta", "-0.25").Has("variant_b_better", "false").Has("status", "monitoring").Has("summary.better", "")
	for range 19 {
		g.Admin("POST", path+"/measure", `{"metric_a": 0.5, "metric_b": 0.75, "cost_usd": 0.1}`).Want(200).Has("variant_b_better", "true")
	}
	g.Restart(file)
	g.Admin("GET", path, "").Has("cost_usd", "1.9").Has("summary.measurements", "20").Has("summary.mean_b", "0.725").Has("summary.better", "variant_b")
	g.Admin("GET", path+"/measurements?sort=time", "").Has("items.#", "20").Has("items.0.metric_b", "0.25")
	g.Await("/status", "budget.spent_usd", "1.9")
	g.Admin("GET", "/proposals?open=true", "").Has("items.#", "1")

	g.Admin("POST", path+"/conclude", `{"verdict": " "}`).Want(422, "verdict")
	g.Admin("POST", path+"/conclude", `{"verdict": "Shorter answers"}`).Want(200).Has("status", "concluded")
	g.Admin("POST", path+"/veto", `{"reason": "late"}`).Want(409, "concluded")
	g.Admin("GET", "/proposals?open=true", "").Has("items.#", "0")
	g.Restart(file)
	for search, want := range map[string]string{"Temperature": "1", "terser+shorter": "1", "0.2": "1", "hypothesis": "0", "terser+longer": "0"} {
		g.Admin("GET", "/evidence?search="+search, "").Has("items.#", want)
	}
	g.Admin("GET", "/evidence?kind=proposal", "").Has("items.0.cost_usd", "1.9").Has("items.0.result.summary.measurements", "20")
}

func TestGracePeriodIsEnforcedAndAnnounced(t *testing.T) {
	t.Parallel()
	heard := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- string(body)
	}))
	defer hook.Close()
	g := apptest.Start(t, governedFile(t, "budgets: {grace_period: 1ms}", fmt.Sprintf("webhooks: [{url: %q}]", hook.URL)))
	path := propose(g, onChat)
	g.Admin("POST", path+"/activate", "").Want(409, "proposed")
	g.Admin("POST", path+"/start", "").Want(200).Has("grace_period", "30m").Has("max_cost_usd", "2").Has("max_duration", "48h")
	if message := <-heard; !strings.Contains(message, "gateway proposals veto "+strings.TrimPrefix(path, "/proposals/")) {
		t.Errorf("the webhook heard %s", message)
	}
	g.Admin("POST", path+"/activate", "").Want(409, "grace_period", "left for a veto")
	second := propose(g, onChat)
	g.Admin("POST", second+"/start", "").Want(409, "one proposal at a time")
	wantOnly(t, g, 1)
	g.Admin("POST", path+"/veto", "").Want(422, "reason")
	g.Admin("POST", path+"/veto", `{"reason": "not today"}`).Want(200).Has("status", "vetoed").Has("verdict", "not today")
	g.Admin("POST", second+"/start", "").Want(200)
}

func TestProposalsThatCouldDoHarmAreRefused(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, governedFile(t))
	for fields, want := range map[string]string{
		`"param": "Rate Limit", "variant_a": 1, "variant_b": 2`:                              "param: ",
		`"param": "billingPlan", "variant_a": 1, "variant_b": 2`:                             "billing",
		`"param": "logit_bias", "variant_a": {}, "variant_b": {"auth": 1}, "split": "chat"`:  "variant_b: its key",
		`"param": "tools", "variant_a": [], "variant_b": [1], "split": "chat"`:               "proposals.allowed",
		`"param": "backend", "variant_a": "llm", "variant_b": "x", "split": "chat"`:          "proposals.allowed",
		`"param": "temperature", "variant_a": 1, "variant_b": "0.2", "split": "chat"`:        "variant_b: temperature takes a number",
		`"param": "max_tokens", "variant_a": 9, "variant_b": -1, "split": "chat"`:            "variant_b: max_tokens takes a whole number",
		`"param": "max_tokens", "variant_a": 1.5, "variant_b": 9, "split": "chat"`:           "variant_a: max_tokens takes a whole number",
		`"param": "temperature", "variant_a": 1, "variant_b": null, "split": "chat"`:         "does the same",
		`"param": "template", "variant_a": null, "variant_b": "none@1.0.0", "split": "chat"`: "variant_b: ",
		`"param": "temperature", "variant_a": 1, "variant_b": 2, "split": "pair"`:            "single",
		`"param": "temperature", "variant_a": 1, "variant_b": 2, "split": "none"`:            "split: ",
	} {
		g.Admin("POST", "/proposals", `{"hypothesis": "h", `+fields+"}").Want(422, want)
	}
	g.Admin("GET", "/proposals", "").Has("items.#", "0")

	propose(g, `"param": "Logit-Bias", "variant_a": {}, "variant_b": {"7": 1}, "split": "chat", "hypothesis": "h"`)
	unpriced := propose(g, `"param": "model", "variant_a": null, "variant_b": "dear", "split": "chat", "hypothesis": "h", "grace_period": "0s"`)
	g.Admin("POST", unpriced+"/start", "").Want(200)
	g.Admin("POST", unpriced+"/activate", "").Want(409, "dear", "no price")
}

func TestAgentsCanOnlyTighten(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, governedFile(t, "grace_period: 1ms}", `grace_period: 1h}
admin: {listen: "127.0.0.1:0", tokens: [{role: agent, token: agent-token-0123456789}, {role: viewer, token: viewer-token-0123456789}]}`))
	as := func(role, path, fields string) *apptest.Reply {
		return g.Admin("POST", path, "{"+fields+"}", "Authorization", "Bearer "+role+"-token-0123456789")
	}
	as("viewer", "/proposals", onChat).Want(403)
	for _, looser := range []string{`"grace_period": "59m"`, `"grace_period": "0s"`, `"max_cost_usd": 2.01`, `"max_duration": "49h"`} {
		as("agent", "/proposals", onChat+", "+looser).Want(403, "tighten")
	}
	id := as("agent", "/proposals", onChat+`, "grace_period": "2h", "max_cost_usd": 0.5, "max_duration": "1h"`).Want(201).Has("max_cost_usd", "0.5").Get("id").Str
	as("agent", "/proposals/"+id+"/adopt", `"variant": "variant_b"`).Want(403)
}

func TestLiveProposalIsJudgedAndAdopted(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, governedFile(t, "grace_period", "daily_usd: 1000, proposal_usd: 1000, grace_period"))
	path := activate(t, g, onChat+`, "primary_metric": "tokens"`)
	g.Admin("POST", path+"/adopt", "").Want(409, "no winner")
	if seen := temperatures(g, 400); seen[0.7] < 140 || seen[0.2] < 140 {
		t.Errorf("the backend got temperatures %v", seen)
	}
	g.Admin("POST", path+"/conclude", `{"verdict": "Half the tokens"}`).Want(200).Has("analysis.winner", "variant_b")
	wantOnly(t, g, 1)
	g.Admin("POST", path+"/adopt", "").Want(200).Has("adopted", "variant_b")
	wantOnly(t, g, 0.2)
	g.Admin("POST", path+"/adopt", `{"variant": "variant_a"}`).Want(409, "has changed")
}

func TestHoweverItEndsTheSplitIsAsBefore(t *testing.T) {
	t.Parallel()
	const costly = `{"metric_a": 1, "metric_b": 1, "cost_usd": 2.5}`
	for name, c := range map[string]struct {
		fields, call, body string
		edits              []string
		status, verdict    string
	}{
		"veto":            {call: "/veto?reason=no", status: "vetoed", verdict: "no"},
		"time":            {fields: `, "max_duration": "1ms"`, status: "reverted", verdict: "max_duration"},
		"traffic":         {fields: `, "max_cost_usd": 0.02`, status: "reverted", verdict: "max_cost_usd"},
		"traffic's day":   {edits: []string{"grace_period", "daily_usd: 0.02, grace_period"}, status: "reverted", verdict: "daily_usd"},
		"measurement":     {call: "/measure", body: costly, status: "reverted", verdict: "max_cost_usd"},
		"measurement day": {fields: `, "max_cost_usd": 9`, call: "/measure", body: strings.Replace(costly, "2.5", "6", 1), status: "reverted", verdict: "daily_usd"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := apptest.Start(t, governedFile(t, c.edits...))
			const definition = "variants.#.{name,model,set,revision}"
			before := g.Admin("GET", "/splits/chat", "").Get(definition).Raw
			path := activate(t, g, onChat+c.fields)
			if c.call != "" {
				g.Admin("POST", path+c.call, c.body).Want(200).Has("status", c.status)
			}
			testenv.Eventually(t, "its end", func() bool {
				temperatures(g, 1)
				return g.Admin("GET", path, "").Get("status").Str == c.status
			})
			wantOnly(t, g, 1)
			g.Admin("GET", "/splits/chat", "").Has(definition, before).Has("proposal", "")
			g.Admin("GET", "/evidence?search="+c.status+"+"+c.verdict, "").Has("items.#", "1")
		})
	}
}

func TestAValueThatTheBackendRefusesIsReverted(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, governedFile(t, "output: 1000", "output: 0"))
	path := activate(t, g, `"param": "temperature", "variant_a": null, "variant_b": 50, "split": "chat", "hypothesis": "h"`)
	testenv.Eventually(t, "its end", func() bool {
		g.Send("/v1/chat/completions", "{}")
		return g.Admin("GET", path, "").Get("status").Str == "reverted"
	})
	g.Admin("GET", path, "").Want(200, "Its variant_b failed")
	wantOnly(t, g, 1)
}

func TestChangingTheSplitRevertsItsProposal(t *testing.T) {
	t.Parallel()
	file := governedFile(t)
	g := apptest.Start(t, file)
	path := activate(t, g, onChat)
	g.Reload(edited(t, file, "temperature: 1", "temperature: 0.9"))
	g.Admin("GET", path, "").Has("status", "reverted").Has("verdict", "Its split was changed.")
	wantOnly(t, g, 0.9)

	path = activate(t, g, onChat)
	g.Admin("POST", "/splits/chat/stop", "").Want(200)
	g.Admin("GET", path, "").Has("verdict", "Its split was stopped.")
	wantOnly(t, g, 0.9)
}
