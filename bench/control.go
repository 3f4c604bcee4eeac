package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

const controlSplits = 1000

func init() {
	register("control", "start, idle cost and admin calls with 1,000 splits", func(b *bench) error {
		var lines [][]string
		for _, store := range []string{"embedded", "redis"} {
			if !b.wants(store) {
				continue
			}
			figures, err := controlMeasure(b, store)
			if err != nil {
				return fmt.Errorf("%s: %w", store, err)
			}
			line := []string{store}
			for _, value := range figures {
				line = append(line, figure(value))
			}
			lines = append(lines, line)
			b.stopAll()
		}
		printTable("1,000 splits", []string{
			"Store", "Ready ms", "Idle % of a core", "Memory MB", "List of 200 ms", "Sort by requests ms", "Set a weight ms",
		}, lines)
		return nil
	})
}

func controlMeasure(b *bench, store string) ([]float64, error) {
	config, err := controlConfig(b, store)
	if err != nil {
		return nil, err
	}
	if _, err := b.gatewayBinary(); err != nil { // built before the clock starts
		return nil, err
	}
	began := time.Now()
	g, err := b.startGateway(gatewayOptions{config: config})
	if err != nil {
		return nil, err
	}
	figures := []float64{time.Since(began).Seconds() * 1000}
	for i := range controlSplits {
		if err := b.call(http.MethodPost, fmt.Sprintf("http://%s/%04d", g.addr, i), []byte(`{"user": "u"}`), nil); err != nil {
			return nil, err
		}
	}
	time.Sleep(2 * time.Second)
	const idle = 5 * time.Second
	before, _ := usageOf(g.process)
	time.Sleep(idle)
	after, memory := usageOf(g.process)
	figures = append(figures, 100*(after-before).Seconds()/idle.Seconds(), float64(memory)/1e6)
	calls, err := controlCalls(b, g)
	return append(figures, calls...), err
}

func controlConfig(b *bench, store string) (string, error) {
	backends, err := b.startBackend(backendOptions{})
	if err != nil {
		return "", err
	}
	var config strings.Builder
	if store == "redis" {
		_, addr, err := b.startRedis(loadCore)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&config, "store: {redis: 'redis://%s'}\n", addr)
	}
	fmt.Fprintf(&config, "backends: {a: {url: 'http://%s'}, b: {url: 'http://%s'}}\nsplits:\n", backends[0], backends[1])
	for i := range controlSplits {
		fmt.Fprintf(&config, "  - {name: s%d, match: {path_prefix: /%04d}, sticky: true, variants: [{name: a, backend: a}, {name: b, backend: b}]}\n", i, i)
	}
	return config.String(), nil
}

// controlCalls returns the median time of each admin call, in milliseconds.
func controlCalls(b *bench, g *gateway) ([]float64, error) {
	var medians []float64
	for _, call := range [][2]string{
		{http.MethodGet, "/splits?limit=200"}, {http.MethodGet, "/splits?sort=-total_requests"}, {http.MethodPatch, "/splits/s1/variants/b"},
	} {
		var times []float64
		for i := range 21 {
			var body []byte
			if call[0] == http.MethodPatch {
				body = fmt.Appendf(nil, `{"weight": 0.%02d}`, i)
			}
			began := time.Now()
			if err := b.call(call[0], g.admin+"/api/v1"+call[1], body, nil); err != nil {
				return nil, err
			}
			times = append(times, time.Since(began).Seconds()*1000)
		}
		medians = append(medians, median(times))
	}
	return medians, nil
}
