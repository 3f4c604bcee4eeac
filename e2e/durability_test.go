package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// shopState is what a gateway has been told, and must not forget.
type shopState struct {
	pins     map[string]string
	requests int
	rewarded string // a prediction
}

// fillShop assigns entities and waits until the store has them, and then gives
// feedback and changes the weights, waiting for nothing but the answers.
func fillShop(t *testing.T, g *harness.Gateway) shopState {
	load := harness.StartLoad(t, shopTraffic(30, g))
	load.WaitFor(60)
	history := load.Stop()
	history.WantNoFailure(t)
	s := shopState{pins: wantPinned(t, history), requests: len(history), rewarded: history[0].PredictionID()}
	g.Await(shopMetrics, "total.requests", strconv.Itoa(s.requests))
	time.Sleep(time.Second) // first assignments are promised after 250 ms
	awaitOK(t, func() harness.Response { return reward(g, s.rewarded) })
	sendAllToNew(t, g)
	return s
}

func (s shopState) wantIn(t *testing.T, g *harness.Gateway) {
	t.Helper()
	g.Await(shopPath, "variants.0.weight", "0")
	g.Await(shopMetrics, "total.requests", strconv.Itoa(s.requests))
	g.Await(shopMetrics, "total.rewards", "1")
	g.Await("/predictions/"+s.rewarded, "reward", "1")
	onOld := 0
	for entity, variant := range s.pins {
		// On a busy machine the first answer may come from the hash.
		testenv.Eventually(t, entity+" is on "+variant, func() bool { return visit(g, entity).Variant() == variant })
		if variant == "old" {
			onOld++
		}
	}
	if got := visit(g, "newcomer").Variant(); onOld == 0 || got != "new" {
		t.Errorf("%d entities are on old, and a newcomer got %q", onOld, got)
	}
}

func TestKilledGatewayKeepsWhatItAcknowledged(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(*testing.T) string{
		"embedded": func(*testing.T) string { return "" },
		"redis":    func(t *testing.T) string { return testenv.StartRedis(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := harness.Start(t, shopConfig(t, url(t)))
			state := fillShop(t, g)
			g.Kill()
			g.Start()
			state.wantIn(t, g)
		})
	}
}

func TestSecondGatewayOnOneFolderIsRefused(t *testing.T) {
	t.Parallel()
	config := shopConfig(t, "") + fmt.Sprintf("store: {path: %q}\n", t.TempDir())
	first, second := harness.Start(t, config), harness.New(t, config)
	out := harness.Run(t, second.Dir, second.Env, "serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")
	if out.Status == 0 || !strings.Contains(out.Stderr, "another gateway is using it") {
		t.Errorf("the second gateway gave %+v", out)
	}
	visit(first, "ann").Want(t, 200)
}

func TestRacingFirstRequestsAgreeWhileWeightsChange(t *testing.T) {
	t.Parallel()
	config := shopConfig(t, testenv.StartRedis(t).URL)
	// The slow replica hears of a change up to seconds after the other.
	quick, slow := harness.Start(t, config), harness.Start(t, config+"tick: 1m\n")
	var entities []string
	for round, weight := range []string{"0", "1", "0", "1"} {
		awaitOK(t, func() harness.Response {
			return quick.Admin("PATCH", shopPath+"/variants/new", `{"weight": `+weight+`}`)
		})
		var racers sync.WaitGroup
		for i := range 10 {
			entity := fmt.Sprint("user-", round, "-", i)
			entities = append(entities, entity)
			racers.Go(func() { visit(quick, entity) })
			racers.Go(func() { visit(slow, entity) })
		}
		racers.Wait()
	}
	for _, entity := range entities {
		testenv.Eventually(t, "the replicas agree on "+entity, func() bool {
			return visit(quick, entity).Want(t, 200).Variant() == visit(slow, entity).Variant()
		})
	}
}
