package control_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// onRedis starts a Redis, and returns it with a file that uses it, up to "splits:".
func onRedis(t *testing.T) (*testenv.Redis, string) {
	t.Helper()
	redis := testenv.StartRedis(t)
	return redis, fmt.Sprintf("store: {redis: %q}\n", redis.URL) + twoBackends(t)
}

func TestReplicasShareChanges(t *testing.T) {
	t.Parallel()
	_, file := onRedis(t)
	file += edited(t, threeWay, "sticky: true", "sticky: false")
	first, second := apptest.Start(t, file), apptest.Start(t, file)
	first.Admin("PATCH", "/splits/chat/variants/b", `{"weight": 1}`).Want(200)
	testenv.Eventually(t, "the other replica's traffic follows", func() bool { return second.Send("/chat", `{"user": 1}`).Variant() == "b" })

	first.Reload(edited(t, file, "description: first", "description: second"))
	second.Await("/splits/chat", "description", "second").Has("variants.1.share", "1")
	second.Admin("GET", "/splits/chat/events", "").Has(`items.#(kind=="created")#|#`, "1")
	if warnings := first.Admin("GET", "/status", "").Has("store.kind", "redis").Get("store.warnings").Array(); len(warnings) == 0 ||
		!strings.Contains(first.Logs(), "WARN") {
		t.Error("a Redis that saves nothing got no warning")
	}
}

func TestRacingChangesHappenOnce(t *testing.T) {
	t.Parallel()
	_, file := onRedis(t)
	replicas := []*apptest.Gateway{apptest.Start(t, file+threeWay), apptest.Start(t, file+threeWay)}
	var mu sync.Mutex
	outcomes := map[string]int{}
	var calls sync.WaitGroup
	for i := range 12 {
		calls.Go(func() {
			g := replicas[i%2]
			got := fmt.Sprint(
				"stop ", g.Admin("POST", "/splits/chat/stop", "").Status,
				",same ", g.Admin("POST", "/splits", apiSplit("same", "/same")).Status,
				",own ", g.Admin("POST", "/splits", apiSplit(fmt.Sprint("own", i), "/own")).Status)
			mu.Lock()
			defer mu.Unlock()
			for outcome := range strings.SplitSeq(got, ",") {
				outcomes[outcome]++
			}
		})
	}
	calls.Wait()
	if got := fmt.Sprint(outcomes); got != "map[own 201:12 same 201:1 same 409:11 stop 200:1 stop 409:11]" {
		t.Errorf("the racing calls ended as %s", got)
	}
	for _, g := range replicas {
		g.Await("/splits", "items.#", "14")
	}
}

func TestReplicaCatchesUpWithManyChanges(t *testing.T) {
	t.Parallel()
	_, file := onRedis(t)
	first, second := apptest.Start(t, file), apptest.Start(t, file)
	for i := range 140 { // more than the journal remembers
		file += fmt.Sprintf("\n  - {name: s%d, match: {path_prefix: /%03d}, variants: [{name: a, backend: one}]}", i, i)
	}
	first.Reload(file)
	second.Await("/splits/s139", "status", "running")
	second.Send("/000", "{}").Want(200)
}

func TestOneReplicaLeads(t *testing.T) {
	t.Parallel()
	_, file := onRedis(t)
	first, second := apptest.Start(t, file), apptest.Start(t, file)
	first.Admin("GET", "/status", "").Has("leader", "true")
	second.Admin("GET", "/status", "").Has("leader", "false")
	first.Stop()
	second.Await("/status", "leader", "true")
}

func TestFullRedisIsReported(t *testing.T) {
	t.Parallel()
	redis, file := onRedis(t)
	g := apptest.Start(t, file+threeWay)
	redis.Do("CONFIG", "SET", "maxmemory", "1")
	g.Admin("POST", "/splits/chat/stop", "").Want(503)
	g.Await("/status", `store.warnings.#(%"*full*")#|#`, "1")
	g.Send("/chat", `{"user": 1}`).Want(200)
}

const halfCanary = `
  - name: rollout
    match: {path_prefix: /rollout}
    canary: {stages: [50, 100], bake: 1h}
    variants: [{name: a, backend: one}, {name: b, backend: two}]
`

func TestOutage(t *testing.T) {
	t.Parallel()
	redis, file := onRedis(t)
	file += threeWay + halfCanary
	g := apptest.Start(t, file)
	g.Admin("PATCH", "/splits/chat/variants/c", `{"enabled": false}`).Want(200)
	if got := crowd(g, "/rollout"); !strings.Contains(got, "b") {
		t.Fatalf("the canary gave %s", got)
	}
	redis.Do("SAVE")
	redis.Kill()
	g.Await("/splits/rollout", "variants.1.share", "0").Has("totals", "null")
	g.Do("GET", g.AdminURL()+"/readyz", "").Want(200, "degraded")
	g.Admin("GET", "/status", "").Want(200).Has("store.state", "degraded").Has("leader", "false")
	g.Admin("POST", "/splits/chat/stop", "").Want(503)
	g.Admin("GET", "/splits/chat/metrics", "").Want(503)
	if chat, rollout := crowd(g, "/chat"), crowd(g, "/rollout"); strings.Contains(chat, "c") || strings.Contains(rollout, "b") {
		t.Errorf("during the outage chat gave %s and the canary %s", chat, rollout)
	}

	file += "  - {name: late, variants: [{name: a, backend: two}]}"
	g.Reload(file)
	g.Send("/late", "{}").Want(200, "two")
	g.Admin("GET", "/splits/chat", "").Has("variants.2.enabled", "false")

	redis.Restart()
	g.Await("/splits/rollout", "variants.1.share", "0.5")
	g.Await("/splits/late/metrics", "total.requests", "1")
	g.Admin("GET", "/splits/late/events", "").Has("items.0.kind", "created")
	if away, back := strings.Count(g.Logs(), "the store is away"), strings.Count(g.Logs(), "the store is back"); away != 1 || back != 1 {
		t.Errorf("the log has %d lines for the outage and %d for its end", away, back)
	}
}

func TestStartDuringAnOutage(t *testing.T) {
	t.Parallel()
	redis, file := onRedis(t)
	file += threeWay + halfCanary
	g := apptest.Start(t, file)
	g.Admin("POST", "/splits/chat/stop", "").Want(200)
	g.Stop()
	redis.Do("SAVE")
	redis.Kill()

	g.Restart(file)
	if chat, rollout := crowd(g, "/chat"), crowd(g, "/rollout"); !strings.Contains(chat, "b") || strings.Contains(rollout, "b") {
		t.Errorf("from the file alone, chat gave %s and the canary %s", chat, rollout)
	}
	redis.Restart()
	g.Await("/splits/chat", "status", "stopped")
	g.Await("/splits/chat/metrics", "total.requests", "40")
}

func TestEmptiedRedisIsRestored(t *testing.T) {
	t.Parallel()
	redis, file := onRedis(t)
	file += threeWay + halfCanary
	// With this tick the holder looks once a second, so the newcomer seeds the store first.
	holder := apptest.Start(t, file+"tick: 1h")
	holder.Admin("POST", "/splits", apiSplit("made", "/made")).Want(201)
	holder.Admin("POST", "/splits/chat/stop", "").Want(200)
	holder.Admin("DELETE", "/splits/rollout", "").Want(204)
	redis.Flush()

	newcomer := apptest.Start(t, file)
	newcomer.Await("/splits?sort=name", "items.#.name", `["chat","made"]`).Has("items.0.status", "stopped")
	holder.Stop()
	newcomer.Restart(file)
	newcomer.Admin("GET", "/splits?sort=name", "").Has("items.#.status", `["stopped","registered"]`)
}

func TestOlderSnapshotIsBroughtUpToDate(t *testing.T) {
	t.Parallel()
	redis, file := onRedis(t)
	g := apptest.Start(t, file+threeWay)
	redis.Do("SAVE")
	g.Admin("POST", "/splits/chat/stop", "").Want(200)
	redis.Restart()
	testenv.Eventually(t, "the state is restored", func() bool { return strings.Contains(g.Logs(), "restored") })
	apptest.Start(t, file+threeWay).Admin("GET", "/splits/chat", "").Has("status", "stopped")
}

func TestRepeatedChangeOutranksOneThatTheStoreLost(t *testing.T) {
	t.Parallel()
	redis, file := onRedis(t)
	const variant = "/splits/chat/variants/c"
	g := apptest.Start(t, file+threeWay)
	g.Admin("PATCH", variant, `{"enabled": false}`).Want(200)
	stored := func() string { return redis.Do("HVALS", "{turnout}:values:splits") }
	before := stored()
	g.Admin("PATCH", variant, `{"enabled": false}`).Want(200)
	if stored() == before {
		t.Error("the split kept its rank, so a lost change that enabled the variant would be restored over it")
	}
}
