package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
)

// ledgerRecent is how many of the newest predictions feedback is spread over.
const ledgerRecent = 1_000_000

func (r *ledgerRun) feedback() error {
	rewarded := make([]atomic.Bool, len(r.ids))
	for _, c := range []struct {
		work               string
		connections, items int
	}{{"Feedback, one per call, 64 connections", 64, 1}, {"Feedback in batches of 1,000", 2, 1000}} {
		start := time.Now()
		sent, err := r.sendFeedback(c.connections, c.items, rewarded)
		if err == nil {
			err = r.awaitRewards(rewarded)
		}
		if err != nil {
			return err
		}
		r.report(c.work+", until all is counted", "%s items/s", figure(float64(sent)/time.Since(start).Seconds()))
	}
	return nil
}

// sendFeedback rewards random recent predictions through the traffic port, and returns how many items that took.
func (r *ledgerRun) sendFeedback(connections, items int, rewarded []atomic.Bool) (int64, error) {
	var sent atomic.Int64
	var senders errgroup.Group
	client, end := &fasthttp.HostClient{Addr: r.gateway.addr}, time.Now().Add(cmp.Or(r.duration, 3*time.Second))
	for range connections {
		senders.Go(func() error {
			var request fasthttp.Request
			var response fasthttp.Response
			request.Header.SetMethod(http.MethodPost)
			request.SetRequestURI("http://" + r.gateway.addr + "/_gateway/feedback")
			for body := []byte(nil); time.Now().Before(end); sent.Add(int64(items)) {
				body = append(body[:0], '[')
				for range items {
					i := rand.IntN(len(r.ids))
					rewarded[i].Store(true)
					body = fmt.Appendf(body, `{"prediction_id":%q,"reward":%d},`, r.ids[i], rand.IntN(2))
				}
				body[len(body)-1] = ']'
				request.SetBodyRaw(body)
				if err := client.Do(&request, &response); err != nil {
					return err
				}
				if gjson.GetBytes(response.Body(), "accepted").Int() != int64(items) {
					return fmt.Errorf("feedback was refused: %.200s", response.Body())
				}
			}
			return nil
		})
	}
	err := senders.Wait()
	return sent.Load(), err
}

// awaitRewards waits until the metrics count each rewarded prediction once.
func (r *ledgerRun) awaitRewards(rewarded []atomic.Bool) error {
	want := 0
	for i := range rewarded {
		if rewarded[i].Load() {
			want++
		}
	}
	var metrics struct{ Total struct{ Rewards int } }
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if err := r.call(http.MethodGet, r.gateway.admin+"/api/v1/splits/chat/metrics", nil, &metrics); err != nil || metrics.Total.Rewards == want {
			return err
		}
	}
	return fmt.Errorf("%d rewards were counted, not %d", metrics.Total.Rewards, want)
}
