package cli

import (
	"testing"

	"github.com/tidwall/gjson"
)

func TestAProposalsLifeOnTheCommandLine(t *testing.T) {
	t.Parallel()
	term, _ := startTerminal(t, "splits: [{name: s, variants: [{name: only, backend: up}]}]")
	id := gjson.Get(term.succeeds("proposals create seed null 7 --split s --hypothesis steadier --json"), "id").Str
	term.succeeds("proposals start "+id, "left for a veto")
	term.fails("proposals activate "+id, "grace_period")
	term.succeeds("splits get s", "Proposal: "+id)
	terminal{t: t}.expect(0, []string{"__complete", "proposals", "veto", "--admin", term.admin, id[:2]}, id+" seed, grace_period")
	term.fails("proposals conclude "+id, `"verdict"`)
	term.fails("proposals veto "+id, `"reason"`)
	term.succeeds("proposals veto "+id+" --reason launch", "Status: vetoed")
	term.succeeds("evidence search seed", "vetoed: launch")
}

func TestComparisonIDsComplete(t *testing.T) {
	t.Parallel()
	term, _ := startTerminal(t, "splits: [{name: s, variants: [{name: a, backend: up}, {name: b, backend: up, path: /b}]}]")
	id := gjson.Get(term.typing("input,expected\nHi,7").succeeds("comparisons create s --scenarios - --json"), "id").Str
	terminal{t: t}.expect(0, []string{"__complete", "comparisons", "show", "--admin", term.admin, id[:2]}, id+" s, ")
}
