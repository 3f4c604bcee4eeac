package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/redis"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
)

func init() {
	register("store", "a large store", func(b *bench) error {
		g := b.newGrid("Millions of predictions and entities", "The store is filled through the gateway's own packages with a day of "+
			"chat completions and as many sticky entities. A gateway then starts on it, on one core that it shares with its Redis, "+
			"with the files in the page cache. Calls are timed once it has indexed and merged the stored claims in the background. Times are medians, and each answer is checked. Feedback is on random ones of the "+
			"newest million predictions, timed until the metrics count it.")
		g.column("1M", "1 million", func() error { return b.measureStore(g, 1e6, false) })
		g.column("10M", "10 million", func() error { return b.measureStore(g, 10e6, false) })
		g.column("1M-redis", "1 million on Redis", func() error { return b.measureStore(g, 1e6, true) })
		return g.print(1)
	})
}

const (
	storeSplit = "sticky: true, " + twoVariants
	chatAPI    = "/splits/" + measuredSplit
)

// storeRun is a gateway on a store that holds size predictions and size entities.
type storeRun struct {
	*bench
	*grid
	*proxy
	size int
	// The predictions lie evenly between first and last, and ids are those of the newest.
	first, last time.Time
	ids         []string
	experiment  string
	// rewarded marks the ids that have had feedback.
	rewarded []bool
}

func (b *bench) measureStore(g *grid, size int, onRedis bool) error {
	backends, err := b.startBackend(backendOptions{})
	if err != nil {
		return err
	}
	dir, err := b.folder(nil)
	if err != nil {
		return err
	}
	defer func() {
		b.stopAll()
		_ = os.RemoveAll(dir) // else it goes at the end
	}()
	r := &storeRun{bench: b, grid: g, proxy: &proxy{}, size: size, last: time.Now()}
	r.first = r.last.Add(-23 * time.Hour)
	setting, open := fmt.Sprintf("path: %q", dir), func() (store.Store, error) { return sqlite.Open(dir) }
	if onRedis {
		server, addr, err := b.startRedis(proxyCore)
		if err != nil {
			return err
		}
		r.processes = []*process{server}
		setting, open = fmt.Sprintf(`redis: "redis://%s"`, addr), func() (store.Store, error) { return redis.Open("redis://" + addr) }
	}
	options := gatewayOptions{config: gatewayVariation{strategy: storeSplit, otherSplits: 1}.config(setup{backends: backends}) + "store: {" + setting + "}\n"}
	if err := r.fill(options, open, dir); err != nil {
		return err
	}
	return r.use(options)
}

func (r *storeRun) use(options gatewayOptions) error {
	gw, err := r.startGateway(options)
	if err != nil {
		return err
	}
	r.gateway, r.addr, r.processes = gw, gw.addr, append(r.processes, gw.process)
	r.set("Ready after start, ms", milliseconds(gw.ready))
	r.set("Background work after start, CPU ms", milliseconds(gw.awaitIdle()))
	err = r.reads(gw)
	r.exports(gw)
	r.feedback(gw)
	r.traffic(gw)
	r.measure("The gateway's peak memory through all of this, MB", gw.peakMegabytes)
	return err
}

func (r *storeRun) reads(gw *gateway) error {
	const list, page = chatAPI + "/predictions", 50
	newest, analysis := r.ids[len(r.ids)-1], "/experiments/"+r.experiment+"/analysis"
	r.time("API: metrics", quickRuns, r.get(gw, chatAPI+"/metrics").answers("total.requests", r.size))
	r.time("API: traffic of 24 hours", quickRuns, r.get(gw, chatAPI+"/traffic?period=24h").answers("points.#.requests|@sum", r.size))
	r.time("API: an experiment's analysis", quickRuns, r.get(gw, analysis).answers("control.sample_size", r.size/2))
	r.time("API: the newest page", quickRuns, r.get(gw, list).answers("items.0.id", newest))
	r.time("API: the newest page of a quiet split", quickRuns, r.get(gw, "/splits/other-0/predictions").answers("items.#", page))
	r.time("API: a page from 12 hours ago", quickRuns, r.get(gw, list+"?to="+stamp(r.last.Add(-12*time.Hour))).answers("items.#", page))
	r.time("API: one prediction by id", quickRuns, r.get(gw, "/predictions/"+r.ids[0]).answers("id", r.ids[0]))
	r.time("API: one entity's predictions", 1, r.get(gw, list+"?entity=user-7").answers("items.#.entity", `["user-7"]`))
	r.time("API: a search that finds nothing", slowRuns, r.get(gw, list+"?search=nobody").answers("items.#", 0))
	r.time("API: sort by latency", slowRuns, r.get(gw, list+"?sort=-latency").answers("items.#(latency_ms>5000)#|#", page))
	r.time("API: sort by variant", 1, r.get(gw, list+"?sort=-variant").answers(`items.#(variant=="b")#|#`, page))
	r.time("CLI: splits metrics", quickRuns, r.cli(gw, "splits", "metrics", measuredSplit).answers("total.requests", r.size))
	r.time("CLI: predictions list", quickRuns, r.cli(gw, "predictions", "list", measuredSplit).answers("items.0.id", newest))
	agent, err := r.startAgent(gw)
	if err != nil {
		return err
	}
	defer agent.Close()
	r.time("MCP: split_metrics", quickRuns, agent.tool("split_metrics", `{"split": "`+measuredSplit+`"}`).answers("total.requests", r.size))
	r.time("MCP: experiment_analysis", quickRuns, agent.tool("experiment_analysis", `{"id": "`+r.experiment+`"}`).answers("control.sample_size", r.size/2))
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// lineCount counts the lines written to it.
type lineCount int

func (n *lineCount) Write(p []byte) (int, error) {
	*n += lineCount(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

func (n lineCount) is(want int) error {
	if int(n) != want {
		return fmt.Errorf("the export has %d lines, not %d", n, want)
	}
	return nil
}

func (r *storeRun) exports(gw *gateway) {
	rows := r.size / 10
	from := stamp(r.timeOf(r.size - rows))
	r.time("API: export a tenth as JSON Lines", 1, func() error {
		var lines lineCount
		err := r.send(http.MethodGet, gw.admin+"/api/v1"+chatAPI+"/predictions/export?from="+from, nil, &lines)
		return cmp.Or(err, lines.is(rows))
	})
	file := filepath.Join(r.dir, "export.csv")
	defer os.Remove(file)
	r.measure("CLI: export a tenth to a CSV file, ms", func() (float64, error) {
		took, err := timeMedian(1, func() error {
			_, err := r.command("predictions", "export", measuredSplit, "--admin", gw.admin, "--from", from, "--format", "csv", "-o", file)()
			return err
		})
		text, readErr := os.ReadFile(file)
		return took, cmp.Or(err, readErr, lineCount(bytes.Count(text, []byte{'\n'})).is(rows+1))
	})
}

// traffic comes from the stored entities, which a fresh gateway has not cached, and then from new ones.
func (r *storeRun) traffic(gw *gateway) {
	r.answered = int64(r.size)
	rate := func(l load, d time.Duration) (float64, error) {
		result, err := r.drive(row{load: l}, r.proxy, cmp.Or(r.duration, d))
		return result.perSecond(), err
	}
	r.measure("Traffic from random stored entities, requests/s", func() (float64, error) {
		perSecond, err := rate(load{population: r.size}, 3*time.Second)
		return perSecond, cmp.Or(err, r.checkAssignments(gw))
	})
	// With 10 million, this lasts long enough for claims to be merged into the stored ones.
	r.measure("Traffic from new entities, requests/s", func() (float64, error) {
		return rate(load{newEntities: true}, time.Duration(max(3, 2*r.size/1e6))*time.Second)
	})
}

// checkAssignments fails unless the newest requests went to the variants that were stored for their entities.
func (r *storeRun) checkAssignments(gw *gateway) error {
	page, err := r.get(gw, chatAPI+"/predictions?limit=1000")()
	for _, p := range gjson.GetBytes(page, "items").Array() {
		entity := p.Get("entity").Str
		if p.Get("variant").Str != storeOdds.Variants[entity[len(entity)-1]%2] {
			return errors.New("a stored entity lost its variant: " + p.Raw)
		}
	}
	return err
}
