package browser

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/turnout-gateway/turnout/internal/testenv"
)

// Tab is a page that a test uses as a person would. Whatever it writes to the
// console fails the test, a breach of the content security policy included.
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// Open starts a browser that lasts as long as the test.
func Open(t testing.TB) *Tab {
	t.Helper()
	ctx, stop, err := Start(context.Background(), testenv.Program(t, "chromium"))
	if err != nil {
		t.Fatal(err)
	}
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// The browser logs each call that the API refuses, and gives advice at the level debug.
			if refused := m.Source == "network" && strings.Contains(m.URL, "/api/v1/"); !refused && m.Type != chromedp.ConsoleDebug {
				t.Errorf("the console has %v (%s:%d)", m, m.URL, m.Line+1)
			}
		}
	})
	t.Cleanup(func() {
		stop()
		listening.Wait()
	})
	tab := &Tab{t, ctx}
	tab.Do(Send(emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	return tab
}

// For returns the same tab, reporting to a subtest.
func (tab *Tab) For(t testing.TB) *Tab { return &Tab{t, tab.ctx} }

// Do runs steps, and ends the test if one fails.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	run(tab, chromedp.Steps(steps...))
}

func run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, 2*testenv.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

// Eval returns the value of an expression, awaited and as text.
func (tab *Tab) Eval(expression string) string {
	tab.t.Helper()
	return run(tab, chromedp.Evaluate[string](fmt.Sprintf("(async () => String(await (%s)))()", expression), chromedp.EvalAwaitPromise))
}

// Await waits until an expression is true.
func (tab *Tab) Await(expression string) {
	tab.t.Helper()
	happened := false
	defer func() {
		if !happened {
			tab.t.Logf("the page says:\n%s", tab.Eval("document.body.innerText"))
		}
	}()
	testenv.Eventually(tab.t, expression, func() bool {
		happened = tab.Eval("!!("+expression+")") == "true"
		return happened
	})
}

// holding is the expression for the first element of a selector that holds a text.
func holding(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, text)
}

// See waits until an element of the selector holds the text.
func (tab *Tab) See(selector, text string) {
	tab.t.Helper()
	tab.Await(holding(selector, text))
}

// Press focuses an element that holds the text, and presses Enter.
func (tab *Tab) Press(selector, text string) {
	tab.t.Helper()
	tab.See(selector, text)
	tab.Eval(holding(selector, text) + ".focus()")
	tab.Type("\r")
}

// Type sends keys to whatever has the focus.
func (tab *Tab) Type(keys string) {
	tab.t.Helper()
	tab.Do(chromedp.KeyEvent(keys))
}

// Prefer sets the system's colour scheme.
func (tab *Tab) Prefer(scheme string) {
	tab.t.Helper()
	tab.Do(Send(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
}
