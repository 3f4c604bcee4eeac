package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckShowsNoKeyThatASplitRoutesBy(t *testing.T) {
	t.Parallel()
	const file = `
backends: {up: {url: 'http://127.0.0.1:1'}}
splits:
  - name: s
    match: {headers: {Authorization: Bearer hush, X-Region: eu}}
    rules: [{feature: 'header:X-Api-Key', operator: in, value: [hush], variant: b}]
    variants: [{name: a, backend: up}, {name: b, backend: up}]
`
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	if report := (terminal{t: t}).expect(0, []string{"check", path, "--json"}, `"X-Region": "eu"`); strings.Contains(report, "hush") {
		t.Errorf("the report shows a key:\n%s", report)
	}
}
