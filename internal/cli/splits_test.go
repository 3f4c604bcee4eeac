package cli

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// terminal runs commands in this process, against one gateway.
type terminal struct {
	t            *testing.T
	admin, stdin string
}

// expect returns standard output, after checking the status and that both outputs together hold the texts.
// Runs of spaces count as one.
func (term terminal) expect(status int, args []string, texts ...string) string {
	term.t.Helper()
	if term.admin != "" {
		args = append([]string{args[0], "--admin", term.admin}, args[1:]...)
	}
	var stdout, stderr bytes.Buffer
	got := Run(args, strings.NewReader(term.stdin), &stdout, &stderr)
	output := strings.Join(strings.Fields(stdout.String()+stderr.String()), " ")
	for _, text := range append(texts, "") {
		if got != status || !strings.Contains(output, text) {
			term.t.Fatalf("gateway %q gave status %d, want %d and %q in:\n%s%s", args, got, status, text, &stdout, &stderr)
		}
	}
	return stdout.String()
}

func (term terminal) succeeds(line string, texts ...string) string {
	term.t.Helper()
	return term.expect(0, strings.Fields(line), texts...)
}

func (term terminal) fails(line string, texts ...string) {
	term.t.Helper()
	term.expect(1, strings.Fields(line), texts...)
}

func (term terminal) typing(stdin string) terminal {
	term.stdin = stdin
	return term
}

func startTerminal(t *testing.T, more string) (terminal, *apptest.Gateway) {
	t.Helper()
	g := apptest.Start(t, fmt.Sprintf("backends: {up: {url: %q}, down: {url: 'http://127.0.0.1:%d'}}\n%s",
		apptest.Backend(t, `{"answer": 42}`), testenv.FreePort(t), more))
	return terminal{t: t, admin: g.AdminURL()}, g
}

func TestASplitsLifeOnTheCommandLine(t *testing.T) {
	t.Parallel()
	term, g := startTerminal(t, "")
	term.succeeds("status", "Store: embedded, ok", "Retention: 2160h", "of $5")
	term.succeeds("splits list", "No splits.")
	term.typing("\ufeffname: s\r\nsticky: yes\r\nvariants: [{name: a, backend: up}, {name: b, backend: up}, {name: c, backend: up}]").
		succeeds("splits create -", "Status: registered", "gateway splits deploy s")
	term.succeeds("splits deploy s", "Status: running")
	term.succeeds("splits weight s a 50% --reason trial", "a control up - 50%", "b candidate up - 25%")
	term.succeeds("splits disable s c", "c disabled up - 0%")
	term.succeeds("splits enable s c", "c candidate")

	answer := term.typing(`{"q": 1}`).succeeds("splits predict s - --entity ada --json")
	variant := gjson.Get(answer, "variant").Str
	term.succeeds("splits predict s {} --entity ada", "Variant: "+variant, `"answer": 42`)
	term.succeeds("splits explain s --header X-Entity-Id:ada", "Variant: "+variant+" (pinned)")
	g.Await("/splits/s/metrics", "total.requests", "2")
	term.succeeds("splits metrics s", variant+" 2 0 100%", "(total) 2 0 100%")
	term.succeeds("splits traffic s --period 5m", " "+variant+" ", " 100% 0 ")

	term.succeeds("splits stop s", "Status: stopped")
	term.succeeds("splits list --status running", "No splits.")
	term.succeeds("splits start s", "Status: running")
	term.succeeds("splits update s --name t --tags x,y", "Split: t", "Tags: x, y")
	term.succeeds("splits update t --tags=")
	if tags := gjson.Get(term.succeeds("splits get t --json"), "tags"); len(tags.Array()) > 0 {
		t.Errorf("the tags are still %s", tags)
	}
	term.succeeds("splits events t", "trial", "Deployed.")
	term.succeeds("splits delete t", "Deleted.")
	term.fails("splits get t", `"t"`)
	term.succeeds("splits events t", "Stopped and deleted.")
	term.succeeds("splits metrics t", "(total) 2 0 100%")
}

func TestFailuresSayWhyAndExitWithOne(t *testing.T) {
	t.Parallel()
	term, g := startTerminal(t, "")
	term.typing("name: s\nvariants:\n  - {name: a, bakend: up}").fails("splits create -", `-:3: variants[0]: unknown key "bakend"`)
	term.typing(`{"name": "s", "variants": [{"name": "a", "backend": "upp"}]}`).fails("splits create -", `did you mean "up"?`)
	term.typing(`{"name": "s", "variants": [{"name": "a", "backend": "down"}]}`).succeeds("splits create -")
	term.fails("splits deploy s", "the deploy failed")
	term.fails("splits weight s a 25", "not a share")
	term.fails("splits weight s", "VARIANT is missing")
	term.fails("splits predict s request.json", "@FILE")
	term.fails("splits update s", "nothing to change")
	term.fails("splits list --status busy", "status")
	term.fails("splits lsit", `did you mean "list"?`)
	term.fails("splits get s/events", `"s/events"`)
	terminal{t: t, admin: fmt.Sprint("127.0.0.1:", testenv.FreePort(t))}.fails("splits list", "is it running?")
	terminal{t: t, admin: g.TrafficURL()}.fails("splits list", "is this a gateway's admin port?")
}

func TestTheTokenComesFromTheEnvironment(t *testing.T) {
	term, _ := startTerminal(t, "admin: {tokens: [{role: viewer, token: look}]}")
	t.Setenv("GATEWAY_ADMIN", term.admin)
	t.Setenv("GATEWAY_TOKEN", "")
	term.admin = ""
	term.fails("splits list", "GATEWAY_TOKEN")
	t.Setenv("GATEWAY_TOKEN", "look\n")
	term.succeeds("splits list")
	term.fails("splits stop s", "role")
}

func TestListsPageAndNamesComplete(t *testing.T) {
	t.Parallel()
	splits := "splits:\n"
	for i := range 205 {
		splits += fmt.Sprintf("  - {name: s%03d, match: {model: m%[1]d}, variants: [{name: only, backend: up}]}\n", i)
	}
	term, _ := startTerminal(t, splits)
	first := term.succeeds("splits list --sort name --limit 2 --json")
	term.succeeds("splits list --sort name --limit 1 --cursor "+gjson.Get(first, "next_cursor").Str, "s002 running", "There is more")
	if n := gjson.Get(term.succeeds("splits list --all --json"), "items.#").Int(); n != 205 {
		t.Errorf("--all gave %d splits", n)
	}
	shell := terminal{t: t}
	shell.expect(0, []string{"__complete", "splits", "stop", "--admin", term.admin, ""}, "s000 s001", "s204")
	shell.expect(0, []string{"__complete", "splits", "weight", "--admin", term.admin, "s007", ""}, "only")
}

func TestUsersTextCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	term, g := startTerminal(t, "splits: [{name: s, variants: [{name: a, backend: up}]}]")
	const text = "\x1b[2J\u009b\u202e\nStatus: forged"
	g.Admin(http.MethodPatch, "/splits/s", `{"description": "\u001b[2J\u009b\u202e\nStatus: forged"}`).Want(http.StatusOK)
	table, asJSON := term.succeeds("splits get s"), term.succeeds("splits get s --json")
	if strings.ContainsAny(table+asJSON, "\x1b\u009b\u202e") || strings.Contains(table, "\nStatus: forged") {
		t.Errorf("printed %q and %q", table, asJSON)
	}
	if got := gjson.Get(asJSON, "description").Str; got != text {
		t.Errorf("the JSON reads back as %q", got)
	}
}

func TestASplitShowsItsWarnings(t *testing.T) {
	t.Parallel()
	term, g := startTerminal(t, "splits: [{name: s, strategy: bandit, variants: [{name: a, backend: up}, {name: b, backend: up}]}]")
	for range 100 {
		g.Send("/", "{}").Want(http.StatusOK)
	}
	g.Await("/splits/s", "warnings.#", "1")
	term.succeeds("splits get s", "Warning: The bandit has had no reward")
}
