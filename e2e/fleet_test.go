package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

const (
	shopPath    = "/splits/shop"
	shopMetrics = shopPath + "/metrics"
)

// shopConfig is one even, sticky split. With no Redis URL it uses the embedded store.
func shopConfig(t *testing.T, redisURL string) string {
	config := fmt.Sprintf(`
backends:
  model: {url: %q}
splits:
  - name: shop
    sticky: true
    strategy: weighted
    variants:
      - {name: old, backend: model, weight: 50}
      - {name: new, backend: model, path: /new, weight: 50}
`, harness.StartBackend(t, harness.Answer(200, `{}`)).URL)
	if redisURL != "" {
		config += fmt.Sprintf("store: {redis: %q}\n", redisURL)
	}
	return config
}

func shopTraffic(entities int, gateways ...*harness.Gateway) harness.Traffic {
	return harness.Traffic{Gateways: gateways, Path: "/", Body: "{}", Entities: entities}
}

func visit(g *harness.Gateway, entity string) harness.Response {
	return g.Send("/", "{}", "X-Entity-Id", entity)
}

func reward(g *harness.Gateway, predictionID string) harness.Response {
	return g.Send("/_gateway/feedback", fmt.Sprintf(`{"prediction_id": %q, "reward": 1}`, predictionID))
}

// sendAllToNew changes the weights so that an entity on old stays only by its
// claim, and waits until the other replicas follow.
func sendAllToNew(t *testing.T, g *harness.Gateway, others ...*harness.Gateway) {
	t.Helper()
	awaitOK(t, func() harness.Response { return g.Admin("PATCH", shopPath+"/variants/new", `{"weight": 1}`) })
	for _, other := range others {
		other.Await(shopPath, "variants.0.weight", "0")
	}
}

// awaitOK repeats a call, since a busy machine can make the store seem away.
func awaitOK(t *testing.T, call func() harness.Response) {
	t.Helper()
	testenv.Eventually(t, "a call answers 200", func() bool { return call().Status == http.StatusOK })
}

func awaitReadiness(t *testing.T, g *harness.Gateway, want string) {
	t.Helper()
	testenv.Eventually(t, "/readyz says "+want, func() bool {
		return strings.Contains(harness.Do("GET", g.AdminURL+"/readyz", "").Want(t, 200).Body, want)
	})
}

// wantPinned fails the test if an entity had two variants, and returns each one's.
func wantPinned(t *testing.T, history harness.History) map[string]string {
	t.Helper()
	pins := map[string]string{}
	for _, e := range history {
		if first, seen := pins[e.Entity]; !e.Failed() {
			if pins[e.Entity] = e.Variant(); seen && first != e.Variant() {
				t.Fatalf("%s moved from %s to %s", e.Entity, first, e.Variant())
			}
		}
	}
	return pins
}

// rewarder sends feedback as an application would: it tries again until it
// gets a 200, so that some is stored twice.
type rewarder struct {
	mu           sync.Mutex
	acknowledged map[*harness.Gateway]int
	all, refused []string
}

func (r *rewarder) send(g *harness.Gateway, predictionID string) {
	stored := reward(g, predictionID).Status == http.StatusOK
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.all = append(r.all, predictionID); stored {
		r.acknowledged[g]++
	} else {
		r.refused = append(r.refused, predictionID)
	}
}

func (r *rewarder) awaitAcknowledgement(t *testing.T, g *harness.Gateway) {
	t.Helper()
	testenv.Eventually(t, g.URL+" acknowledges feedback", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.acknowledged[g] > 0
	})
}

func (r *rewarder) retry(t *testing.T, g *harness.Gateway) {
	for _, id := range r.refused {
		awaitOK(t, func() harness.Response { return reward(g, id) })
	}
}

func TestFleetSurvivesAKilledLeaderAndAFrozenRedis(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	config := shopConfig(t, redis.URL)
	victim := harness.Start(t, config)
	victim.Await("/status", "leader", "true")
	survivor := harness.Start(t, config)

	// The victim takes feedback on the survivor's predictions until it dies.
	feedback := rewarder{acknowledged: map[*harness.Gateway]int{}}
	var turn atomic.Int64
	traffic := shopTraffic(20, survivor)
	traffic.After = func(e harness.Exchange) {
		feedback.send([]*harness.Gateway{victim, survivor}[turn.Add(1)%2], e.PredictionID())
	}
	loads := []*harness.Load{
		harness.StartLoad(t, traffic), harness.StartLoad(t, shopTraffic(20, survivor)), harness.StartLoad(t, shopTraffic(20, victim)),
	}
	for _, load := range loads {
		load.WaitFor(60)
	}
	feedback.awaitAcknowledgement(t, victim)
	feedback.awaitAcknowledgement(t, survivor)
	sendAllToNew(t, victim, survivor)
	victim.Kill()
	loads[2].Stop()
	loads[0].WaitFor(40)
	redis.Freeze()
	awaitReadiness(t, survivor, "degraded")
	loads[1].WaitFor(60)
	reward(survivor, loads[0].History()[0].PredictionID()).Want(t, 503)
	redis.Thaw()
	awaitReadiness(t, survivor, "ready")
	loads[0].WaitFor(40)

	history := append(loads[0].Stop(), loads[1].Stop()...)
	history.WantNoFailure(t)
	if pins := wantPinned(t, append(history, loads[2].History()...)); !slices.Contains(slices.Collect(maps.Values(pins)), "old") {
		t.Error("no entity is on old, so none could have moved")
	}
	survivor.Await("/status", "leader", "true")
	feedback.retry(t, survivor)

	// A count that is too high is right for a moment. Feedback is joined in
	// order, so once a last one shows, the count is final.
	last := visit(survivor, "user-0").Want(t, 200).PredictionID()
	awaitOK(t, func() harness.Response { return reward(survivor, last) })
	survivor.Await("/predictions/"+last, "reward", "1")
	rewarded := slices.Concat(feedback.all, []string{last})
	survivor.Await(shopMetrics, "total.rewards", strconv.Itoa(len(rewarded)))
	wantRewarded(t, survivor, rewarded)
	total := survivor.Admin("GET", shopMetrics, "").Want(t, 200).Get("total")
	if extra := int(total.Get("requests").Int()) - len(history) - 1; extra < 0 || extra > len(loads[2].History()) ||
		total.Get("reward_mean").Float() != 1 || int(total.Get("rewards").Int()) != len(rewarded) {
		t.Errorf("the survivor answered %d and the victim was sent %d, but the total is %s", len(history)+1, len(loads[2].History()), total)
	}
}

// wantRewarded fails the test unless exactly these predictions of the shop have a reward.
func wantRewarded(t *testing.T, g *harness.Gateway, ids []string) {
	t.Helper()
	var got []string
	for _, id := range g.Admin("GET", shopPath+"/predictions/export", "").Want(t, 200).Get("..#(reward==1)#.id").Array() {
		got = append(got, id.Str)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(ids))) {
		t.Errorf("%d predictions have a reward, and not the %d that were given one", len(got), len(ids))
	}
}

func offset(r *testenv.Redis) string {
	return regexp.MustCompile(`master_repl_offset:\d+`).FindString(r.Do("INFO", "replication"))
}

func TestReplicasBehaveAsOne(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) (url string, disturb func()){
		"cluster": func(t *testing.T) (string, func()) { return testenv.StartCluster(t).URL, func() {} },
		"sentinel": func(t *testing.T) (string, func()) {
			s := testenv.StartSentinel(t)
			return s.URL, func() {
				// Redis replicates after it answers, so a failover may lose the
				// last writes. Here the replica gets them all first.
				s.Master.Do("CLIENT", "PAUSE", 60_000, "WRITE")
				testenv.Eventually(t, "the replica catches up", func() bool { return offset(s.Replica) == offset(s.Master) })
				s.Master.Kill()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, disturb := start(t)
			config := shopConfig(t, url)
			a, b := harness.Start(t, config), harness.Start(t, config)
			load := harness.StartLoad(t, shopTraffic(20, a, b))
			load.WaitFor(100)
			disturb()
			sendAllToNew(t, a, b)
			load.WaitFor(100)
			history := load.Stop()
			history.WantNoFailure(t)
			wantPinned(t, history)

			id := visit(a, "ann").Want(t, 200).PredictionID()
			awaitOK(t, func() harness.Response { return reward(b, id) })
			for _, g := range []*harness.Gateway{a, b} {
				g.Await(shopMetrics, "total.requests", strconv.Itoa(len(history)+1))
				g.Await(shopMetrics, "total.rewards", "1")
				g.Await("/predictions/"+id, "reward", "1")
			}
		})
	}
}
