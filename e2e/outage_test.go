package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// startDurableRedis starts a server that a kill costs nothing.
func startDurableRedis(t *testing.T) *testenv.Redis {
	return testenv.StartRedis(t, "appendonly yes", "appendfsync always", "no-appendfsync-on-rewrite yes")
}

func TestRedisOutageFailsNoRequestAndCountsEachOnce(t *testing.T) {
	t.Parallel()
	limit := func(bytes int) func(*testenv.Redis) {
		return func(r *testenv.Redis) { r.Do("CONFIG", "SET", "maxmemory", bytes) }
	}
	for name, fault := range map[string]struct {
		begin, end func(*testenv.Redis)
		logged     string
	}{
		"dead":   {(*testenv.Redis).Kill, (*testenv.Redis).Restart, "the store is away"},
		"frozen": {(*testenv.Redis).Freeze, (*testenv.Redis).Thaw, "the store is away"},
		"full":   {limit(1), limit(0), "Redis is full"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := startDurableRedis(t)
			g := harness.Start(t, shopConfig(t, redis.URL))
			id := visit(g, "ann").Want(t, 200).PredictionID()
			load := harness.StartLoad(t, shopTraffic(0, g))
			load.WaitFor(50)

			fault.begin(redis)
			load.WaitFor(100)
			during := visit(g, "bob").Want(t, 200)
			reward(g, id).Want(t, 503)
			g.Admin("PATCH", shopPath, `{"description": "changed"}`).Want(t, 503)
			g.AwaitLog(fault.logged)
			harness.Do("GET", g.AdminURL+"/readyz", "").Want(t, 200)

			fault.end(redis)
			awaitReadiness(t, g, "ready")
			load.WaitFor(50)
			history := load.Stop()
			history.WantNoFailure(t)
			g.Await(shopMetrics, "total.requests", strconv.Itoa(len(history)+2))
			g.Await("/predictions/"+during.PredictionID(), "reason", "hash: store unavailable")
			g.Await(shopPath+"/explain?entity=bob", "reason", "sticky")
			// A busy machine may add an outage of its own, but no line is ever repeated.
			if log := g.Log(); strings.Count(log, "the store is away") > strings.Count(log, "the store is back")+1 || strings.Contains(log, "pool.go") {
				t.Errorf("the log has more than one line for each change:\n%s", log)
			}
		})
	}
}

func TestEmptiedRedisIsRestoredByTheRunningReplica(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	config := shopConfig(t, redis.URL)
	running := harness.Start(t, config)
	running.AwaitLog("Redis has no persistence")
	before := harness.StartLoad(t, shopTraffic(20, running))
	before.WaitFor(60)
	history := before.Stop()
	sendAllToNew(t, running)
	running.Await(shopMetrics, "total.requests", strconv.Itoa(len(history)))

	redis.Kill()
	during := harness.StartLoad(t, shopTraffic(20, running))
	late := harness.Start(t, config) // serves from its file
	awaitReadiness(t, late, "degraded")
	visit(late, "ann").Want(t, 200)
	during.WaitFor(60)
	redis.Restart()

	late.Await(shopPath, "variants.0.weight", "0") // the restored state outranks its file
	during.WaitFor(60)
	history = append(history, during.Stop()...)
	history.WantNoFailure(t)
	for entity, variant := range wantPinned(t, history) {
		late.Await(shopPath+"/explain?entity="+entity, "variant", variant)
	}
	late.Await(shopMetrics, "total.requests", strconv.Itoa(len(history)+1))
}
