package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

func init() {
	register("compare", "comparisons", func(b *bench) error {
		g := b.newGrid("Comparing two variants", "Both variants and the judge take 100 ms, at parallelism 64. Every pair must be scored.")
		for _, scenarios := range []int{100, 1000} {
			g.column(fmt.Sprint(scenarios), figure(float64(scenarios))+" scenarios", func() error { return b.timeComparison(g, scenarios) })
		}
		return g.print(1)
	})
}

const compareConfig = `
judge: {backend: llm, model: m}
backends:
  llm: {url: %q, protocol: openai, prices: {m: {input: 0.4, output: 1.6, max_output_tokens: 100}}}
splits:
  - {name: chat, variants: [{name: a, backend: llm, model: m}, {name: b, backend: llm, model: m, system_prompt: Be brief.}]}
`

func (b *bench) timeComparison(g *grid, count int) error {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(100 * time.Millisecond)
		fmt.Fprint(w, `{"choices":[{"message":{"content":"{\"reasoning\":\"Fine.\",\"score\":0.8}"}}],"usage":{"prompt_tokens":50,"completion_tokens":20}}`)
	}))
	defer backend.Close()
	gw, err := b.startGateway(gatewayOptions{config: fmt.Sprintf(compareConfig, backend.URL)})
	if err != nil {
		return err
	}
	scenarios := make([]string, count)
	for i := range scenarios {
		scenarios[i] = fmt.Sprintf("Where is order %d?", i)
	}
	dir, err := b.folder(map[string]string{"scenarios.txt": strings.Join(scenarios, "\n")})
	if err != nil {
		return err
	}
	g.time("CLI: compare", 1, b.command("compare", "-c", gw.configFile, "--scenarios", filepath.Join(dir, "scenarios.txt"),
		"--parallelism", "64", "--json").answers("pairs", count))
	g.time("API: a job, until it has ended", 1, question(func() ([]byte, error) {
		list, _ := json.Marshal(scenarios) // strings always encode
		job, err := b.api(gw, http.MethodPost, "/comparisons", fmt.Sprintf(`{"split": "chat", "parallelism": 64, "scenarios": %s}`, list))()
		for err == nil && gjson.GetBytes(job, "status").Str == "running" {
			time.Sleep(50 * time.Millisecond)
			job, err = b.get(gw, "/comparisons/"+gjson.GetBytes(job, "id").Str)()
		}
		return job, err
	}).answers("pairs", count))
	g.measure("Peak memory of the gateway, MB", gw.peakMegabytes)
	return nil
}
