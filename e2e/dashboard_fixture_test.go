package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
)

// markup stands wherever users can put text. Its long word tries the layout too.
var markup = `<img src=x onerror=alert(1)><b id=injected>` + strings.Repeat("w", 90) + `</b>`

const (
	adminToken  = "an-admin-token-for-the-tests"
	viewerToken = "a-viewer-token-for-the-tests"

	showcaseConfig = `
admin:
  tokens: [{name: ada, role: admin, token: ` + adminToken + `}, {role: viewer, token: ` + viewerToken + `}]
backends:
  good: {url: %[1]q}
  bad: {url: %[2]q}
  llm: {url: %[1]q, protocol: openai, prices: {m: {input: 1, output: 1, max_output_tokens: 10}}}
splits:
  - name: chat
    description: %[3]q
    workspace: %[3]q
    match: {path_prefix: /chat}
    prediction: body:text
    record_bodies: true
    variants: [{name: old, backend: good, weight: 1}, {name: new, backend: good, weight: 1}, {name: ghost, backend: good, shadow: 1}]
    experiments: [{name: thumbs, hypothesis: %[3]q, primary_metric: reward, min_sample_per_variant: 30}]
  - name: fraud
    match: {path_prefix: /fraud}
    canary: {stages: [50, 100], bake: 1h, min_requests: 10}
    variants: [{name: v1, backend: good}, {name: v2, backend: bad}]
  - name: ranker
    match: {path_prefix: /ranker}
    canary: {stages: [10, 100], bake: 1h}
    variants: [{name: slow, backend: good}, {name: fast, backend: good}]
  - name: shelf
    match: {path_prefix: /shelf}
    strategy: bandit
    variants: [{name: plain, backend: good}, {name: clever, backend: good}]
  - name: writer
    match: {path_prefix: /v1}
    variants: [{name: only, backend: llm, model: m}]
`
)

// showcase is a gateway that has something for every page.
type showcase struct {
	*harness.Gateway
	experiment, comparison, proposal, prediction string
}

func startShowcase(t *testing.T) *showcase {
	good := harness.StartBackend(t, harness.Answer(http.StatusOK, fmt.Sprintf(`{"text": %q}`, markup)))
	bad := harness.StartBackend(t, harness.Answer(http.StatusInternalServerError, `{}`))
	s := &showcase{Gateway: harness.Start(t, fmt.Sprintf(showcaseConfig, good.URL, bad.URL, markup))}
	s.Token = adminToken

	var feedback []string
	for i := range 300 {
		r := s.Send("/chat", fmt.Sprintf(`{"q": %q}`, markup), "X-Entity-Id", fmt.Sprint(markup, i)).Want(t, http.StatusOK)
		reward := 0
		if (r.Variant() == "new") != (i%20 == 0) {
			reward = 1
		}
		s.prediction = r.PredictionID()
		feedback = append(feedback, fmt.Sprintf(`{"prediction_id": %q, "reward": %d}`, s.prediction, reward))
		if i%3 == 0 {
			s.Send("/fraud", `{}`)
			s.Send("/shelf", `{}`).Want(t, http.StatusOK)
		}
	}
	s.Admin(http.MethodPost, "/feedback", "["+strings.Join(feedback, ",")+"]").Want(t, http.StatusOK)
	s.experiment = s.Admin(http.MethodGet, "/experiments", "").Get("items.0.id").Str
	s.comparison = s.Admin(http.MethodPost, "/comparisons",
		fmt.Sprintf(`{"split": "chat", "variants": ["old", "new"], "scenarios": [{"input": %[1]q, "expected": %[1]q}]}`, markup),
	).Want(t, http.StatusAccepted).Get("id").Str
	s.proposal = s.Admin(http.MethodPost, "/proposals",
		fmt.Sprintf(`{"split": "writer", "param": "system_prompt", "variant_a": null, "variant_b": %[1]q, "hypothesis": %[1]q}`, markup),
	).Want(t, http.StatusCreated).Get("id").Str
	s.Admin(http.MethodPost, "/proposals/"+s.proposal+"/start", "").Want(t, http.StatusOK)

	s.Await("/splits/fraud", "canary_status.state", "rolled_back")
	s.Await("/experiments/"+s.experiment, "status", "completed")
	s.Await("/comparisons/"+s.comparison, "status", "completed")
	return s
}
