package control_test

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
)

var (
	logAdmin  = []string{"Authorization", "Bearer admin-token-0123456789"}
	logViewer = []string{"Authorization", "Bearer viewer-token-0123456789"}
)

func predictionLogFile(t *testing.T, head string) string {
	return fmt.Sprintf(`%s
backends: {model: {url: %q}}
splits:
  - name: digits
    prediction: body:predictions
    confidence: body:score
    record_bodies: true
    variants: [{name: only, backend: model}]
`, head, apptest.Backend(t, `{"predictions":[7,1],"score":0.75}`))
}

func TestFeedbackOnBothPorts(t *testing.T) {
	t.Parallel()
	file := predictionLogFile(t, "")
	g := apptest.Start(t, file)
	first, second := g.Send("/", "{}").PredictionID(), g.Send("/", "{}").PredictionID()
	g.Send("/_gateway/feedback", `{"prediction_id":"`+first+`","reward":0.25,"label":null}`).Want(200).Has("accepted", "1")
	g.Restart(file)
	g.Admin("POST", "/feedback", fmt.Sprintf(`[{"prediction_id":%q,"reward":1},{"prediction_id":%[2]q,"reward":0,"lable":1},
		{"prediction_id":"p_x","reward":1},7,{"prediction_id":%[2]q,"label":["7",2]}]`, first, second)).
		Want(200, `did you mean \"label\"`).Has("results.#.status", "[200,422,404,422,200]").Has("refused", "3")
	g.Await("/splits/digits/metrics", "total.accuracy", "0.5").Has("total.rewards", "1").Has("total.reward_mean", "1")

	for body, want := range map[string]struct {
		status int
		text   string
	}{
		`{"prediction_id":"` + first + `","reward":2}`:          {422, "reward must be from 0 to 1"},
		`{"prediction_id":"` + first + `","reward":1e999}`:      {422, "reward must be from 0 to 1"},
		`{"prediction_id":"` + first + `","reward":"high"}`:     {422, "reward must be a number"},
		`{"prediction_id":"` + first + `"}`:                     {422, "reward or label"},
		`{"prediction_id":"` + first + "\",\"label\":\"\xe9\"}": {422, "UTF-8"},
		`{"reward":1}`:                            {422, "prediction_id is missing"},
		`{"prediction_id":"nope","reward":1}`:     {404, "no prediction"},
		`{"prediction_id"`:                        {400, "not JSON"},
		"[" + strings.Repeat("0,", 10_000) + "0]": {413, "10000 items"},
	} {
		g.Send("/_gateway/feedback", body).Want(want.status, want.text).Has("error.type", "invalid_request_error")
		g.Admin("POST", "/feedback", body).Want(want.status, want.text).Has("status", fmt.Sprint(want.status))
	}
	g.Admin("GET", "/openapi.json", "").Has(`paths./api/v1/feedback.post.requestBody.content.application/json.schema.oneOf.1.type`, "array")
}

func TestPredictionLog(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, predictionLogFile(t, `admin:
  tokens: [{role: admin, token: admin-token-0123456789}, {role: viewer, token: viewer-token-0123456789}]`))
	id := g.Send("/", `{"secret":1}`, "X-Entity-Id", "=cmd()").PredictionID()
	newest := g.Send("/", "\xff\x00").PredictionID()
	g.Admin("GET", "/predictions/"+newest, "", logAdmin...).Want(200).Has("request.base64", "/wA=").Has("entity", "null")
	g.Admin("GET", "/predictions/"+id, "", logAdmin...).Want(200).Has("request.secret", "1").Has("response.score", "0.75")
	seen := g.Admin("GET", "/predictions/"+id, "", logViewer...).Want(200).Has("prediction", "[7,1]").Has("confidence", "0.75").
		Has("split", "digits").Has("probability", "1").Has("outcome", "success").Has("cost_usd", "null").Has("has_bodies", "true")
	g.Admin("GET", "/predictions/p_1", "", logViewer...).Want(404)

	get := func(rest string) *apptest.Reply {
		return g.Admin("GET", "/splits/digits/predictions"+rest, "", logViewer...)
	}
	page := get("?limit=1&period=1h").Want(200).Has("items.0.id", newest)
	get("?cursor="+page.Get("next_cursor").Str).Has("items.#.id", `["`+id+`"]`).Has("next_cursor", "null")
	get("?search=CMD&sort=-latency&from=2020-01-01").Has("items.#.id", `["`+id+`"]`)
	get("?outcome=error").Has("items", "[]")
	get("?to=2020-01-01T00:00:00+02:00").Has("items", "[]")
	for _, field := range []string{"sort", "cursor", "from", "to", "period", "outcome"} {
		get("?"+field+"=x").Want(422, field)
	}
	get("/export?bodies=true").Want(403)
	g.Admin("GET", "/splits/digits/predictions/export?bodies=true", "", logAdmin...).Want(200, `"request":{"secret":1}`)
	table := get("/export?format=csv").Want(200)
	records, err := csv.NewReader(strings.NewReader(table.Body)).ReadAll()
	if err != nil || len(records) != 3 || records[0][6] != "entity" || records[2][6] != "'=cmd()" {
		t.Errorf("export is %q: %v", records, err)
	}
	for _, reply := range []*apptest.Reply{seen, table, get(""), get("/export")} {
		if strings.Contains(reply.Body, "secret") {
			t.Errorf("a viewer saw a body: %s", reply.Body)
		}
	}
}

func TestPredictionsOutliveTheirSplit(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, fmt.Sprintf("backends: {model: {url: %q}}", apptest.Backend(t, "{}")))
	g.Admin("POST", "/splits", `{"name":"digits","variants":[{"name":"only","backend":"model"}]}`).Want(201)
	g.Admin("POST", "/splits/digits/deploy", "")
	g.Await("/splits/digits", "status", "running")
	id := g.Send("/", "{}").PredictionID()
	g.Admin("DELETE", "/splits/digits", "").Want(204)
	g.Admin("POST", "/feedback", `{"prediction_id":"`+id+`","reward":1}`).Want(200)
	g.Await("/splits/digits/predictions", "items.0.reward", "1")
	g.Admin("GET", "/splits/never/predictions", "").Want(404)
}

func TestAnEntityThatIsACredentialIsNotRecorded(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, fmt.Sprintf(`
backends: {model: {url: %q}}
splits:
  - name: keyed
    sticky: true
    entity: [header:Authorization, cookie:sessionid, query:api_key, header:X-Session-Id]
    variants: [{name: a, backend: model}, {name: b, backend: model, path: /b}]
`, apptest.Backend(t, "{}")))
	variant := g.Send("/", "{}", "Authorization", "hush").Variant()
	g.Send("/", "{}", "Cookie", "sessionid=hush").Want(200)
	g.Send("/?api_key=hush", "{}").Want(200)
	g.Admin("POST", "/splits/keyed/predict", `{"entity_id": "hush", "input": {}}`).Want(200)
	g.Admin("POST", "/splits/keyed/predict", `{"entity_id": "hush", "input": {}, "variant": "a"}`).Want(200)
	g.Send("/", "{}", "X-Session-Id", "chat-7").Want(200)

	g.Await("/splits/keyed/predictions", "items.#", "6").Has("items.0.entity", "chat-7")
	g.Admin("GET", "/splits/keyed/predictions?entity=hush", "").Has("items.#", "5").Has("items.0.entity", "sha256:dc8331bcb2283e89d275a1c2")
	g.Admin("GET", "/splits/keyed/explain?entity=hush", "").Has("variant", variant).Has("pinned", "true")
	for _, path := range []string{"", "/predictions", "/events"} {
		if shown := g.Admin("GET", "/splits/keyed"+path, "").Want(200).Body; strings.Contains(shown, "hush") {
			t.Errorf("%s shows the key: %s", path, shown)
		}
	}
}
