package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// Every secret here starts with "SECRET", so that one search finds any of them.
const fullOfSecrets = `
client_keys: ["${CLIENT_KEY}"]
admin: {tokens: [{role: admin, token: SECRET-admin}]}
log: {level: debug}
webhooks: [{url: "%[2]s/SECRET-hook", secret: SECRET-signing}]
backends:
  live: {url: "%[1]s", protocol: openai, api_key: SECRET-live, headers: {X-Org-Token: SECRET-header}}
  dead: {url: "%[2]s/v1?key=SECRET-query", protocol: openai, api_key: SECRET-dead}
splits:
  - {name: live, match: {path_prefix: /v1}, variants: [{name: a, backend: live}]}
  - {name: dead, match: {path_prefix: /dead}, canary: {}, variants: [{name: a, backend: dead}, {name: b, backend: dead}]}
`

func TestSecretsAppearNowhere(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "wrong key: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	config := fmt.Sprintf(fullOfSecrets, backend.URL, fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t)))
	g := harness.Start(t, config, "CLIENT_KEY=SECRET-client", "OTEL_TRACES_EXPORTER=console", "OTEL_LOGS_EXPORTER=console")
	g.Token = "SECRET-admin"
	seen := map[string]string{}

	send := func(path, key string) harness.Response {
		return g.Send(path+"?token=SECRET-in-query", `{"messages": [{"content": "SECRET-prompt"}]}`, "Authorization", "Bearer "+key, "Cookie", "id=SECRET-cookie")
	}
	send("/v1/chat/completions", "SECRET-client").Want(t, http.StatusUnauthorized) // the backend's own words, passed on
	seen["the answer to a wrong key"] = send("/v1/chat/completions", "SECRET-wrong").Want(t, http.StatusUnauthorized).Body
	seen["the answer for a dead backend"] = send("/dead", "SECRET-client").Want(t, http.StatusBadGateway).Body
	g.Await("/splits/live/metrics", "total.errors", "1")
	g.Await("/splits/dead/metrics", "total.errors", "1")
	g.Admin(http.MethodPost, "/splits/dead/canary/rollback", "").Want(t, http.StatusOK)
	g.Admin(http.MethodPost, "/splits", `{"name": "new", "match": {"path_prefix": "/new"}, "variants": [{"name": "a", "backend": "dead"}]}`).Want(t, http.StatusCreated)
	seen["a failed deploy"] = g.Admin(http.MethodPost, "/splits/new/deploy", "").Body
	seen["a failed predict"] = g.Admin(http.MethodPost, "/splits/dead/predict", `{"input": {}}`).Body
	seen["check"] = fmt.Sprint(harness.Run(t, g.Dir, g.Env, "check", "--json"))
	g.WriteConfig(strings.Replace(config, "api_key: SECRET-live", "api_key:SECRET-live", 1))
	g.Signal(syscall.SIGHUP)
	g.AwaitLog("refused")

	for path, item := range g.Admin(http.MethodGet, "/openapi.json", "").Want(t, http.StatusOK).Get("paths").Map() {
		for _, name := range []string{"live", "dead"} {
			if path := strings.ReplaceAll(strings.TrimPrefix(path, "/api/v1"), "{split}", name); item.Get("get").Exists() {
				seen[path] = g.Admin(http.MethodGet, path, "").Body
			}
		}
	}
	for _, path := range []string{"/metrics", "/readyz"} {
		seen[path] = harness.Do(http.MethodGet, g.AdminURL+path, "", "Authorization", "Bearer "+g.Token).Want(t, http.StatusOK).Body
	}
	g.Stop()
	seen["the log, with its spans"] = g.Log()
	harness.Must(t, filepath.WalkDir(filepath.Join(g.Dir, "data"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		seen[path] = string(data)
		return err
	}))

	if !strings.Contains(seen["/splits/live/predictions"], `"error"`) || !strings.Contains(g.Log(), "SpanContext") {
		t.Error("the search did not reach the predictions or the spans")
	}
	secret := regexp.MustCompile(`.{0,80}SECRET.{0,20}`)
	for where, text := range seen {
		if leak := secret.FindString(text); leak != "" {
			t.Errorf("%s shows %q", where, leak)
		}
	}
}

func TestCredentialsReachOnlyWhomTheyAreFor(t *testing.T) {
	t.Parallel()
	backends := map[string]*harness.Backend{}
	for _, name := range []string{"control", "candidate", "trusted", "keyed"} {
		backends[name] = harness.StartBackend(t, harness.Answer(http.StatusOK, "{}"))
	}
	g := harness.Start(t, fmt.Sprintf(`
client_keys: [gateway-key]
backends:
  control: {url: %q}
  candidate: {url: %q}
  trusted: {url: %q, forward_credentials: true}
  keyed: {url: %q, api_key: backend-key}
splits:
  - name: s
    variants: [{name: a, backend: control}, {name: b, backend: candidate}, {name: c, backend: trusted}, {name: d, backend: keyed}]
`, backends["control"].URL, backends["candidate"].URL, backends["trusted"].URL, backends["keyed"].URL))

	for name, want := range map[string]string{
		"control":   "[Bearer client-key] [session=1] []",
		"trusted":   "[Bearer client-key] [session=1] []",
		"candidate": "[] [] []",
		"keyed":     "[Bearer backend-key] [] []",
	} {
		testenv.Eventually(t, name+" is called", func() bool {
			g.Send("/", "{}", "X-Api-Key", "gateway-key", "Authorization", "Bearer client-key", "Cookie", "session=1").Want(t, http.StatusOK)
			return len(backends[name].Received()) > 0
		})
		header := backends[name].Received()[0].Header
		if got := fmt.Sprint(header["Authorization"], header["Cookie"], header["X-Api-Key"]); got != want {
			t.Errorf("%s got %s, want %s", name, got, want)
		}
	}
}
