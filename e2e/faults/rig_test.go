package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/e2e/harness"
)

// The splits, each there for one way of overriding or testing stickiness.
const (
	shop = "shop" // its weights change
	even = "even" // is stopped
	trio = "trio" // has a variant disabled, and falls back
	chat = "chat" // streams, and is rolled back

	controlBackend = "a"
	invalidEdition = "invalid"
)

var splits = []string{shop, even, trio, chat}

const rigConfig = `
tick: %[1]v
store: {%[2]s}
log: {level: debug}
client_keys: [SECRET-client]
admin: {tokens: [{role: admin, token: SECRET-admin}]}
x-backend: &backend {api_key: SECRET-backend, headers: {X-Edition: "%[3]s"}, timeouts: {first_byte: %[4]v, idle: %[4]v}}
x-split: &split {sticky: true, description: "Edition %[3]s"}
backends:
  a: {<<: *backend, url: %[5]q}
  b: {<<: *backend, url: %[6]q}
  llm: {<<: *backend, url: %[6]q, protocol: openai}
splits:
  - {<<: *split, name: shop, match: {path_prefix: /shop}, variants: [{name: old, backend: a}, {name: new, backend: b}]}
  - {<<: *split, name: even, match: {path_prefix: /even}, variants: [{name: old, backend: a}, {name: new, backend: b}]}
  - <<: *split
    name: trio
    match: {path_prefix: /trio}
    fallback: true
    variants: [{name: old, backend: a}, {name: new, backend: b}, {name: third, backend: b, path: /third}]
  - <<: *split
    name: chat
    canary: {stages: [50, 100], bake: 30d}
    variants: [{name: old, backend: llm}, {name: new, backend: llm, model: next}]
`

// rig is a fleet with its store and backends, and the history of what befalls them.
type rig struct {
	t        *testing.T
	began    time.Time
	replicas []*replica
	redis    *sentinel // nil with the embedded store
	models   []*model
	store    string
	edition  int
	// hiccup is the longest that this machine has kept a goroutine waiting.
	hiccup atomic.Int64

	mu sync.Mutex
	history
	byName map[string]*request
}

type replica struct {
	*harness.Gateway
	index     int
	clockFile string
	// down keeps new calls away, as a load balancer would.
	down atomic.Bool
	// process is held to replace or limit the process.
	process sync.Mutex
}

// startRig starts three replicas on Redis, or one gateway on the embedded store.
func startRig(t *testing.T, onRedis bool) *rig {
	r := &rig{t: t, began: time.Now(), store: "path: data", byName: map[string]*request{}}
	r.history = history{size: 1, outputs: map[string]bool{}}
	if onRedis {
		r.redis = startSentinel(t)
		r.size, r.store = 3, "redis: "+strconv.Quote(r.redis.url())
	}
	for _, name := range []string{controlBackend, "b"} {
		r.models = append(r.models, startModel(t, func(q *http.Request, c conduct) {
			r.record(func() {
				sent := r.byName[q.Header.Get(requestHeader)]
				sent.deliveries = append(sent.deliveries, delivery{name, c, q.Header.Get("X-Edition")})
			})
		}))
	}
	for i := range r.size {
		p := &replica{index: i, clockFile: filepath.Join(t.TempDir(), "clock")}
		harness.WriteFile(t, p.clockFile, string(make([]byte, 8)))
		p.Gateway = harness.Start(t, r.config("0"), "CLOCK_SHIFT_FILE="+p.clockFile)
		p.Token = "SECRET-admin"
		r.replicas = append(r.replicas, p)
	}
	return r
}

func (r *rig) config(edition string) string {
	return fmt.Sprintf(rigConfig, tick, r.store, edition, backendTimeout, r.models[0].url, r.models[1].url)
}

func (r *rig) now() time.Duration { return time.Since(r.began) }

// record changes the history.
func (r *rig) record(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// pick returns a replica that is up, if there is one.
func (r *rig) pick(random *rand.Rand) (*replica, bool) {
	first := random.IntN(len(r.replicas))
	for i := range r.replicas {
		if p := r.replicas[(first+i)%len(r.replicas)]; !p.down.Load() {
			return p, true
		}
	}
	return nil, false
}

// get reads the admin API and keeps the answer, for the search for secrets.
func (r *rig) get(p *replica, path string) harness.Response {
	answer := p.Admin("GET", path, "")
	r.record(func() { r.outputs[answer.Body] = true })
	return answer
}

// rest sleeps, and notes how late it wakes.
func (r *rig) rest(d time.Duration) {
	due := r.now() + d
	time.Sleep(d)
	if late := int64(r.now() - due); late > r.hiccup.Load() {
		r.hiccup.Store(late)
	}
}

// fork returns a generator of its own for another goroutine.
func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
