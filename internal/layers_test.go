package internal

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages from the bottom up. A package and its subfolders
// may import only those of lower layers, and each other.
var layers = []string{
	"split stats socket breath rows testenv",
	"store protocol tally telemetry",
	"routing bandit canary experiment proposal sticky budget ledger upstream config webhook",
	"proxy judge",
	"control simulate",
	"admin dashboard",
	"app",
	"demo",
	"cli",
}

// pure packages take time and randomness as arguments and do no I/O, so that
// simulations and tests run the code that serves.
const pure = "routing bandit canary experiment proposal tally stats"

func TestImportsPointDown(t *testing.T) {
	layer := map[string]int{}
	for i, names := range layers {
		for name := range strings.FieldsSeq(names) {
			layer[name] = i + 1
		}
	}
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		from := folder(paths[0])
		if layer[from] == 0 {
			t.Errorf("%s has no layer", paths[0])
		}
		for _, path := range paths[1:] {
			if to := folder(path); to != "" && to != from && layer[to] >= layer[from] {
				t.Errorf("%s must not import %s", from, to)
			}
			if slices.Contains(strings.Fields(pure), from) && (path == "os" || path == "net" || folder(path) == "store") {
				t.Errorf("%s must do no I/O, but imports %s", from, path)
			}
		}
	}
}

// folder returns the first folder under internal/ of one of the project's packages.
func folder(path string) string {
	_, within, _ := strings.Cut(path, "turnout/internal/")
	first, _, _ := strings.Cut(within, "/")
	return first
}
