package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/e2e/browser"
)

// sentencesFollowTheEvidence gives the page's own modules cases that live traffic would take long to produce.
func sentencesFollowTheEvidence(t *testing.T, tab *browser.Tab, _ *showcase) {
	result := func(metric string, difference, gain float64, significant bool) string {
		return fmt.Sprintf(`metric: %q, control: {variant: 'old'}, treatments: [{variant: 'new', difference: %g, relative_improvement: %g, significant: %t}]`,
			metric, difference, gain, significant)
	}
	experiment := func(status, verdict, primary, other string) string {
		return fmt.Sprintf(`experimentFinding({name: 'x', status: %q, result: {%s, %s, primary_metric: 'cost', other_metrics: [{%s}],
			progress: {sample_per_variant: 1200}}}).text`, status, verdict, primary, other)
	}
	cheaper, mayBeCheaper := result("cost", -1, 0.38, true), result("cost", -1, 0.38, false)
	worse, mayBeBetter := result("reward", -0.1, -0.12, true), result("reward", 0.1, 0.12, false)
	const comparison = `comparisonFinding({control_name: 'old', variant_name: 'new', pairs: 9, control_avg: 0.5, variant_avg: 0.7, winner: 'new', control_errors: 0, %s}).text`

	for _, c := range []struct{ module, call, want string }{
		{"findings/experiment", experiment("completed", "winner: 'new'", cheaper, mayBeBetter), "new beat old with 38% lower cost."},
		{"findings/experiment", experiment("completed", "winner: 'new'", cheaper, worse), "new beat old with 38% lower cost, but has 12% lower reward."},
		{"findings/experiment", experiment("completed", "winner: 'new'", mayBeCheaper, mayBeBetter), "new beat old on cost."},
		{"findings/experiment", experiment("completed", "winner: 'old'", cheaper, worse), "old beat new on cost."},
		{"findings/experiment", experiment("completed", "leader: 'new'", cheaper, worse), "No variant proved best on cost after 1,200 observations of each variant."},
		{"findings/experiment", experiment("running", "leader: 'new'", cheaper, worse), "It is too early to call: new leads on cost after 1,200 observations of each variant."},
		{"findings/experiment", experiment("running", "leader: 'new', sample_ratio_mismatch: true", cheaper, worse),
			"No winner can be named, because the variants did not get the traffic that they were assigned."},
		{"findings/experiment", experiment("cancelled", "winner: 'new'", cheaper, worse), "x was cancelled, and gives no verdict."},
		{"findings/canary", `promoted('new', {guardrails: [{status: 'passed'}]}).text`, "new passed every guardrail and was promoted to all of the traffic."},
		{"findings/canary", `promoted('new', {guardrails: [{status: 'passed'}, {status: 'no_data'}]}).text`, "new was promoted to all of the traffic."},
		{"findings/comparison", fmt.Sprintf(comparison, "verdict: 'inconclusive'"), "9 pairs cannot tell new from old."},
		{"findings/comparison", fmt.Sprintf(comparison, "verdict: 'supported', variant_errors: 3"),
			"new answers better than old, scoring 0.7 against 0.5 over 9 pairs, but new failed 3 scenarios."},
		{"core/format", `percent(0.9996)`, "99.9%"},
		{"core/format", `percent(0.00001)`, "<0.01%"},
		{"core/format", `usd(null)`, "–"},
	} {
		if got := strings.ReplaceAll(tab.Eval(fmt.Sprintf("import('./%s.js').then((m) => m.%s)", c.module, c.call)), "\uFDD0", ""); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
