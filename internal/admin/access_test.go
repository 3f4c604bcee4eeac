package admin_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
)

func oneSplit(t *testing.T) string {
	t.Helper()
	return fmt.Sprintf(`
backends: {one: {url: %q, api_key: backend-secret}}
splits: [{name: s, variants: [{name: a, backend: one}]}]
`, apptest.Backend(t, "{}"))
}

const threeTokens = `
admin:
  tokens:
    - {role: viewer, token: viewer-secret}
    - {role: agent, token: agent-secret}
    - {role: admin, token: admin-secret, name: deploy-bot}
`

// TestEveryOperationIsGuarded walks the OpenAPI document, so that it also covers operations added later.
func TestEveryOperationIsGuarded(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, oneSplit(t)+threeTokens)
	paths := g.Admin("GET", "/openapi.json", "").Want(200).Get("paths").Map()
	if len(paths) < 10 {
		t.Fatalf("the document has %d paths", len(paths))
	}
	parameter := regexp.MustCompile(`\{\w+\}`)
	for path, operations := range paths {
		url := g.AdminURL() + parameter.ReplaceAllString(path, "none")
		for method := range operations.Map() {
			method = strings.ToUpper(method)
			g.Do(method, url, "").Want(401)
			g.Do(method, url, "", "Authorization", "Bearer admin-secre").Want(401)
			if method == "GET" {
				continue
			}
			g.Do(method, url, "", "Authorization", "Bearer viewer-secret").Want(403, "role")
			if !strings.HasPrefix(path, "/api/v1/proposals") || strings.HasSuffix(path, "/adopt") {
				g.Do(method, url, "", "Authorization", "Bearer agent-secret").Want(403, "role")
			}
		}
	}
}

func TestTokensFollowTheFile(t *testing.T) {
	t.Parallel()
	file := oneSplit(t) + threeTokens
	g := apptest.Start(t, file)
	g.Do("GET", g.AdminURL()+"/healthz", "").Want(200)
	g.Do("GET", g.AdminURL()+"/readyz", "").Want(200, "ready")
	g.Do("GET", g.AdminURL()+"/metrics", "").Want(401)
	g.Do("GET", g.AdminURL()+"/metrics", "", "Authorization", "bearer viewer-secret").Want(200)

	g.Token = "admin-secret"
	g.Admin("POST", "/splits/s/stop", "").Want(200)
	g.Token = "viewer-secret"
	g.Admin("GET", "/splits/s/events", "").Want(200).Has("items.0.actor", "deploy-bot")
	status := g.Admin("GET", "/status", "").Want(200).Has("role", "viewer").Has("backends", `[{"name":"one","protocol":"http"}]`)
	if text := status.Body + g.Admin("GET", "/splits/s", "").Body + g.Logs(); strings.Contains(text, "secret") {
		t.Errorf("a secret shows in %s", text)
	}

	g.Reload(strings.Replace(file, "viewer-secret", "rotated", 1))
	g.Admin("GET", "/status", "").Want(401)
	g.Token = "rotated"
	g.Admin("GET", "/status", "").Want(200)
}

func TestWebPagesCannotDriveThePort(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, oneSplit(t)+"allowed_hosts: [gateway.test]\nallowed_origins: [https://app.test]")
	for _, headers := range [][]string{
		{"Origin", "https://other.test"},
		{"Origin", "https://app.test"},
		{"Origin", "null"},
		{"Origin", "http://127.0.0.1:1", "Sec-Fetch-Site", "same-site"},
		{"Host", "other.test"},
		{"Host", "localhost.other.test", "Origin", "http://localhost.other.test", "Sec-Fetch-Site", "same-origin"},
	} {
		g.Admin("POST", "/splits/s/stop", "", headers...).Want(403)
		g.Admin("GET", "/splits", "", headers...).Want(403)
	}
	for _, headers := range [][]string{{"Origin", g.AdminURL()}, {"Host", "LOCALHOST:9090"}, {"Host", "[::1]:9090"}, {"Host", "gateway.test:80"}} {
		g.Admin("GET", "/splits/s", "", headers...).Want(200).Has("status", "running")
	}
}

func TestProblems(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, oneSplit(t))
	for status, reply := range map[int]*apptest.Reply{
		404: g.Admin("GET", "/nothing", ""),
		405: g.Admin("GET", "/splits/s/stop", ""),
		413: g.Admin("POST", "/splits", strings.Repeat(" ", 4<<20+1)),
		422: g.Admin("POST", "/splits/s/stop?reason="+strings.Repeat("x", 2001), ""),
	} {
		reply.Want(status).Has("status", fmt.Sprint(status))
		if got := reply.Header.Get("Content-Type"); got != "application/problem+json" {
			t.Errorf("the %d came as %s", status, got)
		}
	}
	for _, contentType := range []string{"application/x-www-form-urlencoded", "application/json; charset=utf-8", ""} {
		g.Admin("PATCH", "/splits/s", "\ufeff"+`{"description": "<b>"}`, "Content-Type", contentType).Want(200).Has("description", "<b>")
	}
	if detail := g.Admin("PATCH", "/splits/s", `{"title": "x"}`).Want(422).Get("detail"); !strings.Contains(detail.Str, "title") {
		t.Errorf("the detail does not name the field: %s", detail.Str)
	}
}

func TestOpenAPIReferencesResolve(t *testing.T) {
	t.Parallel()
	document := apptest.Start(t, oneSplit(t)).Admin("GET", "/openapi.json", "").Want(200).Body
	schemas := gjson.Get(document, "components.schemas").Map()
	references := regexp.MustCompile(`"#/components/schemas/([^"]+)"`).FindAllStringSubmatch(document, -1)
	for _, reference := range references {
		if !schemas[reference[1]].Exists() {
			t.Errorf("no schema %s", reference[1])
		}
	}
	if len(references) == 0 || !schemas["Split"].Get("properties.match").Exists() {
		t.Error("the document does not describe a split")
	}
}
