package control_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

const judgedPath = "/v1/chat/completions"

func judgedRequest(text string) string {
	return fmt.Sprintf(`{"model":"good","messages":[{"role":"user","content":%q}]}`, text)
}

// judgedConfig has a backend whose models say their name, and whose judge favours
// "good" at a cent a grade. It returns the count of grades too.
func judgedConfig(t *testing.T, splitKeys string) (string, *atomic.Int32) {
	t.Helper()
	grades := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		text := gjson.GetBytes(body, "model").Str
		if strings.Contains(string(body), "hang") {
			<-r.Context().Done()
		}
		if text == "judge" {
			exhibit := gjson.GetBytes(body, "messages.1.content").Str
			score := 0.01 * float64(len(gjson.Get(exhibit, "request").Str)%2)
			if gjson.Get(exhibit, "answer").Str == "good" {
				score = 0.9
			}
			text = fmt.Sprintf(`{"score":%g}`, score)
			grades.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"message":{"content":%q}}],"usage":{"prompt_tokens":0,"completion_tokens":1000}}`, text)
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`
judge: {backend: llm, model: judge}
backends:
  llm: {url: %q, protocol: openai, prices: {good: {input: 0}, poor: {input: 0}, judge: {input: 0, output: 10}}}
splits:
  - {name: chat, %s}
`, server.URL, splitKeys), grades
}

const (
	judgedAlone = "judge: {sample: 1}, variants: [{name: a, backend: llm}]"
	judgedPair  = "record_bodies: true, variants: [{name: a, backend: llm, model: good}, {name: b, backend: llm, model: poor}]"
)

func TestJudgeRewardsUnlessTheApplicationDoes(t *testing.T) {
	t.Parallel()
	yaml, _ := judgedConfig(t, judgedAlone)
	g := apptest.Start(t, yaml)
	id := g.Send(judgedPath, judgedRequest("Hi")).Want(200).PredictionID()
	g.Await("/predictions/"+id, "reward", "0.9")
	g.Await("/splits/chat", "judge_status.graded", "1")
	g.Send("/_gateway/feedback", fmt.Sprintf(`{"prediction_id":%q,"reward":0.25}`, id)).Want(200)
	g.Await("/splits/chat/metrics", "total.reward_mean", "0.25").Has("total.rewards", "1")
}

func TestJudgeStopsAtTheBudgetAndTrafficDoesNot(t *testing.T) {
	t.Parallel()
	yaml, grades := judgedConfig(t, judgedAlone)
	g := apptest.Start(t, yaml+"budgets: {daily_usd: 0.05}\n")
	testenv.Eventually(t, "the judge says that it stopped", func() bool {
		g.Send(judgedPath, judgedRequest("Hi")).Want(200)
		return strings.Contains(g.Admin("GET", "/splits/chat", "").Get("judge_status.problem").Str, "budgets.daily_usd") &&
			strings.Contains(g.Logs(), "budgets.daily_usd") && grades.Load() > 0
	})
	if n := grades.Load(); n > 5 {
		t.Errorf("$0.05 paid for %d grades", n)
	}
}

func TestShadowIsJudgedAgainstTheLiveAnswer(t *testing.T) {
	t.Parallel()
	yaml, grades := judgedConfig(t, "judge: {sample: 1}, variants: [{name: a, backend: llm}, {name: b, backend: llm, model: poor, shadow: 1}]")
	g := apptest.Start(t, yaml)
	const requests = 12
	for i := range requests {
		g.Send(judgedPath, judgedRequest(strings.Repeat("x", i))).Want(200, "good")
	}
	g.Await("/splits/chat/shadows", "items.0.judged.pairs", "12").
		Has("items.0.requests", "12").Has("items.0.errors", "0").Has("live.requests", "12").
		Has("items.0.judged.winner", "live").Has("items.0.judged.verdict", "supported").Has("items.0.judged.delta", "-0.895")
	if n := grades.Load(); n != 2*requests {
		t.Errorf("%d grades for %d pairs", n, requests)
	}
}

func TestComparisonJobIsKept(t *testing.T) {
	t.Parallel()
	yaml, _ := judgedConfig(t, judgedPair)
	g := apptest.Start(t, yaml)
	g.Admin("POST", "/comparisons", `{"split":"chat"}`).Want(422, "scenarios")
	g.Admin("POST", "/comparisons", `{"split":"chat","scenarios":[7]}`).Want(422, "a scenario is")
	g.Admin("POST", "/comparisons", `{"split":"other","scenarios":["a"]}`).Want(404)
	path := "/comparisons/" + g.Admin("POST", "/comparisons", `{"split":"chat","scenarios":["a","bb","c","dd","e",{"input":"ff"}]}`).Want(202).Get("id").Str
	g.Await(path, "status", "completed")
	g.Restart(yaml)
	g.Admin("GET", path, "").Has("winner", "a").Has("verdict", "supported").Has("cost_usd", "0.12").Has("turn_results.5.variant_output", "poor")
	g.Admin("GET", "/comparisons?search=supported", "").Has("items.#", "1")
	g.Admin("GET", "/splits/chat/events", "").Want(200, "a is better")
	g.Admin("POST", path+"/cancel", "").Want(409)
	g.Admin("DELETE", path, "").Want(204)
	g.Admin("GET", path, "").Want(404)
}

func TestEndedComparisonKeepsWhatItFinished(t *testing.T) {
	t.Parallel()
	yaml, _ := judgedConfig(t, judgedPair)
	g := apptest.Start(t, yaml)
	start := func() string {
		path := "/comparisons/" + g.Admin("POST", "/comparisons", `{"split":"chat","scenarios":["a","hang"]}`).Want(202).Get("id").Str
		g.Await(path, "finished", "1")
		return path
	}
	cancelled, stopped := start(), start()
	g.Admin("DELETE", cancelled, "").Want(409)
	g.Admin("POST", cancelled+"/cancel", "").Want(200)
	g.Await(cancelled, "status", "cancelled").Has("turn_results.#", "1")
	g.Restart(yaml)
	g.Admin("GET", stopped, "").Has("status", "stopped").Has("pairs", "1")
}

func TestRecordedScenariosAreForAdmins(t *testing.T) {
	t.Parallel()
	const admin, agent = "admin-token-0123456789", "agent-token-0123456789"
	yaml, _ := judgedConfig(t, judgedPair)
	g := apptest.Start(t, yaml+"admin: {tokens: [{role: admin, token: "+admin+"}, {role: agent, token: "+agent+"}]}\n")
	g.Token = admin
	const request = `{"split":"chat","recorded":10}`
	g.Admin("POST", "/comparisons", request).Want(422, "record_bodies")
	for _, text := range []string{"private", "private", "other"} {
		g.Send(judgedPath, judgedRequest(text)).Want(200)
	}
	g.Await("/splits/chat/metrics", "total.requests", "3")
	path := "/comparisons/" + g.Admin("POST", "/comparisons", request).Want(202).Get("id").Str
	g.Await(path, "status", "completed").Has("pairs", "2").Want(200, "private")
	g.Token = agent
	g.Admin("POST", "/comparisons", request).Want(403)
	if reply := g.Admin("GET", path, "").Has("pairs", "2"); strings.Contains(reply.Body, "private") {
		t.Errorf("an agent read %s", reply.Body)
	}
}
