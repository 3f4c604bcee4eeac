package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// Each request reserves and costs one cent.
const (
	centConfig = `
budgets: {grace_period: 50ms}
backends:
  llm: {url: %q, protocol: openai, prices: {m: {input: 0, output: 1000, max_output_tokens: 10}}}
splits:
  - {name: chat, variants: [{name: only, backend: llm, model: m}]}
`
	centAnswer = `{"usage": {"prompt_tokens": 5, "completion_tokens": 10}}`
	cooler     = `"param": "temperature", "variant_a": 0.7, "variant_b": 0.2, "hypothesis": "Cooler is more exact", "split": "chat"`
)

func trialCalls(backend *harness.Backend) (n int) {
	for _, r := range backend.Received() {
		if strings.Contains(r.Body, "temperature") {
			n++
		}
	}
	return n
}

type agent struct {
	*mcp.ClientSession
	t *testing.T
}

func connectAgent(t *testing.T, transport mcp.Transport) agent {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	harness.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return agent{session, t}
}

func (a agent) try(tool, arguments string) (text string, ok bool) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage("{" + arguments + "}")})
	harness.Must(a.t, err)
	return result.Content[0].(*mcp.TextContent).Text, !result.IsError
}

func (a agent) call(tool, arguments string) gjson.Result {
	a.t.Helper()
	text, ok := a.try(tool, arguments)
	if !ok {
		a.t.Fatalf("%s failed: %s", tool, text)
	}
	return gjson.Parse(text)
}

func TestAgentTakesAProposalThroughOverMCP(t *testing.T) {
	t.Parallel()
	for name, transport := range map[string]func(*testing.T, *harness.Gateway) mcp.Transport{
		"HTTP": func(_ *testing.T, g *harness.Gateway) mcp.Transport {
			return &mcp.StreamableClientTransport{Endpoint: g.AdminURL + "/mcp"}
		},
		"stdio": func(t *testing.T, g *harness.Gateway) mcp.Transport {
			return &mcp.CommandTransport{Command: harness.Command(t.Context(), g.Dir, nil, "mcp", "--admin", g.AdminURL)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend := harness.StartBackend(t, harness.Answer(200, centAnswer))
			g := harness.Start(t, fmt.Sprintf(centConfig, backend.URL))
			a := connectAgent(t, transport(t, g))
			wantOnlySafeTools(t, a)

			// With no tokens every caller is an admin, but not through MCP.
			if text, ok := a.try("ab_propose", cooler+`, "max_cost_usd": 3`); ok || !strings.Contains(text, "tighten") {
				t.Errorf("a looser budget: %s", text)
			}
			if text, ok := a.try("ab_start", `"id": "../splits/chat"`); ok {
				t.Errorf("a path as an id: %s", text)
			}
			id := `"id": ` + a.call("ab_propose", cooler).Get("id").Raw
			a.call("ab_start", id)
			testenv.Eventually(t, "activation", func() bool { _, ok := a.try("ab_activate", id); return ok })
			testenv.Eventually(t, "both values on live traffic", func() bool {
				g.Send("/v1/chat/completions", "{}").Want(t, 200)
				return a.call("ab_status", id).Get("analysis.progress.sample_per_variant").Int() > 0
			})
			if m := a.call("ab_measure", id+`, "metric_a": 0.5, "metric_b": 0.75`); m.Get("delta").Num != 0.25 || !m.Get("variant_b_better").Bool() {
				t.Errorf("measured %s", m.Raw)
			}
			a.call("ab_conclude", id+`, "verdict": "Cooler won"`)
			if open := a.call("ab_list", `"open": true`).Get("items.#").Int(); open != 0 {
				t.Errorf("%d proposals are open", open)
			}
			found := a.call("ab_evidence", `"search": "temperature"`).Get("items.0")
			if found.Get("verdict").Str != "concluded: Cooler won" || found.Get("cost_usd").Num != float64(trialCalls(backend))/100 {
				t.Errorf("after %d calls, the evidence is %s", trialCalls(backend), found.Raw)
			}
			if out := g.CLI("evidence", "search", "temperature", "cooler"); !strings.Contains(out.Stdout, "Cooler won") {
				t.Errorf("the command printed %+v", out)
			}
		})
	}
}

func wantOnlySafeTools(t *testing.T, a agent) {
	t.Helper()
	listed, err := a.ListTools(t.Context(), nil)
	harness.Must(t, err)
	var writing []string
	for _, tool := range listed.Tools {
		if !tool.Annotations.ReadOnlyHint {
			writing = append(writing, tool.Name)
		}
		if schema, _ := json.Marshal(tool.InputSchema); strings.Contains(string(schema), "$ref") {
			t.Errorf("the schema of %s does not stand alone: %s", tool.Name, schema)
		}
	}
	slices.Sort(writing)
	if got := strings.Join(writing, " "); len(listed.Tools) != 14 || got != "ab_activate ab_conclude ab_measure ab_propose ab_start ab_veto" {
		t.Errorf("of %d tools, these write: %s", len(listed.Tools), got)
	}
}

func TestBurstOverTwoReplicasStaysWithinTheBudget(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, harness.Answer(200, centAnswer))
	config := fmt.Sprintf(centConfig+"store: {redis: %q}\n", backend.URL, testenv.StartRedis(t).URL)
	replicas := []*harness.Gateway{harness.Start(t, config), harness.Start(t, config)}
	path := "/proposals/" + replicas[0].Admin(http.MethodPost, "/proposals", "{"+cooler+`, "max_cost_usd": 0.1, "grace_period": "0s"}`).Want(t, 201).Get("id").Str
	replicas[0].Admin(http.MethodPost, path+"/start", "").Want(t, 200)
	replicas[1].Admin(http.MethodPost, path+"/activate", "").Want(t, 200)
	replicas[0].Await(path, "status", "active")

	answers := make([]harness.Response, 200)
	var burst sync.WaitGroup
	for i := range answers {
		burst.Go(func() { answers[i] = replicas[i%2].Send("/v1/chat/completions", "{}") })
	}
	burst.Wait()
	for _, answer := range answers {
		answer.Want(t, 200)
	}
	inBurst := trialCalls(backend)
	// A burst can be over before the last slice is leased.
	testenv.Eventually(t, "the revert", func() bool {
		replicas[0].Send("/v1/chat/completions", "{}").Want(t, 200)
		return replicas[1].Admin(http.MethodGet, path, "").Get("status").Str == "reverted"
	})
	t.Logf("%d calls were tried in the burst, and %d in all", inBurst, trialCalls(backend))
	if n := trialCalls(backend); n != 10 {
		t.Errorf("a budget worth 10 calls paid for %d", n)
	}
	replicas[0].Await("/evidence?search=max_cost_usd", "items.0.cost_usd", "0.1")
}
