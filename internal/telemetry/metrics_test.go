package telemetry

import (
	"context"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

var (
	current = Labels{Split: "chat", Variant: "current", Backend: "hosted", Model: "large", Protocol: split.OpenAI}
	concise = Labels{Split: "chat", Variant: "concise", Backend: "hosted", Model: "small", Protocol: split.OpenAI}
	plan    = &split.Plan{Split: "chat", Arms: []split.Arm{{Name: "current", Revision: "r0"}, {Name: "concise", Revision: "r1"}}}
)

// answered is a success of the variant "concise".
func answered() *split.Prediction {
	return &split.Prediction{
		Time: time.Now(), Plan: plan, Arm: 1, ServedBy: 1, Reason: split.ReasonSticky, Entity: []byte("ada"),
		Odds:    &split.Odds{Variants: []string{"current", "concise"}, P: []float64{0.75, 0.25}},
		Outcome: split.Success, Status: 200, Latency: 250 * time.Millisecond, FirstToken: 40 * time.Millisecond,
		Usage: split.Usage{Known: true, Input: 100, Cached: 30, Output: 20}, Cost: 0.0005, CostKnown: true,
	}
}

// start sets up telemetry with the given variables, as NAME=VALUE.
func start(t *testing.T, env ...string) *Telemetry {
	t.Helper()
	setenv(t, env...)
	tel, err := Start(t.Context(), "1.2.3")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tel.Shutdown(context.Background()) })
	return tel
}

func scrape(t *testing.T, tel *Telemetry) string {
	t.Helper()
	w := httptest.NewRecorder()
	tel.Handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatalf("/metrics answered %d: %s", w.Code, w.Body)
	}
	return w.Body.String()
}

// sum adds the samples of a query: a metric's name, then labels that they must have.
func sum(page, query string) (total float64, found bool) {
	words := strings.Fields(query)
lines:
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, words[0]+"{") && !strings.HasPrefix(line, words[0]+" ") {
			continue
		}
		for _, label := range words[1:] {
			if !strings.Contains(line, label) {
				continue lines
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		total, found = total+value, true
	}
	return total, found
}

func wantSamples(t *testing.T, tel *Telemetry, want map[string]float64) {
	t.Helper()
	page := scrape(t, tel)
	for query, value := range want {
		if got, found := sum(page, query); !found || got != value {
			t.Errorf("%s = %v (found: %v), want %v", query, got, found, value)
		}
	}
}

func TestRequestsAreCountedByHowTheyEnded(t *testing.T) {
	tel := start(t)
	s := tel.Series(concise)
	s.Observe(answered())
	s.Observe(answered())
	s.Observe(&split.Prediction{Outcome: split.Error, Failure: split.BadStatus, Status: 429, Latency: time.Hour})
	s.Observe(&split.Prediction{Outcome: split.Error, Failure: split.TimedOut, Status: 504})
	s.Observe(&split.Prediction{Outcome: split.Cancelled})
	s.Observe(&split.Prediction{Outcome: split.Cancelled, Failure: split.TimedOut})
	s.Observe(&split.Prediction{Outcome: split.Success, Status: 200, Reason: split.ReasonShadow})
	tel.Refused("missing_entity")
	wantSamples(t, tel, map[string]float64{
		`turnout_requests_total split="chat" variant="concise" outcome="success"`: 2,
		`turnout_requests_total outcome="error"`:                                  2,
		`turnout_requests_total outcome="cancelled"`:                              2,
		`turnout_errors_total error_type="timeout"`:                               1,
		`turnout_errors_total`:                                                    2,
		`turnout_refusals_total code="missing_entity"`:                            1,
		`turnout_cost_usd_total`:                                                  0.001,
		`turnout_cached_tokens_total`:                                             60,
		`turnout_shadow_duration_seconds_count`:                                   1,

		`http_server_request_duration_seconds_count`:                                  6,
		`http_server_request_duration_seconds_sum http_response_status_code="200"`:    0.5,
		`http_server_request_duration_seconds_bucket outcome="success" le="0.1"`:      0,
		`http_server_request_duration_seconds_bucket outcome="success" le="0.25"`:     2,
		`http_server_request_duration_seconds_bucket error_type="429" le="600"`:       0,
		`http_server_request_duration_seconds_bucket error_type="429" le="+Inf"`:      1,
		`gen_ai_client_token_usage_sum gen_ai_token_type="input"`:                     200,
		`gen_ai_client_token_usage_sum gen_ai_token_type="output"`:                    40,
		`gen_ai_client_operation_duration_seconds_count gen_ai_request_model="small"`: 3,
		`gen_ai_client_operation_time_to_first_chunk_seconds_sum`:                     0.08,
	})
}

func TestFallbackChargesTheErrorToOneVariantAndTheTokensToTheOther(t *testing.T) {
	tel := start(t)
	control := tel.Series(current)
	p := answered()
	p.ServedBy, p.Outcome, p.Failure = 0, split.Error, split.NoConnection
	tel.Series(concise).Observe(p)
	wantSamples(t, tel, map[string]float64{
		`turnout_errors_total variant="concise" error_type="connection"`: 1,
		`turnout_fallbacks_total variant="concise"`:                      1,
		`turnout_cost_usd_total variant="concise"`:                       0,
		`turnout_requests_total variant="current"`:                       0,
		`turnout_cost_usd_total variant="current"`:                       0.0005,
		`gen_ai_client_token_usage_sum variant="current"`:                120,
	})
	runtime.KeepAlive(control)
}

func TestConcurrentRequestsAreAllCounted(t *testing.T) {
	tel := start(t)
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for status := 400; status < 450; status++ {
				tel.Series(concise).Observe(&split.Prediction{Outcome: split.Error, Failure: split.BadStatus, Status: status})
			}
		})
	}
	scrape(t, tel)
	clients.Wait()
	wantSamples(t, tel, map[string]float64{`turnout_errors_total`: 400, `http_server_request_duration_seconds_count error_type="404"`: 8})
}

func TestSeriesThatLookAlikeDoNotBreakTheScrape(t *testing.T) {
	tel := start(t)
	for _, l := range []Labels{{Backend: "b"}, {Backend: "b", Protocol: split.HTTP}, {Backend: "b", Model: "m\"\n"}, {Backend: "b", Protocol: split.OpenAI}} {
		tel.Series(l).Observe(&split.Prediction{Outcome: split.Success, Status: 200})
	}
	wantSamples(t, tel, map[string]float64{`turnout_requests_total`: 4})
}

func TestOnlySeriesOutOfUseAreDropped(t *testing.T) {
	tel := start(t)
	tel.series.linger = 0
	kept := tel.Series(current)
	kept.Observe(&split.Prediction{Outcome: split.Success})
	tel.Series(concise).Observe(answered())
	testenv.Eventually(t, "the unused series to go", func() bool {
		runtime.GC()
		return !strings.Contains(scrape(t, tel), "concise")
	})
	wantSamples(t, tel, map[string]float64{`turnout_requests_total variant="current"`: 1})
	runtime.KeepAlive(kept)
}

func TestGaugesShowTheWatchedState(t *testing.T) {
	tel := start(t)
	tel.Watch(func(context.Context) State {
		return State{StoreUp: true, Dropped: 7, BudgetSpent: new(0.5), BudgetLeft: new(4.5), Retention: time.Hour, Splits: []SplitState{{
			Name: "chat", Running: true, Canary: &CanaryState{State: "rolled_back", Stage: 2},
			Variants: []VariantState{{Name: "current", Share: new(1.0), Rewards: 3, RewardMean: new(0.5)}, {Name: "concise"}},
		}}}
	})
	wantSamples(t, tel, map[string]float64{
		`turnout_store_up`: 1, `turnout_config_reload_success`: 0, `turnout_records_dropped_total`: 7,
		`turnout_budget_left_usd`: 4.5, `turnout_retention_seconds`: 3600,
		`turnout_canary_state state="rolled_back"`: 1, `turnout_canary_state`: 1, `turnout_canary_stage`: 2,
		`turnout_variant_share_ratio variant="current"`: 1, `turnout_variant_reward_mean`: 0.5,
	})
	if page := scrape(t, tel); strings.Contains(page, "concise") {
		t.Error("an unknown share or reward is exported as a number")
	}
}

func TestTheRequestPathDoesNotAllocate(t *testing.T) {
	tel := start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+listen(t, "http/protobuf").url, "OTEL_TRACES_SAMPLER=always_off")
	s, p, method, parent := tel.Series(concise), answered(), []byte("POST"), []byte(sampledParent)
	allocations := testing.AllocsPerRun(1000, func() {
		span := tel.StartSpan(method, parent, nil, p.Time)
		span.Call(concise)
		s.Observe(p)
		span.End(concise, p, nil)
	})
	if allocations != 0 {
		t.Errorf("an unsampled request allocates %v times", allocations)
	}
}
