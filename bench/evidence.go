package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
)

func init() {
	register("evidence", "evidence", func(b *bench) error {
		g := b.newGrid("Searching the evidence", "Ended proposals with a hypothesis of 30 words, on the embedded store. "+
			"The first search waits for the index, which is built at start.")
		for _, entries := range []int{1e3, 1e4, 1e5} {
			g.column(fmt.Sprint(entries), figure(float64(entries))+" entries", func() error { return b.searchEvidence(g, entries) })
		}
		return g.print(2)
	})
}

func (b *bench) searchEvidence(g *grid, entries int) error {
	dir, err := b.folder(nil)
	if err == nil {
		err = b.fillEvidence(dir, entries)
	}
	if err != nil {
		return err
	}
	nowhere := setup{backends: [2]string{freeAddr(), freeAddr()}}
	gw, err := b.startGateway(gatewayOptions{config: gatewayVariation{}.config(nowhere) + fmt.Sprintf("store: {path: %q}\n", dir)})
	if err != nil {
		return err
	}
	const page = 50
	common := b.get(gw, "/evidence?search=temperature").answers("items.#", page)
	g.time("API: the first search after start", 1, common)
	g.time("API: a word in a quarter of them", quickRuns, common)
	g.time("API: two words in one of them", quickRuns, b.get(gw, "/evidence?search=model+trial-501.").answers("items.#.id", `["501"]`))
	g.time("API: a word in none", quickRuns, b.get(gw, "/evidence?search=nothing-like-it").answers("items.#", 0))
	g.time("API: all, by name", quickRuns, b.get(gw, "/evidence?sort=name").answers("items.0.name", "model"))
	g.time("CLI: evidence search", quickRuns, b.cli(gw, "evidence", "search", "temperature").answers("items.#", page))
	agent, err := b.startAgent(gw)
	if err != nil {
		return err
	}
	defer agent.Close()
	g.time("MCP: ab_evidence", quickRuns, agent.tool("ab_evidence", `{"search": "temperature"}`).answers("items.#", page))
	g.measure("Peak memory, MB", gw.peakMegabytes)
	return nil
}

// fillEvidence writes to the store directly, because the API limits the proposals of a day.
func (b *bench) fillEvidence(dir string, entries int) error {
	db, err := sqlite.Open(dir)
	if err != nil {
		return err
	}
	defer db.Close()
	var batch store.Batch
	random := rand.New(rand.NewPCG(1, 2))
	for i := range entries {
		param, words := []string{"temperature", "model", "top_p", "system_prompt"}[i%4], []string{fmt.Sprint("trial-", i, ".")}
		for range 29 {
			words = append(words, fmt.Sprint("word", random.IntN(5000)))
		}
		settings := fmt.Appendf(nil, `{"param": %q, "variant_a": 0.7, "variant_b": %g, "hypothesis": %q}`, param, random.Float64(), strings.Join(words, " "))
		entry, err := json.Marshal(control.Evidence{
			Kind: "proposal", ID: fmt.Sprint(i), Name: param, Settings: settings, Result: settings, Verdict: "concluded: no difference",
		})
		if err != nil {
			return err
		}
		batch.Writes = append(batch.Writes, store.Write{Table: "evidence", Key: fmt.Sprintf("%016x", i), Value: entry})
	}
	return db.Commit(b.ctx, batch)
}
