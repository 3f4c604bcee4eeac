// Package sdk drives the official OpenAI and Anthropic SDKs through the gateway
// against a real llama-server, whose URL is in LLAMA_SERVER_URL. It is a module
// of its own because the SDKs build slowly.
package sdk

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const config = `
listen: %s
admin: {listen: %q}
judge: {backend: openai, model: local, rubric: Grade for accuracy.}
backends:
  openai:
    url: ${LLAMA_SERVER_URL}/v1
    protocol: openai
    prices: {local: {input: 2, output: 8}}
  anthropic:
    url: ${LLAMA_SERVER_URL}
    protocol: anthropic
    prices: {local: {input: 2, output: 8}}
splits:
  - name: messages
    match: {path_prefix: /v1/messages}
    variants:
      - {name: brief, backend: anthropic, model: local, system_prompt: Be brief.}
  - name: openai
    match: {path_prefix: /v1}
    variants:
      - {name: brief, backend: openai, model: local, system_prompt: Be brief.}
      - {name: mixed, backend: anthropic, model: local, set: {max_tokens: 16}, enabled: false}
`

// gateway is a running binary.
type gateway struct {
	binary, dir, url, admin string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func startGateway(t *testing.T) *gateway {
	t.Helper()
	if os.Getenv("LLAMA_SERVER_URL") == "" {
		t.Skip("set LLAMA_SERVER_URL to a running llama-server, such as http://127.0.0.1:8000")
	}
	traffic, admin, dir := freeAddress(t), freeAddress(t), t.TempDir()
	g := &gateway{binary: filepath.Join(dir, "gateway"), dir: dir, url: "http://" + traffic, admin: "http://" + admin}
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", g.binary, "./cmd/gateway").CombinedOutput(); err != nil {
		t.Fatalf("build the gateway: %v\n%s", err, out)
	}
	must(t, os.WriteFile(filepath.Join(dir, "config.yaml"), fmt.Appendf(nil, config, traffic, admin), 0o600))
	serve := g.command(t, "serve")
	must(t, serve.Start())
	t.Cleanup(func() { _ = serve.Wait() }) // the test's context kills it
	g.await(t, "/readyz", nil)
	return g
}

func (g *gateway) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), g.binary, args...)
	cmd.Dir, cmd.Stderr = g.dir, t.Output()
	return cmd
}

// await gets an admin path until it answers 200, and decodes that into answer, if any.
func (g *gateway) await(t *testing.T, path string, answer any) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		response, err := http.Get(g.admin + path)
		if err != nil {
			continue
		}
		ready := response.StatusCode == http.StatusOK
		if ready && answer != nil {
			err = json.NewDecoder(response.Body).Decode(answer)
		}
		response.Body.Close()
		if must(t, err); ready {
			return
		}
	}
	t.Fatalf("%s never answered 200", path)
}

// tokens are an answer's counts. Input includes what was cached.
type tokens struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

// wantRecorded checks that the gateway counted and priced what the server told the SDK.
func (g *gateway) wantRecorded(t *testing.T, response *http.Response, want tokens) {
	t.Helper()
	var got struct {
		tokens
		Variant, Outcome string
		Cost             float64 `json:"cost_usd"`
	}
	g.await(t, "/api/v1/predictions/"+response.Header.Get("X-Prediction-Id"), &got)
	cost := float64(2*want.Input+8*want.Output) / 1e6
	if want.Input == 0 || want.Output == 0 || got.tokens != want || got.Outcome != "success" || got.Variant != "brief" ||
		got.Cost < 0.999*cost || got.Cost > 1.001*cost {
		t.Errorf("recorded %+v, and the server said %+v", got, want)
	}
}

func TestComparisonWithARealJudge(t *testing.T) {
	g := startGateway(t)
	const scenarios = 8
	compare := g.command(t, "compare", "--split", "openai", "--scenarios", "-", "--parallelism", "2", "--json")
	compare.Stdin = strings.NewReader(strings.Repeat("What is the capital of France?\n", scenarios))
	out, err := compare.Output()
	must(t, err)
	var result struct {
		Pairs         int
		JudgeFailures int     `json:"judge_failures"`
		Cost          float64 `json:"judge_cost_usd"`
		Summary       string
	}
	must(t, json.Unmarshal(out, &result))
	// A small model may run out of tokens within a judgement, which must then be reported.
	if result.Pairs == 0 || result.Pairs+result.JudgeFailures != scenarios || result.Cost == 0 {
		t.Errorf("got %s", out)
	}
	t.Log(result.Summary)
}
