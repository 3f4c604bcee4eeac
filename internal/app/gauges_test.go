package app_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// busyGateway has done one of everything that a metric counts.
func busyGateway(t *testing.T) *apptest.Gateway {
	t.Helper()
	llm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/broken" {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"Hi"}}]}`+"\n\n"+
			`data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":4}}}`+"\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(llm.Close)
	g := apptest.Start(t, fmt.Sprintf(`
backends:
  llm: {url: %q, protocol: openai, prices: {m: {input: 1, output: 2, max_output_tokens: 10}}}
splits:
  - name: chat
    match: {path_prefix: /v1/chat/completions}
    variants: [{name: live, backend: llm, model: m}, {name: copy, backend: llm, model: m, set: {seed: 1}, shadow: 1}]
  - name: rollout
    match: {path_prefix: /broken}
    canary: {stages: [20, 100]}
    variants: [{name: old, backend: llm, model: m}, {name: new, backend: llm, model: n}]
`, llm.URL))
	id := g.Send("/v1/chat/completions", `{"stream":true,"messages":[]}`).Want(http.StatusOK).PredictionID()
	g.Send("/_gateway/feedback", fmt.Sprintf(`{"prediction_id":%q,"reward":0.25}`, id)).Want(http.StatusOK)
	g.Send("/broken", "{}").Want(http.StatusInternalServerError)
	g.Send("/nowhere", "{}").Want(http.StatusNotFound)
	return g
}

// awaitMetrics waits until a line of /metrics matches each pattern.
func awaitMetrics(t *testing.T, g *apptest.Gateway, patterns ...string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("missing: %q", patterns)
		}
	}()
	testenv.Eventually(t, "/metrics has every line", func() bool {
		page := g.Do(http.MethodGet, g.AdminURL()+"/metrics", "").Want(http.StatusOK).Body
		patterns = slices.DeleteFunc(patterns, func(p string) bool { return regexp.MustCompile("(?m)^" + p).MatchString(page) })
		return len(patterns) == 0
	})
}

func TestEveryMetricThatWeShipOrDocumentExists(t *testing.T) {
	t.Parallel()
	name := regexp.MustCompile(`\b(turnout|http_server|gen_ai_client)_[a-z_]+`)
	var patterns []string
	for _, path := range []string{"deploy/grafana-dashboard.json", "deploy/prometheus-alerts.yaml", "docs/monitoring.md"} {
		text, err := os.ReadFile("../../" + path)
		names := name.FindAllString(string(text), -1)
		if len(names) == 0 {
			t.Fatalf("no metric in %s: %v", path, err)
		}
		for _, n := range names {
			if strings.HasPrefix(path, "docs") {
				n += "(_count)?" // the manual names a histogram as a whole
			}
			patterns = append(patterns, n+"[{ ]")
		}
	}
	awaitMetrics(t, busyGateway(t), patterns...)
}

func TestGaugesFollowTheGateway(t *testing.T) {
	t.Parallel()
	g := busyGateway(t)
	awaitMetrics(t, g,
		`turnout_store_up 1$`, `turnout_config_reload_success 1$`, `turnout_split_running{split="chat"} 1$`,
		`turnout_cost_usd_total{.*variant="copy"} 1.1e-05$`, `turnout_requests_total{.*outcome="success".*variant="copy"} 0$`,
		`turnout_variant_reward_mean{split="chat",variant="live"} 0.25$`,
		`turnout_variant_share_ratio{split="rollout",variant="new"} 0.2$`, `turnout_canary_percentage{split="rollout"} 20$`)

	g.Admin(http.MethodPost, "/splits/rollout/canary/rollback", "").Want(http.StatusOK)
	g.ReloadFailed(errors.New("a mistake"))
	awaitMetrics(t, g,
		`turnout_canary_state{split="rollout",state="rolled_back"} 1$`,
		`turnout_variant_share_ratio{split="rollout",variant="new"} 0$`, `turnout_config_reload_success 0$`)
}
