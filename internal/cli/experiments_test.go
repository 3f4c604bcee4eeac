package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/cli"
)

// wantFromExperiments runs a command, and checks its status and its words, however they are spaced.
func wantFromExperiments(t *testing.T, args string, status int, wants ...string) {
	t.Helper()
	var out strings.Builder
	got := cli.Run(strings.Fields(args), nil, &out, &out)
	for _, want := range wants {
		if got != status || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("%s: status %d, want %d and %q in\n%s", args, got, status, want, out.String())
		}
	}
}

func TestExperimentCommands(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, fmt.Sprintf(`
backends: {old: {url: %q}, new: {url: %q}}
splits:
  - name: churn
    schema: {required: [y]}
    variants: [{name: old, backend: old}, {name: new, backend: new}]
`, apptest.Backend(t, `{}`), apptest.Backend(t, `{"y":1}`)))
	run := func(args string, status int, wants ...string) {
		t.Helper()
		wantFromExperiments(t, "experiments "+args+" --admin "+g.AdminURL(), status, wants...)
	}
	run("list", 0, "No experiments.")
	run("create churn bad --confidence-level 95", 1, "confidence_level", "such as 0.95")
	run("create churn valid --min-sample-per-variant 40 --start", 0, "Status: running", "at least 40")
	run("create churn cheap --primary-metric cost --json", 0, `"status": "draft"`)
	run("start cheap", 0, "Metric: cost")
	run("rollout cheap", 1, "no winner")
	for range 160 {
		g.Send("/", "{}").Want(200)
	}
	run("watch valid --interval 10ms", 0, "completed n=", "Winner: new", "success_rate new", "valid for one look only")
	run("watch valid --json", 0, `"winner":"new"`)
	run("analysis cheap", 0, "All of its requests have failed", "cost new 0")
	run("stop cheap --reason unpriced", 0, "cancelled", "unpriced")
	run("watch cheap", 1, "the experiment was cancelled")
	run("conclude cheap", 1, "cannot conclude")
	run("rollout valid", 0, "Rolled out:")
	run("delete cheap", 0, "Deleted.")
	run("watch cheap", 1, "there is no experiment")
	run("list --status completed", 0, "valid churn completed success_rate")
	wantFromExperiments(t, "__complete experiments get --admin "+g.AdminURL()+" exp", 0, "exp_", "valid")
}

func TestSimulateAnExperiment(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "config.yaml")
	const file = `
backends: {model: {url: "http://127.0.0.1:1"}}
splits: [{name: chat, variants: [{name: old, backend: model}, {name: new, backend: model, path: /v2}]}]
`
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	run := func(args string, status int, wants ...string) {
		t.Helper()
		wantFromExperiments(t, "simulate --runs 3 -c "+path+" "+args, status, wants...)
	}
	run("--feedback-rate 1", 0, "Metric: reward", "0.88", "new wins 100%", "In 4 runs of 5: within")
	run("--error-rate 50% --effect -40%", 0, "Metric: success_rate", "old wins 100%")
	run("--primary-metric tokens --effect 60% --json", 0, `"new": 1`)
	run("--effect 0 --feedback-rate 1 --max-sample-per-variant 100", 0, "no winner 100%", "max_sample_per_variant")
	run("--effect 50%", 1, "reward of 0.8 cannot rise by 50%")
	run("--primary-metric latency --effect 5", 1, "500% is not possible")
	run("--treatments nwe", 1, "did you mean")
}
