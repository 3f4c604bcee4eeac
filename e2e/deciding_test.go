package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// decidingFleet is two replicas on one Redis, with a split per path.
type decidingFleet struct {
	t        *testing.T
	replicas []*harness.Gateway
	hooks    *harness.Backend
}

func startDecidingFleet(t *testing.T, splits string) *decidingFleet {
	redis := testenv.StartRedis(t)
	model := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/failing":
			w.WriteHeader(http.StatusInternalServerError)
		case "/slow":
			time.Sleep(1500 * time.Millisecond)
		case "/hanging":
			<-r.Context().Done()
		}
	})
	f := &decidingFleet{t: t, hooks: harness.StartBackend(t, harness.Answer(200, "{}"))}
	config := fmt.Sprintf("store: {redis: %q}\nwebhooks: [{url: %q}]\nbackends:\n  model: {url: %q}\nsplits:%s", redis.URL, f.hooks.URL, model.URL, splits)
	f.replicas = []*harness.Gateway{harness.Start(t, config), harness.Start(t, config)}
	return f
}

// drive sends a split requests through both replicas until the returned function
// is called. It does not wait for their answers, which reward may grade.
func (f *decidingFleet) drive(name string, reward func(variant string, x float64) float64) (stop func()) {
	done, inFlight := make(chan struct{}), make(chan struct{}, 48)
	var sender sync.WaitGroup
	sender.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			case inFlight <- struct{}{}:
			}
			go func() {
				defer func() { <-inFlight }()
				x := rand.Float64()
				answer := f.replicas[i%2].Send("/"+name, fmt.Sprintf(`{"x": %f}`, x))
				if reward != nil && !answer.Failed() {
					feedback := fmt.Sprintf(`{"prediction_id": %q, "reward": %f}`, answer.PredictionID(), reward(answer.Variant(), x))
					f.replicas[(i+1)%2].Send("/_gateway/feedback", feedback)
				}
			}()
			time.Sleep(4 * time.Millisecond)
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		sender.Wait()
	})
	f.t.Cleanup(stop)
	return stop
}

// share counts how many of 40 requests with this body the variant "new" answers.
func (f *decidingFleet) share(name, body string) (n int) {
	for i := range 40 {
		if f.replicas[i%2].Send("/"+name, body).Variant() == "new" {
			n++
		}
	}
	return n
}

func (f *decidingFleet) restart() {
	for _, g := range f.replicas {
		g.Kill()
	}
	for _, g := range f.replicas {
		g.Start()
	}
}

func decidingSplit(name, settings string) string {
	return fmt.Sprintf(`
  - name: %s
    match: {path_prefix: /%[1]s}
    %s
    variants: [{name: old, backend: model, path: /good}, {name: new, backend: model, path: /%[1]s}]`, name, settings)
}

func newIsWorse(variant string, _ float64) float64 {
	return map[string]float64{"old": 0.9, "new": 0.1}[variant]
}

func TestFleetPromotesAndRollsBackCanaries(t *testing.T) {
	t.Parallel()
	// The margins are wide, so that each canary can fail only by its own fault, however busy the machine is.
	const settings = "canary: {stages: [%s, 100], bake: %s, min_requests: 20, error_rate_delta: %g, latency_p95_delta: %s%s}"
	faults := []struct{ name, settings, guardrail string }{
		{"failing", fmt.Sprintf(settings, "30", "1h", 0.5, "1m", ""), "error_rate"},
		{"slow", fmt.Sprintf(settings, "10", "1h", 1.0, "500ms", ""), "latency_p95"},
		{"hanging", fmt.Sprintf(settings, "30", "1h", 0.2, "100ms", ""), "unanswered_rate"},
		{"wrong", fmt.Sprintf(settings, "30", "1h", 1.0, "1m", ", reward_delta: 0.1"), "reward"},
	}
	splits := decidingSplit("healthy", fmt.Sprintf(settings, "40, 50", "200ms", 0.3, "1m", ""))
	for _, fault := range faults {
		splits += decidingSplit(fault.name, fault.settings)
	}
	f := startDecidingFleet(t, splits)

	stop := f.drive("healthy", nil)
	if out := f.replicas[1].CLI("canary", "watch", "healthy", "--interval", "50ms", "--timeout", "60s"); out.Status != 0 || !strings.Contains(out.Stdout, "promoted to 100%") {
		t.Fatalf("watching the healthy canary: %+v", out)
	}
	stop()
	for _, fault := range faults {
		var reward func(string, float64) float64
		if fault.guardrail == "reward" {
			reward = newIsWorse
		}
		stop := f.drive(fault.name, reward)
		f.replicas[0].Await("/splits/"+fault.name, "canary_status.state", "rolled_back")
		stop()
	}
	testenv.Eventually(t, "a webhook for each rollback", func() bool {
		return strings.Count(fmt.Sprint(f.hooks.Received()), `"canary_rolled_back"`) >= len(faults)
	})

	f.restart()
	if n := f.share("healthy", "{}"); n != 40 {
		t.Errorf("the promoted candidate got %d of 40 requests", n)
	}
	for _, fault := range faults {
		status := f.replicas[1].Admin("GET", "/splits/"+fault.name, "").Want(t, 200).Get("canary_status")
		if status.Get("state").Str != "rolled_back" || status.Get(`last_check.guardrails.#(metric=="`+fault.guardrail+`").status`).Str != "failed" {
			t.Fatalf("%s after a restart: %s", fault.name, status)
		}
		if n := f.share(fault.name, "{}"); n != 0 {
			t.Errorf("the %s candidate still got %d of 40 requests", fault.name, n)
		}
		events := f.replicas[0].Admin("GET", "/splits/"+fault.name+"/events?search=canary_rolled_back", "").Want(t, 200)
		if events.Get("items.#").Int() != 1 {
			t.Errorf("the fleet did not decide once: %s", events.Body)
		}
	}
	if out := f.replicas[0].CLI("canary", "watch", "failing"); out.Status == 0 || !strings.Contains(out.Stderr, "rolled back: error rate is 100%") {
		t.Errorf("watching the failing canary: %+v", out)
	}
}

func TestFleetOfBanditsFindsTheBetterVariant(t *testing.T) {
	t.Parallel()
	algorithms := []string{"thompson_sampling", "epsilon_greedy", "ucb1"}
	splits := decidingSplit("linucb", `bandit: {algorithm: linucb, context_features: ["body:x"]}`)
	for _, algorithm := range algorithms {
		splits += decidingSplit(algorithm, "bandit: {algorithm: "+algorithm+"}")
	}
	f := startDecidingFleet(t, splits)
	learn := func(name string, reward func(string, float64) float64, learnt func(harness.Response) bool) {
		defer f.drive(name, reward)()
		testenv.Eventually(t, name+" to learn", func() bool { return learnt(f.replicas[0].Admin("GET", "/splits/"+name, "")) })
	}
	for _, algorithm := range algorithms {
		learn(algorithm, func(variant string, x float64) float64 { return 1 - newIsWorse(variant, x) }, func(r harness.Response) bool {
			return r.Get("bandit_status.variants.new.rewards").Int() > 100 && r.Get("bandit_status.variants.old.rewards").Int() > 10
		})
	}
	learn("linucb", func(variant string, x float64) float64 { return map[string]float64{"old": 1 - x, "new": x}[variant] },
		func(r harness.Response) bool {
			return r.Get("bandit_status.contextual").Bool() && r.Get("totals.rewards").Int() > 150
		})

	f.restart()
	for _, algorithm := range algorithms {
		if n := f.share(algorithm, "{}"); n < 28 {
			t.Errorf("%s gave the better variant %d of 40 requests", algorithm, n)
		}
	}
	if low, high := f.share("linucb", `{"x": 0.1}`), f.share("linucb", `{"x": 0.9}`); low > 10 || high < 30 {
		t.Errorf("linucb gave %d of 40 requests to the worse variant and %d of 40 to the better", low, high)
	}
}
