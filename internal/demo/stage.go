package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// Traffic is heavy while the stories unfold. It then ebbs to a share of that,
	// so that the demo can be left running.
	rush       = 90 * time.Second
	quietShare = 0.15
	// maxVisits bounds a story's requests in flight on a machine that cannot keep up.
	maxVisits = 256
	customers = 50000
)

// stage is what stories act through: the gateway's two ports and the terminal.
type stage struct {
	traffic, admin string
	client         *http.Client
	began          time.Time

	speaking sync.Mutex
	say      func(format string, args ...any)
}

func newStage(traffic, admin string, say func(string, ...any)) *stage {
	transport := &http.Transport{MaxIdleConnsPerHost: maxVisits, IdleConnTimeout: 30 * time.Second}
	return &stage{traffic: traffic, admin: admin, say: say, began: time.Now(), client: &http.Client{Transport: transport, Timeout: time.Minute}}
}

// sendTraffic brings a story's visitors at random moments.
func (s *stage) sendTraffic(ctx context.Context, story story) {
	var visits sync.WaitGroup
	defer visits.Wait()
	inFlight := make(chan struct{}, maxVisits)
	for next := time.Now(); pause(ctx, time.Until(next)); {
		if time.Since(next) > time.Second { // the machine slept
			next = time.Now()
		}
		next = next.Add(time.Duration(rand.ExpFloat64() / (story.rate * tide(time.Since(s.began))) * float64(time.Second)))
		inFlight <- struct{}{}
		visits.Go(func() {
			story.visit(ctx, s)
			<-inFlight
		})
	}
}

// tide is the share of its full rate that traffic has at an age.
func tide(age time.Duration) float64 {
	ebb := math.Exp(-max(0, age-rush).Minutes())
	return (quietShare + (1-quietShare)*ebb) * (1 + 0.15*math.Sin(age.Minutes()))
}

// pause waits for d and reports whether ctx is still going.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// reply is a successful answer of the gateway.
type reply struct {
	body         []byte
	predictionID string
}

func (r reply) get(path string) gjson.Result { return gjson.GetBytes(r.body, path) }

// call sends JSON, in the name of a customer unless that is empty.
func (s *stage) call(ctx context.Context, method, url, customer string, body []byte) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if customer != "" {
		request.Header.Set("X-Entity-Id", customer)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s: %s: %s", method, request.URL.Path, response.Status, answer)
	}
	return reply{body: answer, predictionID: response.Header.Get("X-Prediction-Id")}, err
}

// ask posts to the traffic port as one of the shop's customers. A failure is the gateway's to notice.
func (s *stage) ask(ctx context.Context, path string, body []byte) (r reply, answered bool) {
	r, err := s.call(ctx, http.MethodPost, s.traffic+path, fmt.Sprintf("customer-%05d", rand.IntN(customers)), body)
	return r, err == nil
}

// api calls a path of the admin API.
func (s *stage) api(ctx context.Context, method, path string, body []byte) (reply, error) {
	return s.call(ctx, method, s.admin+"/api/v1"+path, "", body)
}

// feedback is a verdict on an answer, by a customer or by the team that got a ticket.
type feedback struct {
	PredictionID string   `json:"prediction_id"`
	Reward       *float64 `json:"reward,omitempty"`
	Label        string   `json:"label,omitempty"`
}

// react sends feedback after the moment that a person would take.
func (s *stage) react(ctx context.Context, f feedback) {
	if pause(ctx, around(700*time.Millisecond)) {
		s.ask(ctx, "/_gateway/feedback", encode(f))
	}
}

// coin returns a reward of 1 with the given chance, else 0.
func coin(chance float64) *float64 {
	if rand.Float64() < chance {
		return new(1.0)
	}
	return new(0.0)
}

// encode takes only this package's own values, which all have a JSON form.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}
