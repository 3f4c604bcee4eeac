package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
)

func TestServeRefusesToExposeItself(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.WriteFile(t, filepath.Join(dir, "config.yaml"), "backends: {b: {url: 'http://127.0.0.1:1', api_key: k}}")
	out := harness.Run(t, dir, []string{"GATEWAY_LISTEN=0.0.0.0:0"}, "serve", "--admin-listen", ":0")
	if out.Status == 0 || !strings.Contains(out.Stderr, "add client_keys") || !strings.Contains(out.Stderr, "add admin.tokens") {
		t.Errorf("serve gave %+v", out)
	}
}

func TestAWebPageCannotDriveEitherPort(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, harness.Answer(http.StatusOK, "{}"))
	g := harness.Start(t, servingVariant(backend, "only")+"allowed_origins: [https://app.example.com]")
	for _, url := range []string{g.URL + "/", g.URL + "/_gateway/feedback", g.AdminURL + "/api/v1/splits/s/stop"} {
		for _, headers := range [][]string{
			{"Origin", "https://other.example.com"},
			{"Origin", "null"},
			{"Host", "rebound.example.com", "Origin", "http://rebound.example.com"},
		} {
			if answer := harness.Do(http.MethodPost, url, "{}", headers...); answer.Status != http.StatusForbidden {
				t.Errorf("%s with %q: %v", url, headers, answer)
			}
		}
	}
	if status := g.Admin(http.MethodGet, "/splits/s", "").Get("status").Str; status != "running" || len(backend.Received()) > 0 {
		t.Errorf("the split is %s, and its backend got %d requests", status, len(backend.Received()))
	}
	g.Send("/", "{}", "Origin", "https://app.example.com").Want(t, http.StatusOK)
}

func TestTheStarterFileServesAsItIs(t *testing.T) {
	t.Parallel()
	const completion = `{"choices": [{"message": {"content": "A switch."}}], "usage": {"prompt_tokens": 5, "completion_tokens": 2}}`
	backend := harness.StartBackend(t, harness.Answer(http.StatusOK, completion))
	g := harness.New(t, "", "LLM_URL="+backend.URL, "OPENAI_API_KEY=")
	if out := g.CLI("init"); out.Status == 0 || !strings.Contains(out.Stderr, "exists already") {
		t.Errorf("init over a file gave %+v", out)
	}
	harness.Must(t, os.Remove(g.ConfigPath))
	if out := g.CLI("init"); out.Status != 0 {
		t.Fatalf("init gave %+v", out)
	}
	g.Start()
	g.Send("/v1/chat/completions", `{"model": "gpt-4.1", "messages": []}`).Want(t, http.StatusOK)
	g.Await("/splits/chat/metrics", "total.output_tokens", "2")
	if out := g.CLI("splits", "list"); !strings.Contains(out.Stdout, "current 90%, concise 10%") {
		t.Errorf("splits list gave %+v", out)
	}
}
