package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/e2e/browser"
	"github.com/turnout-gateway/turnout/e2e/harness"
)

// The parts share a browser, which is slow to start, and each begins where the last one ended.
func TestDashboard(t *testing.T) {
	t.Parallel()
	tab := browser.Open(t)
	s := startShowcase(t)
	tab.Do(chromedp.EmulateViewport(1280, 500), chromedp.Navigate(s.AdminURL))
	for _, part := range []struct {
		name string
		run  func(*testing.T, *browser.Tab, *showcase)
	}{
		{"a viewer signs in and sees no action", viewerSeesNoAction},
		{"every page keeps text as text and fits a phone", everyPageRenders},
		{"the keyboard reads a chart", keyboardReadsAChart},
		{"an update disturbs nothing", updateDisturbsNothing},
		{"an admin acts after confirming", adminActs},
		{"themes", themesSwitch},
		{"sentences claim no more than the evidence", sentencesFollowTheEvidence},
		{"the fields that it reads are in the API", readsOnlyTheAPI},
		{"empty and failing", emptyAndFailing},
	} {
		if !t.Run(part.name, func(t *testing.T) { part.run(t, tab.For(t), s) }) {
			return
		}
	}
}

func openPage(tab *browser.Tab, path, heading string) {
	tab.Eval(fmt.Sprintf("new Promise((done) => { location.hash = %q; setTimeout(done); })", path))
	tab.See("h1", heading)
}

func viewerSeesNoAction(t *testing.T, tab *browser.Tab, s *showcase) {
	tab.See("h1", "asks for a token")
	tab.Type("wröng\r")
	tab.See("[role=alert]", "does not know that token")
	tab.Eval("document.activeElement.select()")
	tab.Type(viewerToken + "\r")
	tab.See("footer", "your role is viewer")
	for _, page := range [][2]string{
		{"/splits/chat", "new beat old"}, {"/splits/ranker", "fast is on trial"}, {"/experiments/" + s.experiment, "new beat old"},
		{"/proposals", "1 proposal is waiting"}, {"/proposals/" + s.proposal, "unless someone vetoes it"},
	} {
		openPage(tab, page[0], page[1])
		if buttons := tab.Eval("[...document.querySelectorAll('main button')].map((b) => b.textContent)"); buttons != "" {
			t.Errorf("%s offers a viewer %s", page[0], buttons)
		}
	}
	openPage(tab, "/predictions/"+s.prediction, "answered in")
	tab.See("main", "Only an admin can read them")

	tab.Press("button", "Sign out")
	tab.See("h1", "asks for a token")
	tab.Type(adminToken + "\r")
	tab.See("footer", "your role is admin")
}

func everyPageRenders(t *testing.T, tab *browser.Tab, s *showcase) {
	tab.Do(chromedp.EmulateViewport(360, 700))
	for _, page := range []struct{ path, heading, selector, text string }{
		{"/", "v2 was rolled back and new won its experiment.", "td", markup},
		{"/splits/chat", "higher reward", ".detail", markup},
		{"/splits/fraud", "v2 was rolled back: its error rate was 100%, against 0% for v1.", ".interval", "margin +1 pp"},
		{"/splits/shelf", "still exploring", ".legend", "clever"},
		{"/splits/writer", "unless someone vetoes it", "blockquote", markup},
		{"/experiments", "new beat old", ".entries", "thumbs"},
		{"/experiments/" + s.experiment, "higher reward", "main:has(.band) dd", markup},
		{"/comparisons", "1 pair", ".entries", "1 scenario"},
		{"/comparisons/" + s.comparison, "1 pair", ".answer + .answer", markup},
		{"/proposals", "1 proposal is waiting", ".gauge", "of 30m left"},
		{"/proposals/" + s.proposal, "the proposed system_prompt", "pre", markup},
		{"/predictions", "chat has taken 300 requests, and none failed.", "td", markup},
		{"/predictions/" + s.prediction, "answered in", "pre", markup},
		{"/evidence", "", ".entries a", "new beat old"},
		{"/splits/%3Cb%20id=injected%3E", "<b id=injected>", "a", "See all splits"},
		{"/nowhere", "There is no such page.", "a", "See all splits"},
	} {
		openPage(tab, page.path, page.heading)
		tab.See(page.selector, page.text)
		if fault := tab.Eval(`document.querySelector('#injected, main img')?.outerHTML
			?? document.body.innerText.match(/.*(undefined|NaN|\[object|\uFDD0).*/)?.[0]
			?? (document.documentElement.scrollWidth > document.documentElement.clientWidth ? 'it scrolls sideways' : '')`); fault != "" {
			t.Errorf("%s: %s", page.path, fault)
		}
	}
	tab.Do(chromedp.EmulateViewport(1280, 500))
}

func keyboardReadsAChart(_ *testing.T, tab *browser.Tab, _ *showcase) {
	openPage(tab, "/", "rolled back")
	tab.Press("td a", "fraud")
	tab.See("h1", "its error rate")
	tab.Await("document.activeElement.matches('main')")
	tab.Await("document.querySelector('[role=slider]')")
	for tab.Eval("document.activeElement.matches('[role=slider], footer a')") != "true" {
		tab.Type(kb.Tab)
	}
	tab.Type(kb.Home)
	tab.Await("document.activeElement.ariaValueNow === '0' && document.activeElement.querySelector('.readout')?.textContent.includes('v1')")
	tab.Type(kb.Escape)
	tab.Await("!document.querySelector('.readout')")
}

func updateDisturbsNothing(t *testing.T, tab *browser.Tab, s *showcase) {
	const state = "[document.activeElement.ariaLabel, document.activeElement.value, document.activeElement.selectionStart, scrollY > 0]"
	openPage(tab, "/", "rolled back")
	tab.Eval("document.querySelector('[type=search]').focus()")
	tab.Type("canary " + kb.ArrowLeft)
	tab.See("h2", "2 splits")
	s.Admin(http.MethodPost, "/splits/ranker/canary/pause", "").Want(t, http.StatusOK)
	tab.See(".attention", "fast is paused")
	if got := tab.Eval(state); got != "Search splits,canary ,6,true" {
		t.Errorf("after an update the focus, text, caret and scroll are %q", got)
	}

	openPage(tab, "/predictions", "chat has taken")
	tab.Eval("document.querySelector('[type=search]').focus()")
	tab.Type("</b>299")
	tab.Await("document.querySelectorAll('tbody tr').length === 2") // the request and its shadow
	tab.Press("td a", "")
	tab.See("dd", markup+"299")
}

func adminActs(t *testing.T, tab *browser.Tab, s *showcase) {
	const closed = "!document.querySelector('dialog')"
	is := func(path, field, want string) {
		t.Helper()
		if got := s.Admin(http.MethodGet, path, "").Get(field).String(); got != want {
			t.Fatalf("%s of %s is %q, want %q", field, path, got, want)
		}
	}
	openPage(tab, "/splits/chat", "new beat old")
	tab.Press("button", "Stop")
	tab.See("dialog", "All of its traffic goes to old")
	tab.Type(kb.Escape)
	tab.Await(closed + " && document.activeElement.textContent === 'Stop'")
	is("/splits/chat", "status", "running")

	for _, action := range []struct{ page, heading, button, asks, keys, path, field, want, then string }{
		{"/splits/chat", "new beat old", "Set share", "now 50%", "25\t<i>a&b", "/splits/chat", "variants.#.share", "[0.25,0.75,0]", "Why: <i>a&b"},
		{"/splits/chat", "new beat old", "Stop", "Stop chat?", "", "/splits/chat", "status", "stopped", "old answers everything"},
		{"/splits/ranker", "fast is paused", "Promote", "Promote fast?", "", "/splits/ranker", "canary_status.state", "promoted", "by hand, before its guardrails had passed"},
		{"/splits/ranker", "fast was promoted", "Roll back", "Roll back fast?", "", "/splits/ranker", "canary_status.state", "rolled_back", "fast was rolled back by hand."},
		// The first Enter is refused: a veto needs a reason.
		{"/proposals/" + s.proposal, "vetoes it", "Veto", "ends for good", "\rrisky", "/proposals/" + s.proposal, "status", "vetoed", "risky"},
	} {
		openPage(tab, action.page, action.heading)
		tab.Press("main button", action.button)
		tab.See("dialog", action.asks)
		tab.Type(action.keys + "\r")
		tab.Await(closed)
		is(action.path, action.field, action.want)
		tab.See("main", action.then)
	}

	openPage(tab, "/splits/shelf", "bandit")
	tab.Press("main button", "Stop")
	s.Admin(http.MethodDelete, "/splits/shelf", "").Want(t, http.StatusNoContent)
	tab.Type("too late\r")
	tab.See("dialog [role=alert]", "Nothing was changed")
	tab.Await("document.activeElement.value === 'too late'")
	tab.Press("dialog button", "Cancel")
	tab.Await(closed)
}

func themesSwitch(_ *testing.T, tab *browser.Tab, _ *showcase) {
	const isDark = "parseInt(getComputedStyle(document.documentElement).backgroundColor.slice(4)) < 128"
	tab.Prefer("light")
	tab.Await("!(" + isDark + ")")
	tab.Prefer("dark")
	tab.Await(isDark)
	tab.Press("button", "Light")
	tab.Do(chromedp.Reload())
	tab.See("button", "Dark")
	tab.Await("!(" + isDark + ")")
}

func readsOnlyTheAPI(t *testing.T, _ *browser.Tab, s *showcase) {
	schemas := s.Admin(http.MethodGet, "/openapi.json", "").Get("components.schemas")
	types := regexp.MustCompile(`(?s)@typedef \{\{(.*?)\}\} (\w+)`).FindAllStringSubmatch(harness.Do(http.MethodGet, s.AdminURL+"/types.js", "").Body, -1)
	if len(types) < 20 {
		t.Fatalf("types.js has only %d types", len(types))
	}
	for _, typedef := range types {
		name := strings.Replace(typedef[2], "Page", "PageSplit", 1)
		for _, field := range regexp.MustCompile(`(\w+)\??: `).FindAllStringSubmatch(typedef[1], -1) {
			if !schemas.Get(name + ".properties." + gjson.Escape(field[1])).Exists() {
				t.Errorf("the API's %s has no %s", name, field[1])
			}
		}
	}
}

func emptyAndFailing(t *testing.T, tab *browser.Tab, _ *showcase) {
	bad := harness.StartBackend(t, harness.Answer(http.StatusInternalServerError, `{}`))
	g := harness.Start(t, fmt.Sprintf("backends: {bad: {url: %q}}\n", bad.URL))
	tab.Do(chromedp.Navigate(g.AdminURL))
	for _, page := range [][2]string{
		{"/experiments", "No experiment"}, {"/comparisons", "No comparison"}, {"/proposals", "No proposal"},
		{"/predictions", "no predictions"}, {"/evidence", "no evidence"}, {"/", "no splits yet"},
	} {
		openPage(tab, page[0], page[1])
		tab.See(".empty", "")
	}

	g.Admin(http.MethodPost, "/splits", `{"name": "first", "variants": [{"name": "only", "backend": "bad"}]}`).Want(t, http.StatusCreated)
	g.Admin(http.MethodPost, "/splits/first/deploy", "").Want(t, http.StatusOK)
	for range 6 {
		g.Send("/", `{}`)
	}
	tab.See("h1", "1 problem needs a person now.")
	tab.See(".attention", "only failed 100% of its 6 requests")

	g.Stop()
	tab.See("[role=alert]", "The gateway does not answer. What you see is from")
	tab.See("td a", "first")
	openPage(tab, "/evidence", "The gateway does not answer.")
	g.Start()
	tab.See("h1", "no evidence")
}
