package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
)

func init() {
	register("proposals", "an active proposal and the evidence; rows: trial, evidence", func(b *bench) error {
		err := b.runRows([]row{{
			name: "trial", title: "An active proposal against its split without one", duration: 2 * time.Second,
			peers: []peer{proposalPeer("proposal", true), proposalPeer("without", false), plainGateway},
		}})
		if err != nil || !b.wants("evidence") {
			return err
		}
		return evidenceSearch(b)
	})
}

const proposalConfig = `
budgets: {daily_usd: 100000}
backends:
  a: {url: "http://%s", protocol: openai, prices: {"*": {input: 2, output: 8, max_output_tokens: 1000}}}
splits:
  - {name: %s, sticky: true, variants: [{name: a, backend: a}]}
`

func proposalPeer(name string, active bool) peer {
	return peer{name: name, start: func(b *bench, s setup) (*proxy, error) {
		g, err := b.startGateway(gatewayOptions{config: fmt.Sprintf(proposalConfig, s.backends[0], measuredSplit), cores: s.cores})
		if err == nil && active {
			err = activateProposal(b, g)
		}
		if err != nil {
			return nil, err
		}
		return &proxy{addr: g.addr, gateway: g, processes: []*process{g.process}}, nil
	}}
}

func activateProposal(b *bench, g *gateway) error {
	var p control.Proposal
	url := g.admin + "/api/v1/proposals"
	err := b.call(http.MethodPost, url, fmt.Appendf(nil, `{"split": %q, "param": "temperature", "variant_a": 0.9, "variant_b": 0.1,
		"hypothesis": "Cooler is more exact", "max_cost_usd": 100000, "grace_period": "0s"}`, measuredSplit), &p)
	for _, move := range []string{"start", "activate"} {
		if err == nil {
			err = b.call(http.MethodPost, url+"/"+p.ID+"/"+move, nil, nil)
		}
	}
	return err
}

const evidenceEntries = 100_000

// evidenceSearch writes the entries into a store directly: the API takes 1,000 proposals a day.
func evidenceSearch(b *bench) error {
	dir, err := b.folder(nil)
	if err == nil {
		err = fillEvidence(b, dir)
	}
	if err != nil {
		return err
	}
	g, err := b.startGateway(gatewayOptions{config: fmt.Sprintf(proposalConfig+"store: {path: %q}\n", "127.0.0.1:1", measuredSplit, dir)})
	if err != nil {
		return err
	}
	var lines [][]string
	for i, search := range []string{"temperature", "temperature", "word77+model", "nothing-like-it", ""} {
		var page control.Page[control.Evidence]
		began := time.Now()
		if err := b.call(http.MethodGet, g.admin+"/api/v1/evidence?search="+search, nil, &page); err != nil {
			return err
		}
		if i == 0 {
			search += " (right after the start, while the index is read)"
		}
		lines = append(lines, []string{search, fmt.Sprint(len(page.Items)), figure(time.Since(began).Seconds() * 1000)})
	}
	printTable("Searching 100,000 entries of evidence (`evidence`)", []string{"Search", "On the first page", "ms"}, lines)
	return nil
}

func fillEvidence(b *bench, dir string) error {
	db, err := sqlite.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	var batch store.Batch
	for i := range evidenceEntries {
		param, hypothesis := []string{"temperature", "model", "top_p", "system_prompt"}[i%4], ""
		for range 30 {
			hypothesis += fmt.Sprint("word", rand.IntN(5000), " ")
		}
		settings := fmt.Appendf(nil, `{"param": %q, "variant_a": 0.7, "variant_b": %g, "hypothesis": %q}`, param, rand.Float64(), hypothesis)
		entry, _ := json.Marshal(control.Evidence{
			Kind: "proposal", ID: fmt.Sprint(i), Name: param, Settings: settings, Result: settings, Verdict: "concluded: no difference",
		})
		batch.Writes = append(batch.Writes, store.Write{Table: "evidence", Key: fmt.Sprintf("%016x", i), Value: entry})
	}
	return db.Commit(b.ctx, batch)
}
