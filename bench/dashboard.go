package main

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/turnout-gateway/turnout/e2e/browser"
)

const dashboardLoads = 7

func init() { register("dashboard", "the dashboard", timeDashboard) }

// watchList notes when the frame that has the list of all splits has been drawn.
const watchList = `window.listShown = new Promise((resolve) => new MutationObserver((_, observer) => {
	const list = document.querySelector('section:has(tbody tr)');
	if (!list) return;
	observer.disconnect();
	requestAnimationFrame(() => setTimeout(() => resolve({list: performance.now(), title: list.ariaLabel})));
}).observe(document, {childList: true, subtree: true}))`

const readTimes = `new Promise((resolve) => new PerformanceObserver((entries) => {
	const [paint] = entries.getEntriesByName('first-contentful-paint');
	if (paint) resolve(listShown.then((shown) => ({...shown, paint: paint.startTime})));
}).observe({type: 'paint', buffered: true}))`

// dashboardLoad has milliseconds from the start of the navigation.
type dashboardLoad struct {
	Paint float64 `json:"paint"`
	List  float64 `json:"list"`
	Title string  `json:"title"`
}

func timeDashboard(b *bench) error {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(b.ctx, 3*time.Minute)
	defer cancel()
	tab, stop, err := browser.Start(ctx, program)
	if err != nil {
		return err
	}
	defer stop()
	err = chromedp.Do(tab, chromedp.EmulateViewport(1280, 900),
		browser.Send(page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: watchList}),
		browser.Send(network.SetCacheDisabled, network.SetCacheDisabledParams{CacheDisabled: true}))
	if err != nil {
		return err
	}
	g := b.newGrid("Opening the overview", fmt.Sprintf("Headless Chromium with its cache off, sharing two cores with the gateway; the median of %d loads. "+
		"Each split has had a request. The page reads every split, and draws the first 25 rows.", dashboardLoads))
	for _, splits := range []int{200, 1000} {
		g.column(fmt.Sprint(splits), figure(float64(splits))+" splits", func() error { return b.loadDashboard(tab, g, splits) })
	}
	return g.print(len(g.columns))
}

func (b *bench) loadDashboard(tab context.Context, g *grid, splits int) error {
	gateway, err := b.startListedSplits(splits)
	if err != nil {
		return err
	}
	var paints, lists []float64
	for range dashboardLoads {
		if err := chromedp.Do(tab, chromedp.Navigate("about:blank"), chromedp.Navigate(gateway.admin)); err != nil {
			return err
		}
		load, err := chromedp.Run(tab, chromedp.Evaluate[dashboardLoad](readTimes, chromedp.EvalAwaitPromise))
		if err != nil {
			return err
		}
		if want := figure(float64(splits)) + " splits"; load.Title != want {
			return fmt.Errorf("the list is headed %q, not %q", load.Title, want)
		}
		paints, lists = append(paints, load.Paint), append(lists, load.List)
	}
	g.set("First paint, ms", median(paints))
	g.set("The list is shown, ms", median(lists))
	return nil
}

func (b *bench) startListedSplits(splits int) (*gateway, error) {
	backends, err := b.startBackend(backendOptions{})
	if err != nil {
		return nil, err
	}
	var config strings.Builder
	fmt.Fprintf(&config, "backends: {a: {url: 'http://%s'}, b: {url: 'http://%s'}}\nsplits:\n", backends[0], backends[1])
	for i := range splits {
		fmt.Fprintf(&config, "  - {name: s%04d, match: {path_prefix: /%04[1]d}, variants: [{name: a, backend: a}, {name: b, backend: b}]}\n", i)
	}
	gateway, err := b.startGateway(gatewayOptions{config: config.String(), cores: bothCores})
	for i := 0; i < splits && err == nil; i++ {
		err = b.call(http.MethodPost, fmt.Sprintf("http://%s/%04d", gateway.addr, i), []byte(`{}`), nil)
	}
	time.Sleep(time.Second) // for the counts to be stored
	return gateway, err
}
