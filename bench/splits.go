package main

import (
	"bytes"
	"fmt"
	"net/http"
	"time"
)

func init() {
	register("splits", "many splits", func(b *bench) error {
		g := b.newGrid("Starting, idling and managing", fmt.Sprintf("Each split has two LLM variants and has had a request. "+
			"Calls are the median of %d, each answer checked; a command counts from the start of its process. Redis's CPU and memory are included.", quickRuns))
		for _, size := range []struct {
			name, title string
			splits      int
			redis       bool
		}{{"1", "1 split", 1, false}, {"100", "100", 100, false}, {"1000", "1,000", 1000, false}, {"1000-redis", "1,000 on Redis", 1000, true}} {
			g.column(size.name, size.title, func() error {
				return b.measureSplits(g, gatewayVariation{otherSplits: size.splits - 1, redis: size.redis})
			})
		}
		return g.print(2)
	})
}

func (b *bench) measureSplits(g *grid, v gatewayVariation) error {
	backends, err := b.startBackend(backendOptions{})
	if err != nil {
		return err
	}
	p, err := gatewayPeer("", v).start(b, setup{cores: proxyCore, backends: backends})
	if err != nil {
		return err
	}
	g.set("Ready after start, ms", milliseconds(p.gateway.ready))
	for i := range v.otherSplits + 1 {
		path := fmt.Sprintf("/v1/models/%04d/", i)
		if i == v.otherSplits {
			path = chatPath
		}
		if err := b.call(http.MethodPost, "http://"+p.addr+path, []byte(`{"model": "gpt-4.1", "user": "ann"}`), nil); err != nil {
			return err
		}
	}
	if err := b.settle(p, 1, 0); err != nil {
		return err
	}
	time.Sleep(2 * time.Second) // for the last counts to be stored
	const idle = 4 * time.Second
	before, _ := usageOf(p.processes...)
	time.Sleep(idle)
	after, memory := usageOf(p.processes...)
	g.set("Idle, % of a core", 100*(after-before).Seconds()/idle.Seconds())
	g.set("Memory, MB", float64(memory)/1e6)
	return b.manageSplits(g, p.gateway, v.otherSplits+1)
}

func (b *bench) manageSplits(g *grid, gw *gateway, splits int) error {
	agent, err := b.startAgent(gw)
	if err != nil {
		return err
	}
	defer agent.Close()
	page, serial := min(splits, 50), 0
	g.time("API: list a page", quickRuns, b.get(gw, "/splits").answers("items.#", page))
	g.time("API: list by requests", quickRuns, b.get(gw, "/splits?sort=-total_requests").answers("items.0.variants.#.totals.requests|@sum", 1))
	g.time("API: search", quickRuns, b.get(gw, "/splits?search=chat").answers("items.0.name", measuredSplit))
	g.time("API: explain", quickRuns, b.get(gw, chatAPI+"/explain?entity=ann").answers("pinned", true))
	g.time("API: predict", quickRuns, b.api(gw, http.MethodPost, chatAPI+"/predict", `{"entity_id": "ann", "input": `+chatBody(1000)+`}`).answers("status", 200))
	g.time("API: set a weight", quickRuns, func() error {
		serial++
		return b.api(gw, http.MethodPatch, chatAPI+"/variants/b", fmt.Sprintf(`{"weight": 0.%02d}`, serial)).answers("name", measuredSplit)()
	})
	g.time("Scrape /metrics", slowRuns, func() error {
		text, err := b.fetch(http.MethodGet, gw.admin+"/metrics", nil)
		if last := fmt.Sprintf(`"other-%d"`, splits-2); err == nil && splits > 1 && !bytes.Contains(text, []byte(last)) {
			return fmt.Errorf("the metrics lack the split %s", last)
		}
		return err
	})
	g.time("MCP: splits_list", quickRuns, agent.tool("splits_list", `{}`).answers("items.#", page))
	g.time("CLI: splits list", quickRuns, b.cli(gw, "splits", "list").answers("items.#", page))
	g.time("CLI: splits weight", quickRuns, func() error {
		serial++
		return b.cli(gw, "splits", "weight", measuredSplit, "b", fmt.Sprint(serial, "%")).answers("name", measuredSplit)()
	})
	g.time("CLI: check", slowRuns, func() error {
		_, err := b.command("check", "-c", gw.configFile)()
		return err
	})
	g.time("API: create and deploy a split", quickRuns, func() error {
		serial++
		name := fmt.Sprint("new-", serial)
		spec := fmt.Sprintf(`{"name": %q, "match": {"path_prefix": "/%[1]s/"}, "variants": [{"name": "a", "backend": "a"}, {"name": "b", "backend": "b"}]}`, name)
		if _, err := b.api(gw, http.MethodPost, "/splits", spec)(); err != nil {
			return err
		}
		return b.api(gw, http.MethodPost, "/splits/"+name+"/deploy", "").answers("status", "running")()
	})
	return nil
}
