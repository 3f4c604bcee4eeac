package main

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/telemetry"
)

func init() { register("telemetry", "counting a request, and scraping /metrics", timeTelemetry) }

func timeTelemetry(b *bench) error {
	t, err := telemetry.Start(b.ctx, "bench")
	if err != nil {
		return err
	}
	defer t.Shutdown(b.ctx)
	p := &split.Prediction{
		Outcome: split.Success, Status: http.StatusOK, Latency: 800 * time.Millisecond,
		Usage: split.Usage{Known: true, Input: 250, Output: 160}, Cost: 0.002, CostKnown: true,
	}
	timed := func(times int, work func()) time.Duration {
		rounds := make([]float64, b.rounds)
		for i := range rounds {
			began := time.Now()
			for range times {
				work()
			}
			rounds[i] = float64(time.Since(began)) / float64(times)
		}
		return time.Duration(median(rounds))
	}
	var series []*telemetry.Series
	var rows [][]string
	for _, variants := range []int{2, 200, 2000} {
		for i := len(series); i < variants; i++ {
			series = append(series, t.Series(telemetry.Labels{Split: strconv.Itoa(i / 2), Variant: strconv.Itoa(i % 2), Backend: "a", Protocol: split.OpenAI}))
			series[i].Observe(p)
		}
		took := timed(1, func() {
			t.Handler().ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(b.ctx, http.MethodGet, "/metrics", nil))
		})
		rows = append(rows, []string{"Scrape " + strconv.Itoa(variants) + " LLM variants", took.Round(10 * time.Microsecond).String()})
	}
	rows = append(rows, []string{"Count a request with tokens and cost", timed(5e6, func() { series[0].Observe(p) }).String()})
	runtime.KeepAlive(series)
	printTable("Telemetry", []string{"Work", "Time"}, rows)
	return nil
}
