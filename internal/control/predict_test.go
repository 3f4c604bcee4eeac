package control_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
)

func TestPredictAndExplain(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t)+threeWay)
	predict := func(body string) *apptest.Reply { return g.Admin("POST", "/splits/chat/predict", body) }
	g.Admin("GET", "/splits/chat/explain?entity=42", "").Want(200).Has("pinned", "false").Has("certain", "true").Has("probabilities.b", "0.3")
	g.Admin("PATCH", "/splits/chat/variants/b", `{"weight": 1}`).Want(200)
	g.Admin("GET", "/splits/chat/explain?entity=42", "").Has("pinned", "false").Has("variant", "b")

	predict(`{"input": {}, "entity_id": 42, "variant": "a"}`).Want(200).Has("reason", "forced").Has("output.from", "one")
	if predict(`{"input": {}, "entity_id": 42}`).Want(200).Has("variant", "b").Has("output.from", "two").Get("prediction_id").String() == "" {
		t.Error("predict gave no prediction id")
	}
	g.Admin("PATCH", "/splits/chat/variants/a", `{"weight": 1}`).Want(200)
	g.Await("/splits/chat/explain?entity=42", "pinned", "true").Has("variant", "b").Has("reason", "sticky").Has("probability", "1")
	g.Await("/splits/chat/metrics", "variants.b.requests", "1").Has("total.requests", "1").Has("variants.a.success_rate", "null")

	predict(`{"input": {}}`).Want(422, "body.entity_id")
	predict(`{"input": {}, "entity_id": {}}`).Want(422, "body.entity_id")
	predict(`{"entity_id": 1}`).Want(422, "input")
	predict(`{"input": {}, "entity_id": 1, "variant": "z"}`).Want(422, "body.variant")
	predict(`{"input": {}, "entity_id": 1, "path": "/../x"}`).Want(422, "body.path")
	g.Admin("GET", "/splits/chat/explain", "").Want(422, "query.entity")
}

func TestExplainRules(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t)+`
  - name: plans
    rules:
      - {name: paying, feature: "body:plan", operator: equals, value: pro, variant: b}
      - {name: staff, feature: "header:X-Team", operator: equals, value: "a, b", variant: b}
    variants: [{name: a, backend: one}, {name: b, backend: two}]`)
	g.Admin("GET", "/splits/plans/explain", "").Want(200).Has("variant", "a")
	g.Admin("GET", `/splits/plans/explain?input={"plan":"pro"}`, "").Want(200, "paying").Has("variant", "b")
	g.Admin("GET", `/splits/plans/explain?header=X-Team:+a,+b`, "").Want(200, "staff")
	g.Admin("GET", "/splits/plans", "").Has("variants.#.share", "[null,null]")
}

func TestMetricsAndTraffic(t *testing.T) {
	t.Parallel()
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, "out of memory")
	}))
	defer broken.Close()
	g := apptest.Start(t, fmt.Sprintf(`
backends: {good: {url: %q}, bad: {url: %q}}
splits: [{name: s, variants: [{name: bad, backend: bad}, {name: good, backend: good}]}]`, apptest.Backend(t, "plain text"), broken.URL))
	g.Admin("POST", "/splits/s/predict", `{"input": 1, "variant": "bad"}`).Want(502, "500: out of memory")
	g.Admin("POST", "/splits/s/predict", `{"input": 1, "variant": "good"}`).Want(200).Has("output", "plain text")
	failures := int64(0)
	for i := range 30 {
		if g.Send("/", "{}", "X-Entity-Id", fmt.Sprint(i)).Status == http.StatusInternalServerError {
			failures++
		}
	}
	g.Await("/splits/s/metrics", "total.requests", "30").Has("variants.bad.errors", fmt.Sprint(failures)).
		Has("variants.good.success_rate", "1").Has("total.reward_mean", "null")

	traffic := g.Admin("GET", "/splits/s/traffic?period=10m&step=1m", "").Want(200).Has("step_seconds", "60").Has("best.success_rate", "good")
	for _, n := range traffic.Get("points.#.variants.bad.errors").Array() {
		failures -= n.Int()
	}
	if failures != 0 {
		t.Errorf("the series lacks %d errors: %s", failures, traffic.Body)
	}
	g.Admin("GET", "/splits/s/traffic?from=2020-01-01&to=2020-01-03", "").Want(200).Has("points.0.time", "2020-01-01T00:00:00Z")
	for query, field := range map[string]string{
		"period=soon": "period", "from=yesterday": "from", "from=2999-01-01T00:00:00Z": "from", "period=90d&step=5s": "step",
	} {
		g.Admin("GET", "/splits/s/traffic?"+query, "").Want(422, "query."+field)
	}
}
