package control_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
)

// threeWay is a sticky split at /chat. Tests vary it by replacing text.
const threeWay = `
  - name: chat
    description: first
    match: {path_prefix: /chat}
    sticky: true
    variants:
      - {name: a, backend: one, weight: 60}
      - {name: b, backend: two, weight: 30}
      - {name: c, backend: two, model: small, weight: 10}
`

// twoBackends returns the start of a file, up to and including "splits:".
func twoBackends(t *testing.T) string {
	t.Helper()
	return fmt.Sprintf("backends:\n  one: {url: %q}\n  two: {url: %q}\nsplits:",
		apptest.Backend(t, `{"from":"one"}`), apptest.Backend(t, `{"from":"two"}`))
}

// edited replaces pairs of texts, each of which must occur.
func edited(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("the fixture lacks %q", pairs[i])
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

// apiSplit is the JSON of an even split of one and two.
func apiSplit(name, prefix string) string {
	return fmt.Sprintf(`{"name": %q, "match": {"path_prefix": %q},
		"variants": [{"name": "a", "backend": "one"}, {"name": "b", "backend": "two"}]}`, name, prefix)
}

// crowd sends one request for each of 40 entities, and returns their variants as one letter each.
func crowd(g *apptest.Gateway, path string) string {
	var variants strings.Builder
	for i := range 40 {
		variants.WriteString(g.Send(path, "{}", "X-Entity-Id", fmt.Sprint("user-", i)).Want(200).Variant())
	}
	return variants.String()
}
