package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/cli"
)

func TestSimulate(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "config.yaml")
	const file = `
backends: {model: {url: "http://127.0.0.1:1"}}
splits:
  - name: release
    match: {path_prefix: /a}
    canary: {reward_delta: 0.05}
    variants: [{name: old, backend: model}, {name: new, backend: model, path: /v2}]
  - name: ranker
    sticky: true
    strategy: bandit
    variants: [{name: old, backend: model}, {name: new, backend: model, path: /v2}]
`
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"release --error-rate new=100% --error-rate 0":      "this gateway rolled back 100%",
		"release --hang-rate new=1 --duration 1m --json":    `"rolled_back": { "share": 1,`,
		"release --feedback-rate 0 --duration 1m":           "no rewards yet: send feedback",
		"ranker --reward new=0.7 --requests 100 --rate 100": "Warning: split \"ranker\": A sticky bandit",
		"ranker --requests 100 --rate 100":                  "equally good",
		"":                                                  `Error: name the split to simulate: one of ["release" "ranker"]`,
		"release --latency neww=1s":                         `Error: --latency neww=1s: the split has no variant "neww"`,
		"release --latency 400":                             `"400" is not a duration`,
		"release --error-rate 5":                            `Error: the error rate of "old" is 5, but must be from 0 to 1`,
		"release --rate NaN":                                "Error: the rate is NaN",
	} {
		var out strings.Builder
		status := cli.Run(append([]string{"simulate", "-c", path, "--runs", "3"}, strings.Fields(args)...), nil, &out, &out)
		if got := strings.Join(strings.Fields(out.String()), " "); !strings.Contains(got, want) || (status != 0) != strings.Contains(got, "Error:") {
			t.Errorf("simulate %s: status %d, want %q in\n%s", args, status, want, out.String())
		}
	}
}
