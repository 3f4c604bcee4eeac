package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func init() {
	register("llm", "rewriting model and prompt; rows: rewrite, prompt-100KB, prompt-1MB, prompt-10MB, long-streams, compare", llmSuite)
}

var llmRewriting = gatewayPeer("rewriting", gatewayVariation{strategy: "sticky: true, strategy: weighted, variants: [" +
	"{name: a, backend: a, weight: 90, model: gpt-4.1-mini, system_prompt: Answer in two sentences.}, " +
	"{name: b, backend: b, weight: 10, model: gpt-4.1-mini, system_prompt: Answer in one word.}]"})

func llmSuite(b *bench) error {
	peers := []peer{plainGateway, llmRewriting}
	prompt := func(name string, size int) row {
		return row{name: "prompt-" + name, title: "A prompt of " + name + ", 4 connections", peers: peers, load: load{body: chatBody(size), connections: 4}}
	}
	if err := b.runRows([]row{
		{name: "rewrite", title: "Model and system prompt rewritten, 1 KB", peers: peers, duration: 2 * time.Second},
		prompt("100KB", 100e3), prompt("1MB", 1e6), prompt("10MB", 10e6),
	}); err != nil {
		return err
	}
	if b.wants("long-streams") {
		if err := llmLongStreams(b); err != nil {
			return err
		}
	}
	if b.wants("compare") {
		return llmCompare(b)
	}
	return nil
}

// llmLongStreams sends each length through a fresh gateway, which asks for the usage and hides it.
func llmLongStreams(b *bench) error {
	var lines [][]string
	for _, events := range []int{1e3, 1e4, 1e5} {
		backends, err := b.startBackend(backendOptions{events: events})
		if err != nil {
			return err
		}
		p, err := llmRewriting.start(b, setup{cores: proxyCore, backends: backends})
		if err != nil {
			return err
		}
		const streams = 5
		var peak int64
		for range streams {
			if err := b.call(http.MethodPost, "http://"+p.addr+chatPath, []byte(`{"stream":true,"user":"ann",`+chatBody(1000)[1:]), nil); err != nil {
				return err
			}
			_, memory := usageOf(p.processes...)
			peak = max(peak, memory)
		}
		if err := b.settle(p, streams, 0); err != nil {
			return err
		}
		lines = append(lines, []string{figure(float64(events)), figure(float64(peak) / 1e6)})
		b.stopAll()
	}
	printTable("Memory after streams of growing length (`long-streams`)", []string{"Events per stream", "Memory MB"}, lines)
	return nil
}

const llmCompareConfig = `
judge: {backend: llm, model: m}
backends:
  llm: {url: %q, protocol: openai, prices: {m: {input: 0.4, output: 1.6}}}
splits:
  - {name: chat, variants: [{name: a, backend: llm, model: m}, {name: b, backend: llm, model: m, system_prompt: Be brief.}]}
`

func llmCompare(b *bench) error {
	const scenarios = 1000
	backend := &http.Server{Addr: freeAddr(), Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(100 * time.Millisecond)
		fmt.Fprint(w, `{"choices":[{"message":{"content":"{\"reasoning\":\"Fine.\",\"score\":0.8}"}}],"usage":{"prompt_tokens":50,"completion_tokens":20}}`)
	})}
	go func() { _ = backend.ListenAndServe() }() // a failure shows as scenarios without a score
	defer backend.Close()
	binary, err := b.gatewayBinary()
	if err != nil {
		return err
	}
	dir, err := b.folder(map[string]string{
		"config.yaml":   fmt.Sprintf(llmCompareConfig, "http://"+backend.Addr),
		"scenarios.txt": strings.Repeat("Where is my order?\n", scenarios),
	})
	if err != nil {
		return err
	}
	start := time.Now()
	out, err := exec.CommandContext(b.ctx, binary, "compare", "-c", filepath.Join(dir, "config.yaml"),
		"--scenarios", filepath.Join(dir, "scenarios.txt"), "--parallelism", "64", "--json").Output()
	took := time.Since(start)
	var result struct{ Pairs int }
	if err != nil || json.Unmarshal(out, &result) != nil || result.Pairs != scenarios {
		return fmt.Errorf("compare scored %d of %d scenarios: %w", result.Pairs, scenarios, err)
	}
	printTable("A comparison at parallelism 64, with variants and a judge that take 100 ms (`compare`)",
		[]string{"Scenarios", "Seconds"}, [][]string{{figure(scenarios), figure(took.Seconds())}})
	return nil
}
