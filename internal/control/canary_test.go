package control_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

const stickyCanary = `
  - name: chat
    sticky: true
    canary: {stages: [25, 100], bake: 1h}
    variants:
      - {name: a, backend: one}
      - {name: b, backend: two, path: /first}
`

func TestSteeringACanary(t *testing.T) {
	t.Parallel()
	file := twoBackends(t) + stickyCanary
	g := apptest.Start(t, file)
	steer := func(command string) *apptest.Reply { return g.Admin("POST", "/splits/chat/canary/"+command, "") }
	g.Await("/splits/chat", "canary_status.last_check.guardrails.0.status", "no_data").Has("canary_status.percentage", "25")

	few := crowd(g, "/")
	g.Reload(edited(t, file, "[25, 100]", "[75, 100]"))
	many := crowd(g, "/")
	for i := range few {
		if few[i] == 'b' && many[i] != 'b' || strings.Count(few, "b") >= strings.Count(many, "b") {
			t.Fatalf("entities did not move to the candidate alone:\n%s\n%s", few, many)
		}
	}

	steer("pause").Want(200).Has("canary_status.state", "paused")
	steer("resume").Want(200).Has("canary_status.state", "progressing")
	steer("promote").Want(200).Has("canary_status.percentage", "100")
	steer("pause").Want(409, "was promoted")
	steer("rollback?reason=complaints").Want(200).Has("canary_status.last_check.manual", "true")
	steer("promote").Want(409, "restart it")
	g.Admin("GET", "/splits/chat/events?search=canary_", "").
		Has("items.0.reason", "complaints").
		Has("items.#.kind", `["canary_rolled_back","canary_promoted","canary_resumed","canary_paused","canary_stage","canary_started"]`)

	g.Restart(edited(t, file, "bake: 1h", "bake: 2h"))
	if got := crowd(g, "/"); strings.Contains(got, "b") {
		t.Errorf("entities stayed on the candidate after a rollback: %s", got)
	}
	g.Reload(edited(t, file, "/first", "/second"))
	g.Await("/splits/chat", "canary_status.state", "progressing").Has("canary_status.percentage", "25")
	g.Reload(file)
	g.Await("/splits/chat", "canary_status.state", "rolled_back")
	steer("restart").Want(200).Has("canary_status.state", "progressing")

	g.Admin("POST", "/splits/chat/stop", "").Want(200, "the split is stopped: the stage begins when it runs")
	g.Reload(edited(t, file, "    canary: {stages: [25, 100], bake: 1h}\n", ""))
	steer("promote").Want(409, "has no canary")
}

func TestStickyBanditReleasesADeadVariantsEntities(t *testing.T) {
	t.Parallel()
	var dead atomic.Bool
	mortal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if dead.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(mortal.Close)
	g := apptest.Start(t, fmt.Sprintf(`
backends: {one: {url: %q}, two: {url: %q}}
splits:
  - {name: chat, sticky: true, strategy: bandit, variants: [{name: a, backend: one}, {name: b, backend: two}]}
`, apptest.Backend(t, "{}"), mortal.URL))
	g.Admin("GET", "/splits/chat", "").Want(200, "set sticky_ttl")
	if before := crowd(g, "/"); strings.Count(before, "b") < 10 {
		t.Fatalf("too few entities began on b: %s", before)
	}

	dead.Store(true)
	testenv.Eventually(t, "b's entities to move", func() bool {
		failed := 0
		for i := range 40 {
			if g.Send("/", "{}", "X-Entity-Id", fmt.Sprint("user-", i)).Status != 200 {
				failed++
			}
		}
		return failed <= 2
	})
	g.Admin("GET", "/splits/chat", "").Has("bandit_status.variants.b.failing", "true").Has("bandit_status.variants.b.probability", "0.01").
		Has("bandit_status.variants.b.value", "null")
}
