package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

var soakLength = flag.Duration("soak", 0, "run the soak for this long")

const (
	soakClients = 4
	soakPause   = 40 * time.Millisecond // of each client
	soakSamples = 120
)

// Reloads go round a few variants. Ever new ones would each keep their own figures, by design.
const soakConfig = `
tick: 1s
store: {%[1]s}
backends:
  plain: {url: %[2]q, timeouts: {first_byte: 2s, idle: 2s}}
  llm: {url: %[2]q, protocol: openai, prices: {"*": {input: 1, output: 2}}, timeouts: {first_byte: 2s, idle: 2s}}
splits:
  - name: chat
    match: {path_prefix: /v1}
    canary: {bake: 1h}
    variants: [{name: old, backend: llm}, {name: new, backend: llm, system_prompt: Round %[3]d.}]
  - name: bandit
    match: {path_prefix: /bandit}
    sticky: true
    bandit: {algorithm: thompson_sampling}
    variants: [{name: old, backend: plain}, {name: new, backend: plain, path: /new}]
  - name: shop
    sticky: true
    prediction: body:predictions.0
    variants:
      - {name: old, backend: plain}
      - {name: round-%[3]d, backend: plain, path: /new}
      - {name: copy, backend: plain, path: /copy, shadow: 0.1}
`

// gauges must stay flat. Each may exceed its earlier level by a tenth, plus its slack.
var gauges = []struct {
	name  string
	slack float64
}{
	{"process_resident_memory_bytes", 8 << 20},
	{"go_memstats_heap_alloc_bytes", 2 << 20},
	{"go_goroutines", 5},
	{"process_open_fds", 5},
}

func TestSoak(t *testing.T) {
	if *soakLength == 0 {
		t.Skip("needs -soak, as in -soak 20m")
	}
	for name, store := range map[string]func(*testing.T) string{
		"embedded": func(*testing.T) string { return "path: data" },
		"redis":    func(t *testing.T) string { return "redis: " + strconv.Quote(testenv.StartRedis(t).URL) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			soak(t, store(t))
		})
	}
}

func soak(t *testing.T, store string) {
	backend := startModel(t, func(*http.Request, conduct) {})
	g := harness.Start(t, fmt.Sprintf(soakConfig, store, backend.url, 0))
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	var sent atomic.Int64
	for range soakClients {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(soakPause) {
				soakRequest(t, g, sent.Add(1))
			}
		})
	}
	var scrapes []string
	for round := 1; round <= soakSamples; round++ {
		time.Sleep(*soakLength / soakSamples)
		scrapes = append(scrapes, harness.Do("GET", g.AdminURL+"/metrics", "").Want(t, 200).Body)
		g.WriteConfig(fmt.Sprintf(soakConfig, store, backend.url, round%3))
		for _, path := range []string{"/splits", "/splits/shop/metrics", "/splits/shop/predictions", "/splits/chat/events"} {
			g.Admin("GET", path, "").Want(t, 200)
		}
	}
	t.Logf("%d requests, %d reloads, %.1f%% of a core", sent.Load(), strings.Count(g.Log(), "reloaded the file"),
		100*metric(t, scrapes[soakSamples-1], "process_cpu_seconds_total")/soakLength.Seconds())
	for _, gauge := range gauges {
		var levels []float64
		for quarter := range slices.Chunk(scrapes, soakSamples/4) {
			levels = append(levels, lowLevel(t, quarter, gauge.name))
		}
		t.Logf("%s by quarter: %.0f", gauge.name, levels)
		// The first quarter fills caches and pools.
		if levels[3] > 1.1*levels[1]+gauge.slack {
			t.Errorf("%s keeps growing", gauge.name)
		}
	}
}

// soakRequest sends the nth request of the mix, and feedback on every third.
func soakRequest(t *testing.T, g *harness.Gateway, n int64) {
	request, path, body := fmt.Sprint(n), []string{streamPath, "/bandit", "/shop", "/shop"}[rand.N(4)], `{"messages": [], "stream": true}`
	entity, c := fmt.Sprint("user-", rand.N(1000)), sound
	switch draw := rand.N(1000); {
	case draw < 300:
		entity = "new-" + request
	case draw < 320:
		body = `{"messages": [], "padding": "` + strings.Repeat("x", 100<<10) + `"}`
	case draw < 330:
		c = []conduct{trickles, resets, cuts, overlong, overruns, unended}[rand.N(6)]
	case draw < 332:
		c = []conduct{stalls, halts}[rand.N(2)]
	}
	connection := "keep-alive"
	if n%20 == 0 {
		connection = "close"
	}
	r := g.Send(path, body, requestHeader, request, "X-Entity-Id", entity, conductHeader, string(c), "Connection", connection)
	if r.Failed() != c.spoils() {
		t.Errorf("a request to %s, whose backend was to %s, got %v", path, c, r)
	}
	if n%3 == 0 && !r.Failed() {
		g.Send("/_gateway/feedback", fmt.Sprintf(`{"prediction_id": %q, "reward": %d, "label": 1}`, r.PredictionID(), n%2))
	}
}

// lowLevel is a gauge's lower quartile, which garbage and bursts do not raise as a leak does.
func lowLevel(t *testing.T, scrapes []string, name string) float64 {
	var values []float64
	for _, scrape := range scrapes {
		values = append(values, metric(t, scrape, name))
	}
	slices.Sort(values)
	return values[len(values)/4]
}

func metric(t *testing.T, scrape, name string) float64 {
	t.Helper()
	found := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (\S+)$`).FindStringSubmatch(scrape)
	if found == nil {
		t.Fatalf("/metrics lacks %s", name)
	}
	value, err := strconv.ParseFloat(found[1], 64)
	harness.Must(t, err)
	return value
}
