package control_test

import (
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
)

func TestAPIChangeHoldsUntilTheFileChangesThatField(t *testing.T) {
	t.Parallel()
	file := twoBackends(t) + threeWay
	g := apptest.Start(t, file)
	chat := func() *apptest.Reply { return g.Admin("GET", "/splits/chat", "").Want(200) }
	g.Admin("PATCH", "/splits/chat", `{"description": "mine", "tags": ["kept"]}`).Want(200)
	g.Admin("PATCH", "/splits/chat/variants/c", `{"enabled": false}`).Want(200)
	g.Admin("PATCH", "/splits/chat/variants/b", `{"weight": 0.25}`).Want(200)
	events := g.Admin("GET", "/splits/chat/events", "").Get("items.#").String()

	g.Restart(file)
	g.Reload(file)
	chat().Has("description", "mine").Has("variants.#.share", "[0.75,0.25,0]")
	g.Admin("GET", "/splits/chat/events", "").Has("items.#", events)

	file = edited(t, file, "description: first", "description: second", "model: small", "model: large")
	g.Reload(file)
	chat().Has("description", "second").Has("tags", `["kept"]`).Has("variants.2.model", "large").Has("variants.#.share", "[0.75,0.25,0]")
	g.Admin("GET", "/splits/chat/events?search=file+changed", "").Has("items.0.actor", "file").Has("items.0.message", "The file changed description, variants.")

	g.Reload(edited(t, file, "weight: 60", "weight: 120"))
	chat().Has("variants.#.weight", "[120,30,10]").Has("variants.#.share", "[0.8,0.2,0]")
}

func TestAPIChangesThatNoLongerFitAreDropped(t *testing.T) {
	t.Parallel()
	file := twoBackends(t) + threeWay
	g := apptest.Start(t, file)
	g.Admin("PATCH", "/splits/chat/variants/b", `{"enabled": false}`).Want(200)
	g.Reload(edited(t, file, "name: b,", "name: b, control: true,"))
	g.Admin("GET", "/splits/chat", "").Has("variants.1.control", "true").Has("variants.1.enabled", "true")
	g.Admin("GET", "/splits/chat/events", "").Want(200, "no longer fitted")
}

func TestOnlyStartClearsAStop(t *testing.T) {
	t.Parallel()
	backends := twoBackends(t)
	older, newer := backends+threeWay, backends+edited(t, threeWay, "weight: 60", "weight: 10")
	g := apptest.Start(t, older)
	g.Admin("POST", "/splits/chat/stop", "").Want(200)
	g.Reload(newer)
	g.Admin("GET", "/splits/chat", "").Has("status", "stopped").Has("variants.0.weight", "10")
	g.Restart(older)
	g.Admin("GET", "/splits/chat", "").Has("status", "stopped").Has("variants.0.weight", "60")
	g.Reload(backends)
	g.Reload(older)
	g.Admin("GET", "/splits/chat", "").Has("status", "stopped")
}

func TestSplitsComeAndGoWithTheFile(t *testing.T) {
	t.Parallel()
	backends := twoBackends(t)
	g := apptest.Start(t, backends+threeWay)
	id := g.Admin("GET", "/splits/chat", "").Get("id").String()
	before := crowd(g, "/chat")

	g.Reload(backends)
	g.Send("/chat", "{}").Want(404)
	g.Admin("GET", "/splits/chat", "").Want(404)
	g.Reload(backends + threeWay)
	g.Await("/splits/chat", "totals.requests", "40").Has("id", id)

	renamed := backends + edited(t, threeWay, "name: chat", "name: talk")
	g.Reload(renamed)
	g.Admin("GET", "/splits", "").Has("items.#.name", `["talk"]`).Has("items.0.id", id)
	if after := crowd(g, "/chat"); after != before {
		t.Errorf("a rename in the file moved entities: %s to %s", before, after)
	}

	g.Admin("DELETE", "/splits/talk", "").Want(204)
	g.Restart(renamed)
	g.Admin("GET", "/splits/talk", "").Want(404)
	g.Reload(edited(t, renamed, "first", "second"))
	g.Admin("GET", "/splits/talk", "").Want(200).Has("id", id).Has("status", "running")
}

func TestFileTakesOverNames(t *testing.T) {
	t.Parallel()
	file := twoBackends(t) + threeWay
	g := apptest.Start(t, file)
	id := g.Admin("POST", "/splits", apiSplit("draft", "/draft")).Want(201).Get("id").String()
	g.Admin("PATCH", "/splits/chat", `{"name": "other"}`).Want(200)
	g.Reload(file + `
  - {name: draft, match: {path_prefix: /final}, variants: [{name: a, backend: one}]}
  - {name: other, match: {path_prefix: /other}, variants: [{name: a, backend: one}]}`)
	g.Admin("GET", "/splits/draft", "").Has("id", id).Has("source", "file").Has("status", "running").Has("match.path_prefix", "/final")
	g.Admin("GET", "/splits?sort=name", "").Has("items.#.name", `["chat","draft","other"]`).Has("items.0.match.path_prefix", "/chat")
}

func TestFileOrderDecidesTheMatch(t *testing.T) {
	t.Parallel()
	backends := twoBackends(t)
	byPath := "\n  - {name: path, match: {path_prefix: /x}, variants: [{name: a, backend: one}]}"
	byMethod := "\n  - {name: method, match: {method: POST}, variants: [{name: a, backend: two}]}"
	g := apptest.Start(t, backends+byPath+byMethod)
	g.Send("/x", "{}").Want(200, "one")
	g.Reload(backends + byMethod + byPath)
	g.Send("/x", "{}").Want(200, "two")
}

func TestRevisionsAreNeverPooled(t *testing.T) {
	t.Parallel()
	file := twoBackends(t) + "\n  - {name: s, variants: [{name: a, backend: one}]}"
	g := apptest.Start(t, file)
	revision := func() string { return g.Admin("GET", "/splits/s", "").Get("variants.0.revision").String() }
	first := revision()
	g.Send("/", "{}").Want(200)

	g.Reload(edited(t, file, "one: {", "one: {api_key: rotated, "))
	if revision() != first {
		t.Error("a new key started a new revision")
	}
	g.Reload(strings.NewReplacer("  one:", "  two:", "  two:", "  one:").Replace(file))
	if revision() == first {
		t.Error("a new URL kept the revision")
	}
	g.Send("/", "{}").Want(200, "two")
	g.Await("/splits/s/metrics", "total.requests", "2").Has("variants.a.requests", "1").Has("earlier_revisions.0.revision", first)
	g.Admin("GET", "/splits/s/events", "").Has("items.0.kind", "revised")

	g.Reload(twoBackends(t))
	g.Reload(file)
	if revision() != first {
		t.Error("a split that came back with its first URL did not get its first revision")
	}
}

func TestAPISplitWhoseBackendLeavesTheFile(t *testing.T) {
	t.Parallel()
	backends := twoBackends(t)
	g := apptest.Start(t, backends)
	g.Admin("POST", "/splits", apiSplit("new", "/new")).Want(201)
	g.Admin("POST", "/splits/new/deploy", "").Want(200)

	withoutTwo := edited(t, backends, "  two:", "  three:")
	if err := g.TryReload(withoutTwo); err == nil || !strings.Contains(err.Error(), `backend "two"`) {
		t.Errorf("the reload gave %v", err)
	}
	g.Admin("GET", "/status", "").Has("last_reload.ok", "false").Has("backends.#.name", `["one","two"]`)

	g.Restart(withoutTwo)
	if got := crowd(g, "/new"); strings.Contains(got, "b") {
		t.Errorf("without b's backend the variants were %s", got)
	}
	g.Admin("GET", "/splits/new", "").Want(200, "everything to the control")
	g.Restart(edited(t, backends, "  one:", "  three:"))
	g.Send("/new", "{}").Want(404)
	g.Admin("GET", "/splits/new", "").Want(200, "cannot serve")
	g.Reload(backends)
	g.Admin("GET", "/splits/new", "").Has("status_reason", "").Has("variants.#.share", "[0.5,0.5]")
}

// A replica that starts while the store is away has only the name to go by.
func TestANameAlwaysGivesTheSameAssignments(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, twoBackends(t)+" [{name: digits, sticky: true, variants: [{name: a, backend: one}, {name: b, backend: two}]}]")
	g.Admin("GET", "/splits/digits", "").Has("id", "4e87e5a556a1434d")
	got := ""
	for entity := range strings.FieldsSeq("0 1 2 3 4 5 6 7 8 9 ann bob Zoë 李 a@example.com 6f1c2a9e-0b7d-4c53-9a41-5e8f7d2b3c10") {
		got += g.Send("/", "{}", "X-Entity-Id", entity).Variant()
	}
	if want := "aaaaaaabaaabbbaa"; got != want {
		t.Errorf("entities moved: %s, want %s", got, want)
	}
}

func TestNoFileLeavesTwoSplitsWithOneName(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		deleted   bool
		apiName   string
		edits     []string
		fileNames string
	}{
		"a deleted split comes back": {true, "talk", []string{"first", "second"}, `["chat"]`},
		"a rename is undone": {false, "chat", []string{
			"  - name: chat", "  - {name: talk, match: {path_prefix: /talk}, variants: [{name: a, backend: one}]}\n  - name: chat",
		}, `["chat","talk"]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := twoBackends(t) + threeWay
			g := apptest.Start(t, file)
			g.Admin("PATCH", "/splits/chat", `{"name": "talk"}`).Want(200)
			if c.deleted {
				g.Admin("DELETE", "/splits/talk", "").Want(204)
			}
			id := g.Admin("POST", "/splits", apiSplit(c.apiName, "/other")).Want(201).Get("id").Str
			g.Reload(edited(t, file, c.edits...))

			list := g.Admin("GET", "/splits?sort=name", "").Has(`items.#(source=="file")#.name`, c.fileNames)
			own := list.Get(`items.#(source=="api").name`).Str
			if strings.Contains(c.fileNames, own) {
				t.Errorf("the API's split is also named %q", own)
			}
			g.Admin("PATCH", "/splits/"+own, `{"description": "still valid"}`).Want(200).Has("id", id)
		})
	}
}
