package control_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func TestSplitLifecycle(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t))
	id := g.Admin("POST", "/splits", apiSplit("new", "/new")).Want(201).
		Has("status", "registered").Has("strategy", "uniform").Has("source", "api").Has("variants.0.share", "null").Get("id").String()
	g.Admin("POST", "/splits", apiSplit("new", "/other")).Want(409, "taken")
	g.Send("/new", "{}").Want(404)
	for _, verb := range []string{"start", "stop"} {
		g.Admin("POST", "/splits/new/"+verb, "").Want(409, "registered")
	}
	g.Admin("POST", "/splits/new/predict", `{"input": {}}`).Want(409, "deploy it first")

	g.Admin("POST", "/splits/new/deploy", "").Want(200).Has("status", "running").Has("variants.#.share", "[0.5,0.5]")
	g.Admin("POST", "/splits/new/deploy", "").Want(409, "running")
	if got := crowd(g, "/new"); !strings.Contains(got, "a") || !strings.Contains(got, "b") {
		t.Errorf("a deployed split gave %s", got)
	}

	g.Admin("POST", "/splits/new/stop?reason=too+slow", "").Want(200).Has("status", "stopped").Has("variants.#.share", "[1,0]")
	for range 20 {
		g.Send("/new", "{}").Want(200, "one")
	}
	g.Admin("POST", "/splits/new/deploy", "").Want(409, "start it")
	g.Admin("POST", "/splits/new/start", "").Want(200).Has("status", "running")
	g.Send("/new", "{}").Want(200)
	g.Await("/splits/new/metrics", "total.requests", "41")
	g.Admin("GET", "/splits/new/events", "").Want(200).Has("items.#.kind", `["started","stopped","deployed","created"]`).
		Has("items.1.reason", "too slow").Has("items.1.actor", "admin")

	g.Admin("DELETE", "/splits/new", "").Want(204)
	g.Send("/new", "{}").Want(404)
	g.Admin("GET", "/splits/new", "").Want(404)
	g.Admin("GET", "/splits/"+id+"/metrics", "").Want(200).Has("total.requests", "41")
	g.Admin("POST", "/splits", apiSplit("new", "/new")).Want(201).Has("totals.requests", "0")
}

func TestDeployFailsWhenABackendIsAway(t *testing.T) {
	t.Parallel()
	address := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	working := twoBackends(t)
	g := apptest.Start(t, edited(t, working, "  two:", "  two: {url: http://"+address+"}\n  spare:")+threeWay)
	g.Admin("GET", "/splits/chat", "").Has("status", "running")
	g.Admin("POST", "/splits", apiSplit("new", "/new")).Want(201)
	failed := g.Admin("POST", "/splits/new/deploy", "").Want(200, `backend \"two\" cannot be reached`).Has("status", "failed")
	if strings.Contains(failed.Body, address) {
		t.Errorf("the answer shows the backend's address: %s", failed.Body)
	}
	g.Send("/new", "{}").Want(404)
	g.Reload(working)
	g.Admin("POST", "/splits/new/deploy", "").Want(200).Has("status", "running").Has("status_reason", "")
}

func TestOrderOfMatching(t *testing.T) {
	t.Parallel()
	file := twoBackends(t) + threeWay
	g := apptest.Start(t, file)
	for _, s := range [][2]string{{"hidden", "/chat/more"}, {"wide", "/api"}, {"narrow", "/api/x"}, {"rest", "/"}} {
		g.Admin("POST", "/splits", apiSplit(s[0], s[1])).Want(201)
	}
	g.Admin("POST", "/splits/hidden/deploy", "").Want(409, "would get no traffic", "chat")
	g.Admin("GET", "/splits/hidden", "").Has("status", "registered")
	g.Admin("POST", "/splits/rest/deploy", "").Want(200)
	g.Admin("POST", "/splits/narrow/deploy", "").Want(200)
	g.Admin("POST", "/splits/wide/deploy", "").Want(409, "all of its traffic")
	for path, want := range map[string]string{"/chat": "chat", "/api/x": "narrow", "/api/y": "rest"} {
		if got := g.Send(path, `{"user": 1}`).Want(200).Header.Get("X-Split"); got != want {
			t.Errorf("%s went to %s, want %s", path, got, want)
		}
	}
	g.Reload(edited(t, file, "/chat", "/api"))
	g.Admin("GET", "/splits/narrow", "").Want(200, "it gets no traffic")
}

func TestWeightsAndDisabling(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t)+threeWay)
	patch := func(variant, body string) *apptest.Reply {
		return g.Admin("PATCH", "/splits/chat/variants/"+variant, body)
	}
	pinned := crowd(g, "/chat")
	patch("a", `{"weight": 0.2}`).Want(200).Has("variants.#.weight", "[0.2,0.6,0.2]").Has("variants.#.share", "[0.2,0.6,0.2]")
	patch("c", `{"weight": 1}`).Want(200).Has("variants.#.share", "[0,0,1]")
	if got := g.Send("/chat", `{"user": "newcomer"}`).Variant(); got != "c" {
		t.Errorf("a new entity got %s at once after c took all", got)
	}
	patch("c", `{"weight": 0.5}`).Want(200).Has("variants.#.share", "[0.25,0.25,0.5]")

	patch("b", `{"enabled": false}`).Want(200).Has("variants.1.enabled", "false").Has("variants.1.share", "0")
	if got := crowd(g, "/chat"); !strings.Contains(pinned, "b") || strings.Contains(got, "b") {
		t.Errorf("disabling b turned %s into %s", pinned, got)
	}
	patch("b", `{"weight": 0.5}`).Want(409, "disabled")
	patch("c", `{"enabled": false}`).Want(409, "at least two")
	patch("a", `{"enabled": false}`).Want(409, "control")
	patch("a", `{"weight": 0.9}`).Want(200).Has("variants.#.share", "[0.9,0,0.1]")
	patch("b", `{"enabled": true, "weight": 0.5}`).Want(200).Has("variants.#.share", "[0.45,0.5,0.05]")

	patch("nobody", `{"weight": 0.5}`).Want(404, "a, b, c")
	for _, body := range []string{`{"weight": 50}`, `{"weight": -1}`, `{"weight": "half"}`, `{}`} {
		patch("a", body).Want(422, "weight")
	}
}

func TestWeightByStrategy(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t)+`
  - {name: even, match: {path_prefix: /even}, variants: [{name: a, backend: one}, {name: b, backend: two}]}
  - {name: alone, match: {path_prefix: /alone}, variants: [{name: a, backend: one}]}
  - {name: learning, strategy: bandit, variants: [{name: a, backend: one}, {name: b, backend: two}]}`)
	g.Admin("PATCH", "/splits/even/variants/b", `{"weight": 0.1}`).Want(200).Has("strategy", "weighted").Has("variants.#.share", "[0.9,0.1]")
	g.Admin("PATCH", "/splits/alone/variants/a", `{"weight": 0.1}`).Want(409, "only variant")
	g.Admin("PATCH", "/splits/learning/variants/b", `{"weight": 0.1}`).Want(409, "bandit")
}

func TestRenameKeepsIdentity(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t)+threeWay)
	id := g.Admin("GET", "/splits/chat", "").Get("id").String()
	before := crowd(g, "/chat")
	g.Admin("PATCH", "/splits/chat", `{"name": "talk", "tags": ["x"]}`).Want(200).Has("id", id).Has("tags", `["x"]`).Has("description", "first")
	if after := crowd(g, "/chat"); after != before {
		t.Errorf("a rename moved entities: %s to %s", before, after)
	}
	g.Await("/splits/talk/metrics", "total.requests", "80")
	if g.Admin("POST", "/splits", apiSplit("chat", "/new")).Want(201).Get("id").String() == id {
		t.Error("a new split took the id of the one that had its name")
	}
	g.Admin("PATCH", "/splits/talk", `{"name": "chat"}`).Want(409, "taken")
	g.Admin("PATCH", "/splits/talk", `{"name": "a\nb"}`).Want(422, "body.name")
}

func TestBadSplitsNameTheFieldAndStoreNothing(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t))
	for body, field := range map[string]string{
		`{"name": "x", "variants": [{"name": "a", "backend": "three"}]}`:                       "body.variants[0].backend",
		`{"name": "x", "variants": [{"name": "a", "backend": "one", "url": "http://x"}]}`:      "body.variants[0].url",
		`{"name": "x", "strategy": "best", "variants": [{"name": "a", "backend": "one"}]}`:     "body.strategy",
		`{"name": "x", "sticky_ttl": "soon", "variants": [{"name": "a", "backend": "one"}]}`:   "sticky_ttl",
		`{"name": "x", "entity": ["user"], "variants": [{"name": "a", "backend": "one"}]}`:     "body.entity[0]",
		`{"name": "x", "variants": [{"name": "a", "backend": "one", "weight": 0.3}], "x": {}}`: "body.x",
		`{"name": "x", "variants": null}`:                                                      "variants",
		`{"variants": [{"name": "a", "backend": "one"}]}`:                                      "name",
	} {
		reply := g.Admin("POST", "/splits", body).Want(422, field)
		if got := reply.Header.Get("Content-Type"); got != "application/problem+json" {
			t.Errorf("a problem came as %s", got)
		}
	}
	g.Admin("POST", "/splits", `{"name": `).Want(400)
	g.Admin("POST", "/splits", `{"name": "caf`+"\xe9"+`"}`).Want(400, "UTF-8")
	g.Admin("PATCH", "/splits/x/variants/a", `{"weight": 0.1, "Weight": 10}`).Want(422, "body.Weight")
	g.Admin("GET", "/splits", "").Want(200).Has("items", "[]").Has("next_cursor", "null")
}

func TestListSplits(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t)+edited(t, threeWay, "/chat}", "/chat, headers: {X-Api-Key: hush}}")+
		"  - {name: solo, workspace: Growth, tags: [Ünïcode], variants: [{name: a, backend: one}]}")
	g.Admin("POST", "/splits", apiSplit("Alpha", "/alpha")).Want(201)
	g.Admin("PATCH", "/splits/solo", `{"description": "changed"}`).Want(200)
	g.Admin("PATCH", "/splits/chat", `{"description": "changed last"}`).Want(200)
	g.Send("/", "{}").Want(200)
	g.Await("/splits/solo", "totals.requests", "1").Has("variants.0.totals.success_rate", "1").Has("totals.cost_usd", "null")
	for query, want := range map[string]string{
		"": `["chat","solo","Alpha"]`, "sort=name": `["Alpha","chat","solo"]`, "sort=-created_at&limit=1": `["Alpha"]`,
		"sort=-total_requests&limit=1": `["solo"]`, "sort=-strategy&limit=1": `["chat"]`,
		"status=registered": `["Alpha"]`, "strategy=weighted": `["chat"]`, "backend=two": `["chat","Alpha"]`,
		"model=small": `["chat"]`, "workspace=Growth": `["solo"]`, "search=LAST+changed": `["chat"]`,
		"search=" + url.QueryEscape("ünï"): `["solo"]`, "search=%25": `[]`,
	} {
		if reply := g.Admin("GET", "/splits?"+query, "").Want(200).Has("items.#.name", want); strings.Contains(reply.Body, "hush") {
			t.Error("a key that a split matches on is shown")
		}
	}

	cursor := g.Admin("GET", "/splits?sort=name&limit=2", "").Get("next_cursor").String()
	g.Admin("DELETE", "/splits/Alpha", "").Want(204)
	g.Admin("GET", "/splits?sort=name&limit=2&cursor="+cursor, "").Has("items.#.name", `["solo"]`).Has("next_cursor", "null")
	for _, query := range []string{"cursor=" + cursor, "cursor=x", "sort=colour", "limit=0", "limit=1001", "status=asleep", "staus=running"} {
		field, _, _ := strings.Cut(query, "=")
		g.Admin("GET", "/splits?"+query, "").Want(422, "query."+field)
	}
}

func TestMatchedCredentialsAreHidden(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t))
	spec := strings.Replace(apiSplit("new", "/new"), `"path_prefix"`,
		`"headers": {"Authorization": "s3", "X-Api-Key": "s3", "X-Password": "s3", "X-Credential": "s3", "X-Signature": "s3", "X-Region": "eu"}, "path_prefix"`, 1)
	g.Admin("POST", "/splits", spec).Want(201)
	shown := g.Admin("GET", "/splits/new", "").Want(200).Has("match.headers.X-Region", "eu")
	for _, name := range []string{"Authorization", "X-Api-Key", "X-Password", "X-Credential", "X-Signature"} {
		shown.Has("match.headers."+name, "(hidden)")
	}
}

func TestCredentialsInRulesAreHiddenAndStillRoute(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t)+`
  - name: keyed
    rules:
      - {feature: 'header:X-Api-Key', operator: in, value: [hush], variant: b}
      - {feature: 'cookie:auth', operator: equals, value: hush, variant: b}
      - {feature: 'query:token', operator: equals, value: hush, variant: b}
      - {feature: 'body:max_tokens', operator: greater_than, value: 100, variant: b}
      - {feature: 'header:X-Region', operator: equals, value: eu, variant: b}
    variants: [{name: a, backend: one}, {name: b, backend: two}]
`)
	g.Admin("GET", "/splits/keyed", "").Has("rules.#.value", `[["(hidden)"],"(hidden)","(hidden)",100,"eu"]`)
	g.Admin("POST", "/splits/keyed/stop", "").Want(200)
	g.Admin("POST", "/splits/keyed/start", "").Want(200)
	if got := g.Send("/", "{}", "X-Api-Key", "hush").Variant(); got != "b" {
		t.Errorf("the key got variant %q", got)
	}
}
