package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/e2e/harness"
)

const comparedAgents = `
backends:
  right: {url: %q}
  wrong: {url: %q}
splits:
  - name: capitals
    prediction: body:city
    variants: [{name: old, backend: right}, {name: new, backend: wrong, shadow: 1}]
`

func TestComparingFromTheCommandLine(t *testing.T) {
	t.Parallel()
	right := harness.StartBackend(t, harness.Answer(200, `{"city":"Paris"}`))
	wrong := harness.StartBackend(t, harness.Answer(200, `{"city":"Rome\u001b[2J"}`))
	g := harness.Start(t, fmt.Sprintf(comparedAgents, right.URL, wrong.URL))
	harness.WriteFile(t, filepath.Join(g.Dir, "s.csv"), "input;expected\r\nFrance?;Paris\r\nThe Louvre?;paris\r\n")
	harness.WriteFile(t, filepath.Join(g.Dir, "s.txt"), "France?\n")
	g.Send("/", `{}`).Want(t, 200)
	g.Await("/splits/capitals/shadows", "items.0.compared", "1")

	for _, c := range []struct {
		command string
		status  int
		says    string
	}{
		{"compare --scenarios s.csv --html report.html", 0, "old leads"},
		{"compare --scenarios s.csv --fail-on-regression", 1, "regression: new is worse than old"},
		{"compare --scenarios s.txt", 1, "no judge"},
		{"comparisons create capitals --scenarios s.csv --fail-on-regression", 1, "old leads"},
		{"comparisons list", 0, "completed"},
		{"shadows capitals", 0, "0%"},
	} {
		out := g.CLI(strings.Fields(c.command)...)
		if text := out.Stdout + out.Stderr; out.Status != c.status || !strings.Contains(text, c.says) || strings.Contains(text, "\x1b") {
			t.Errorf("%s: status %d\n%s", c.command, out.Status, text)
		}
	}
	if out := g.CLI("compare", "--scenarios", "s.csv", "--variants", "new,old", "--fail-on-regression", "--json"); out.Status != 0 || gjson.Get(out.Stdout, "delta").Num != 1 {
		t.Errorf("with the sides swapped: %+v", out)
	}
	if page, err := os.ReadFile(filepath.Join(g.Dir, "report.html")); err != nil || !strings.Contains(string(page), "The Louvre?") {
		t.Errorf("the report: %v\n%s", err, page)
	}
}
