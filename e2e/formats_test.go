package e2e

import (
	"database/sql"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	_ "modernc.org/sqlite"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// A frozen store is a folder testdata/formatN/KIND: the store's files, the
// config.yaml that it ran with, and facts.json. TestWriteFrozenStores makes one.
type frozenStore string

var storeKinds = []string{"embedded", "redis"}

func frozenStoreOf(format int, kind string) frozenStore {
	return frozenStore(filepath.Join("testdata", fmt.Sprint("format", format), kind))
}

func (f frozenStore) read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(string(f), name))
	harness.Must(t, err)
	return string(data)
}

// thaw prepares a gateway on a copy.
func (f frozenStore) thaw(t *testing.T, webhookURL string) *harness.Gateway {
	t.Helper()
	g := harness.New(t, f.read(t, "config.yaml"), "WEBHOOK="+webhookURL)
	if filepath.Base(string(f)) == "embedded" {
		for _, name := range []string{"turnout.db", "claims.db"} {
			harness.WriteFile(t, filepath.Join(g.Dir, "data", name), f.read(t, name))
		}
		return g
	}
	redis := testenv.StartRedis(t)
	harness.WriteFile(t, filepath.Join(redis.Dir, "dump.rdb"), f.read(t, "dump.rdb"))
	redis.Restart()
	g.Env = append(g.Env, "REDIS="+redis.URL)
	return g
}

// difference describes the first part of want that got lacks. Fields that the API has gained since do not count.
func difference(want, got gjson.Result) (found string) {
	switch {
	case want.IsObject() && got.IsObject() || want.IsArray() && len(want.Array()) == len(got.Array()):
		want.ForEach(func(key, part gjson.Result) bool {
			if found = difference(part, got.Get(gjson.Escape(key.String()))); found != "" {
				found = "." + key.String() + found
			}
			return found == ""
		})
	case want.Type == gjson.Number && got.Type == gjson.Number && math.Abs(got.Num-want.Num) <= 1e-9*math.Abs(want.Num):
	case want.Type != got.Type || want.String() != got.String():
		found = fmt.Sprintf(" is %s, want %s", got.Raw, want.Raw)
	}
	return found
}

func awaitFact(t *testing.T, g *harness.Gateway, fact gjson.Result) {
	t.Helper()
	path, differs := fact.Get("path").Str, ""
	defer func() {
		if differs != "" {
			t.Logf("%s: %s%s", path, fact.Get("pick").Str, differs)
		}
	}()
	testenv.Eventually(t, path+" reads as it was written", func() bool {
		differs = difference(fact.Get("want"), g.Admin("GET", path, "").Get(fact.Get("pick").Str))
		return differs == ""
	})
}

func TestFrozenStoresOpenWhole(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		for _, kind := range storeKinds {
			t.Run(fmt.Sprint(format, "/", kind), func(t *testing.T) {
				t.Parallel()
				wantWhole(t, frozenStoreOf(format, kind))
			})
		}
	}
}

func wantWhole(t *testing.T, frozen frozenStore) {
	hooks := harness.StartBackend(t, harness.Answer(200, "{}"))
	g := frozen.thaw(t, hooks.URL)
	g.Start()
	facts := gjson.Parse(frozen.read(t, "facts.json"))
	for _, fact := range facts.Get("answers").Array() {
		awaitFact(t, g, fact)
	}
	testenv.Eventually(t, "the announcement that was waiting", func() bool {
		return strings.Contains(fmt.Sprint(hooks.Received()), "canary_rolled_back")
	})
	if cost := g.Admin("GET", facts.Get("spending").Str, "").Get("cost_usd").Num; cost < facts.Get("spent").Num {
		t.Errorf("a running proposal has spent $%g, want $%s or more", cost, facts.Get("spent"))
	}

	// Old ids take feedback, and new requests join the old claims and counts.
	awaitOK(t, func() harness.Response { return reward(g, facts.Get("unrewarded").Str) })
	g.Await("/predictions/"+facts.Get("unrewarded").Str, "reward", "1")
	requests := g.Admin("GET", shopMetrics, "").Get("total.requests").Int()
	g.Stop()
	model := harness.StartBackend(t, harness.Answer(200, "{}"))
	g.WriteConfig(regexp.MustCompile(`http://127.0.0.1:\d+`).ReplaceAllString(frozen.read(t, "config.yaml"), model.URL))
	g.Start()
	for entity, variant := range facts.Get("pins").Map() {
		testenv.Eventually(t, entity+" is on "+variant.Str, func() bool {
			requests++
			return g.Send("/shop", "{}", "X-Entity-Id", entity).Want(t, 200).Variant() == variant.Str
		})
	}
	g.Await(shopMetrics, "total.requests", strconv.FormatInt(requests, 10))
	if log := g.Log(); strings.Contains(log, "level=ERROR") {
		t.Error("the gateway logged an error")
	}
}

func wantRefusal(t *testing.T, g *harness.Gateway) {
	t.Helper()
	out := harness.Run(t, g.Dir, g.Env, "serve")
	want := fmt.Sprintf("newer format: it is %d and this gateway reads up to %d", store.Format+1, store.Format)
	if out.Status != 1 || !strings.Contains(out.Stderr, want) {
		t.Errorf("serve gave %+v, want %q", out, want)
	}
}

func TestANewerFolderIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	hooks := harness.StartBackend(t, harness.Answer(200, "{}"))
	for _, name := range []string{"turnout.db", "claims.db"} {
		g := frozenStoreOf(store.Format, "embedded").thaw(t, hooks.URL)
		folder := frozenStore(filepath.Join(g.Dir, "data"))
		db, err := sql.Open("sqlite", filepath.Join(string(folder), name))
		harness.Must(t, err)
		_, err = db.Exec(fmt.Sprint("PRAGMA user_version = ", store.Format+1))
		harness.Must(t, err)
		harness.Must(t, db.Close())
		before := folder.read(t, name)
		if wantRefusal(t, g); folder.read(t, name) != before {
			t.Errorf("%s was changed", name)
		}
	}
}

// A gateway whose Redis is away starts, and learns of the format only later.
func TestANewerRedisIsLeftAloneByAGatewayThatStartedWithoutIt(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t, "enable-debug-command yes")
	redis.Do("HSET", "{turnout}:meta", "format", store.Format+1, "epoch", "later")
	redis.Do("SAVE")
	before := redis.Do("DEBUG", "DIGEST")
	redis.Kill()
	g := harness.Start(t, shopConfig(t, redis.URL))
	redis.Restart()
	g.AwaitLog("newer format")
	load := harness.StartLoad(t, shopTraffic(0, g))
	load.WaitFor(100)
	history := load.Stop()
	history.WantNoFailure(t)
	reward(g, history[0].PredictionID()).Want(t, 503)
	awaitReadiness(t, g, "degraded")
	if redis.Do("DEBUG", "DIGEST") != before {
		t.Errorf("Redis was changed: it has the keys %q", redis.Do("KEYS", "*"))
	}
}
