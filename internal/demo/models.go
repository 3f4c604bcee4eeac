package demo

import (
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// simulator stands in for an OpenAI-style API and for a KServe model server.
func simulator() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+chatPath, complete)
	mux.HandleFunc("POST /v1/models/{call}", predict)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Simulated", "true")
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	})
}

// around returns a log-normal duration with the given median.
func around(median time.Duration) time.Duration {
	return time.Duration(float64(median) * math.Exp(0.3*rand.NormFloat64()))
}

// model is a simulated classic model.
type model struct {
	latency time.Duration
	// failures is the share of requests on which it throws.
	failures float64
	// predict returns the JSON of its prediction for an instance.
	predict func(instance gjson.Result) []byte
}

var models = map[string]model{
	"fraud-v12":       {latency: 22 * time.Millisecond, failures: 0.002, predict: score},
	"fraud-v13":       {latency: 20 * time.Millisecond, failures: 0.15, predict: score},
	"cross-encoder":   {latency: 85 * time.Millisecond, failures: 0.003, predict: score},
	"distilled":       {latency: 38 * time.Millisecond, predict: score},
	"best-sellers":    {latency: 6 * time.Millisecond, predict: recommend(0)},
	"bought-together": {latency: 14 * time.Millisecond, predict: recommend(0.4)},
	"two-tower":       {latency: 31 * time.Millisecond, predict: recommend(0.85)},
	"keywords":        {latency: 4 * time.Millisecond, predict: classify(0.75)},
	"embeddings":      {latency: 27 * time.Millisecond, predict: classify(0.95)},
}

func score(gjson.Result) []byte { return encode(math.Round(rand.Float64()*1000) / 1000) }

// recommend knows the best product for a share of requests, and guesses for the rest.
func recommend(skill float64) func(gjson.Result) []byte {
	return func(viewed gjson.Result) []byte {
		if rand.Float64() < skill {
			return encode(goesWith(viewed.Str))
		}
		return encode(pick(products))
	}
}

// classify knows the right team for a share of tickets, and guesses for the rest.
func classify(skill float64) func(gjson.Result) []byte {
	return func(ticket gjson.Result) []byte {
		if t, known := topicOf(ticket.Str); known && rand.Float64() < skill {
			return encode(t.team)
		}
		return encode(pick(topics).team)
	}
}

func predict(w http.ResponseWriter, r *http.Request) {
	m, known := models[strings.TrimSuffix(r.PathValue("call"), ":predict")]
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil || !known:
		http.Error(w, `{"error": "the simulator has no such model"}`, http.StatusNotFound)
	case !pause(r.Context(), around(m.latency)):
	case rand.Float64() < m.failures:
		http.Error(w, `{"error": "simulated: the model threw an exception"}`, http.StatusInternalServerError)
	default:
		_, _ = io.WriteString(w, `{"predictions": [`+string(m.predict(gjson.GetBytes(body, "instances.0")))+"]}\n")
	}
}
