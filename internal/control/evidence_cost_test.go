package control_test

import (
	"fmt"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func TestEvidenceOfCanariesAndExperimentsHasTheirCost(t *testing.T) {
	t.Parallel()
	// Every answer costs a dollar.
	file := fmt.Sprintf(`
backends:
  llm: {url: %q, protocol: openai, prices: {old: {input: 1, output: 0}, new: {input: 1, output: 0}}}
splits:
  - name: chat
    canary: {stages: [25, 100], bake: 1h}
    variants: [{name: old, backend: llm, model: old}, {name: new, backend: llm, model: new}]
    experiments: [{name: concluded}, {name: stopped}]
`, apptest.Backend(t, `{"choices":[{"message":{"content":"hi"}}],"usage":{"prompt_tokens":1000000,"completion_tokens":1}}`))
	g := apptest.Start(t, file)
	stage := func(percentage string) {
		g.Await("/splits/chat", "canary_status.last_check.percentage", percentage)
		for range 3 {
			g.Send("/v1/chat/completions", `{"messages":[]}`).Want(200)
		}
		testenv.Eventually(t, "a check of all three", func() bool {
			errors := g.Admin("GET", "/splits/chat", "").Get("canary_status.last_check.guardrails.0")
			return errors.Get("candidate.count").Int()+errors.Get("control.count").Int() == 3
		})
	}
	stage("25")
	g.Reload(edited(t, file, "[25, 100]", "[50, 100]"))
	stage("50")
	g.Admin("POST", "/splits/chat/canary/rollback", "").Want(200)
	g.Admin("POST", "/experiments/concluded/conclude", "").Want(200)
	g.Admin("POST", "/experiments/stopped/stop", "").Want(200)
	g.Await("/evidence", "items.#.cost_usd", "[6,6,6]")
}
