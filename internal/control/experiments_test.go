package control_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// experimentFile has a sticky split whose control answers 0 and whose candidate
// answers 1. The text ends inside the split, for more keys to follow.
func experimentFile(t *testing.T) string {
	t.Helper()
	return fmt.Sprintf(`
backends:
  old: {url: %q}
  new: {url: %q}
splits:
  - name: churn
    sticky: true
    prediction: body:y
    variants: [{name: old, backend: old}, {name: new, backend: new, path: /v1}]
`, apptest.Backend(t, `{"y":0}`), apptest.Backend(t, `{"y":1}`))
}

const declaredExperiment = `    experiments:
      - {name: new-model, primary_metric: accuracy, min_sample_per_variant: 40, hypothesis: It is right more often.}
`

// askAsEntities sends one request for each entity from first up to end. It
// returns how many each variant answered, and feedback that labels them all 1.
func askAsEntities(g *apptest.Gateway, first, end int) (answered map[string]int, labels string) {
	answered = map[string]int{}
	var items []string
	for i := first; i < end; i++ {
		reply := g.Send("/", "{}", "X-Entity-Id", strconv.Itoa(i)).Want(200)
		answered[reply.Variant()]++
		items = append(items, fmt.Sprintf(`{"prediction_id":%q,"label":1}`, reply.PredictionID()))
	}
	return answered, "[" + strings.Join(items, ",") + "]"
}

func TestExperimentCountsEachEntitysAssignmentOnce(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, experimentFile(t)+declaredExperiment)
	answered, _ := askAsEntities(g, 0, 20)
	askAsEntities(g, 0, 20)
	g.Await("/experiments/new-model/analysis", "traffic.#.requests", fmt.Sprintf("[%d,%d]", 2*answered["old"], 2*answered["new"])).
		Has("traffic.#.assignments", fmt.Sprintf("[%d,%d]", answered["old"], answered["new"])).Has("traffic.#.expected_assignments", "[10,10]")
}

func TestExperimentLifecycle(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, experimentFile(t))
	path := "/experiments/" + g.Admin("POST", "/splits/churn/experiments", `{"name":"first","primary_metric":"accuracy"}`).Want(201).
		Has("status", "draft").Has("control", "old").Has("treatments", `["new"]`).Has("confidence_level", "0.95").
		Has("max_sample_per_variant", "null").Has("max_duration_days", "83").Get("id").Str
	g.Admin("GET", path+"/analysis", "").Want(200, "not started").Has("winner", "null").Has("history", "[]")
	g.Admin("POST", path+"/stop", "").Want(409, "draft")
	g.Admin("POST", path+"/conclude", "").Want(409, "draft")

	_, before := askAsEntities(g, 0, 5)
	g.Admin("POST", path+"/start", "").Want(200).Has("status", "running")
	g.Admin("POST", path+"/start", "").Want(409, "running")
	answered, during := askAsEntities(g, 5, 25)
	g.Admin("POST", path+"/rollout", "").Want(409, "no winner")
	g.Admin("POST", path+"/conclude", "").Want(200).Has("status", "completed").Has("result.recommendation", "inconclusive").
		Has("result.traffic.1.requests", strconv.Itoa(answered["new"]))
	_, after := askAsEntities(g, 25, 30)

	for _, labels := range []string{before, after, during} {
		g.Admin("POST", "/feedback", labels).Want(200)
	}
	g.Await("/splits/churn/metrics", "total.labels", "30")
	g.Admin("GET", path+"/analysis", "").Want(200).Has("control.sample_size", strconv.Itoa(answered["old"])).
		Has("treatments.0.sample_size", strconv.Itoa(answered["new"])).Has("treatments.0.mean", "1").Has("leader", "new")

	g.Admin("DELETE", path, "").Want(204)
	g.Admin("GET", path, "").Want(404)
	g.Admin("GET", "/splits/churn/predictions", "").Want(200).Has("items.#", "30")
}

func TestExperimentRefusals(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, experimentFile(t))
	for settings, cause := range map[string]string{
		`"confidence_level":1.5`: "confidence_level", `"treatments":["nwe"]`: "did you mean", `"treatments":["old"]`: "is the control",
		`"control":"gone"`: "not a variant", `"treatments":["new","new"]`: "twice", `"primary_metric":"speed"`: "primary_metric",
		`"max_duration_days":84`: "at most 83", `"max_sample_per_variant":50`: "below min_sample_per_variant",
		`"minimum_detectable_effect":5`: "0.05 for 5%", `"min_sample_per_variant":0`: "at least 1",
	} {
		g.Admin("POST", "/splits/churn/experiments", `{"name":"x",`+settings+`}`).Want(422, cause)
	}
	g.Admin("POST", "/splits/nope/experiments", `{"name":"x"}`).Want(404)
	g.Admin("GET", "/experiments", "").Want(200).Has("items", "[]")

	g.Admin("POST", "/splits/churn/experiments", `{"name":"x"}`).Want(201)
	g.Admin("POST", "/splits/churn/stop", "").Want(200)
	g.Admin("POST", "/experiments/x/start", "").Want(409, "stopped")
	g.Admin("POST", "/splits/churn/experiments", `{"name":"x"}`).Want(201)
	g.Admin("GET", "/experiments/x", "").Want(409, "use an id")
}

func TestExperimentList(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, experimentFile(t))
	for _, name := range []string{"beta", "Gamma", "alpha"} {
		g.Admin("POST", "/splits/churn/experiments", `{"name":"`+name+`","hypothesis":"about `+name+`s"}`).Want(201)
	}
	g.Admin("POST", "/experiments/beta/start", "").Want(200)
	for query, want := range map[string]string{
		"": `["alpha","Gamma","beta"]`, "sort=name": `["alpha","beta","Gamma"]`, "search=GAMMAS": `["Gamma"]`,
		"status=running": `["beta"]`, "sort=-started_at&limit=1": `["beta"]`, "sort=-status&limit=1": `["beta"]`,
	} {
		g.Admin("GET", "/experiments?"+query, "").Want(200).Has("items.#.name", want)
		g.Admin("GET", "/splits/churn/experiments?"+query, "").Want(200).Has("items.#.name", want)
	}
	g.Admin("GET", "/experiments?split=churn", "").Has("items.#.result.recommendation", `["inconclusive"]`)
}

func TestExperimentConcludesOnceForTheFleetAndRollsOut(t *testing.T) {
	t.Parallel()
	for name, replicas := range map[string]int{"embedded": 1, "redis": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hooks := make(chan string, 100)
			receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				hooks <- string(body)
			}))
			t.Cleanup(receiver.Close)
			file := experimentFile(t) + declaredExperiment + fmt.Sprintf("webhooks: [{url: %q}]\n", receiver.URL)
			if replicas > 1 {
				file += fmt.Sprintf("store: {redis: %q}\n", testenv.StartRedis(t).URL)
			}
			var fleet []*apptest.Gateway
			for range replicas {
				fleet = append(fleet, apptest.Start(t, file))
			}
			first, last := fleet[0], fleet[replicas-1]
			answered, labels := askAsEntities(last, 0, 130)
			first.Send("/_gateway/feedback", labels).Want(200)

			last.Await("/experiments/new-model/analysis", "status", "completed").
				Has("winner", "new").Has("recommendation", "treatment").Has("history.0.treatments.0.difference", "1")
			select {
			case hook := <-hooks:
				if !strings.Contains(hook, "experiment_concluded") || gjson.Get(hook, "details.result.winner").Str != "new" {
					t.Errorf("the webhook got %s", hook)
				}
			case <-time.After(testenv.Patience):
				t.Fatal("no webhook came")
			}

			last.Admin("POST", "/experiments/new-model/rollout", "").Want(200)
			if now, _ := askAsEntities(last, 0, 40); answered["old"] == 0 || now["old"] > 0 {
				t.Errorf("the control answered %d entities before the rollout, and %d after", answered["old"], now["old"])
			}
			last.Restart(file)
			if now, _ := askAsEntities(last, 40, 60); now["old"] > 0 {
				t.Errorf("the control answered %d entities after a restart", now["old"])
			}
			first.Admin("GET", "/experiments", "").Has("items.#.status", `["completed"]`)
			first.Admin("GET", "/splits/churn/events?search=experiment_concluded", "").Has("items.#.actor", `["gateway"]`)
		})
	}
}

func TestExperimentConcludesAtItsLimit(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, experimentFile(t)+"    experiments: [{name: brief, max_duration_days: 0.000001}]\n")
	g.Await("/experiments/brief", "status", "completed").Want(200, "max_duration_days").Has("result.winner", "null")
}

func TestDeclaredExperimentFollowsTheFile(t *testing.T) {
	t.Parallel()
	plain := experimentFile(t)
	file := plain + declaredExperiment
	g := apptest.Start(t, file)
	statuses := func(want string) {
		t.Helper()
		g.Admin("GET", "/experiments?sort=created_at", "").Has("items.#.status", want)
	}
	edit := func(from, to string) {
		file = strings.Replace(file, from, to, 1)
		g.Reload(file)
	}
	edit("more often", "always")
	g.Admin("GET", "/experiments/new-model", "").Has("hypothesis", "It is right always.").Has("status", "running")
	edit("variant: 40", "variant: 50")
	statuses(`["cancelled","running"]`)

	id := g.Admin("GET", "/experiments/new-model", "").Get("id").Str
	edit("path: /v1", "path: /v2")
	g.Admin("GET", "/experiments/"+id, "").Has("status", "cancelled").Has("end_reason", `Variant "new" has a new revision.`)
	g.Admin("DELETE", "/experiments/"+id, "").Want(204)
	edit("name: churn", "name: churn\n    description: edited")
	g.Restart(file)
	statuses(`["cancelled"]`)

	edit("new-model", "again")
	statuses(`["cancelled","running"]`)
	g.Reload(plain)
	statuses(`["cancelled","cancelled"]`)
}

func TestChangedWinnerIsNotRolledOut(t *testing.T) {
	t.Parallel()
	file := experimentFile(t) + declaredExperiment
	g := apptest.Start(t, file)
	_, labels := askAsEntities(g, 0, 130)
	g.Admin("POST", "/feedback", labels).Want(200)
	g.Await("/experiments/new-model", "status", "completed")
	g.Reload(strings.Replace(file, "path: /v1", "path: /v2", 1))
	g.Admin("POST", "/experiments/new-model/rollout", "").Want(409, "since it won")
}

func TestWinnerOfACanaryOrABanditIsRolledOut(t *testing.T) {
	t.Parallel()
	for name, strategy := range map[string]string{"canary": "canary: {stages: [50, 100]}", "bandit": "bandit: {algorithm: epsilon_greedy, epsilon: 0.9}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := apptest.Start(t, experimentFile(t)+declaredExperiment+"    "+strategy+"\n")
			_, labels := askAsEntities(g, 0, 150)
			g.Admin("POST", "/feedback", strings.ReplaceAll(labels, `"label":1`, `"label":0`)).Want(200)
			g.Await("/experiments/new-model", "result.recommendation", "control")
			g.Admin("POST", "/experiments/new-model/rollout", "").Want(200).Has("status", "completed")
			if now, _ := askAsEntities(g, 0, 30); now["old"] != 30 {
				t.Errorf("after the rollout the variants answered %v", now)
			}
			g.Admin("PATCH", "/splits/churn", `{"description":"still valid"}`).Want(200).Has("strategy", "weighted")
		})
	}
}
