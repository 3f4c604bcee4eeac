package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
)

func (r *storeRun) feedback(gw *gateway) {
	r.rewarded = make([]bool, len(r.ids))
	traffic := "http://" + gw.addr + "/_gateway/feedback"
	for _, c := range []struct {
		work, url          string
		connections, items int
	}{
		{"Feedback, one per call on 64 connections", traffic, 64, 1},
		{"API: the same", gw.admin + "/api/v1/feedback", 64, 1},
		{"Feedback in batches of 1,000", traffic, 2, 1000},
	} {
		r.measure(c.work+", items/s", func() (float64, error) {
			began := time.Now()
			sent, err := r.sendFeedback(c.url, c.connections, c.items)
			if err == nil {
				err = r.awaitRewards(gw)
			}
			return float64(sent) / time.Since(began).Seconds(), err
		})
	}
	r.measure("CLI: import feedback on a tenth, ms", func() (float64, error) { return r.importFeedback(gw) })
}

// sendFeedback rewards random predictions, and returns how many items it sent.
func (r *storeRun) sendFeedback(url string, connections, items int) (sent int, err error) {
	var senders errgroup.Group
	var mu sync.Mutex
	client, end := &fasthttp.Client{ReadTimeout: time.Minute}, time.Now().Add(cmp.Or(r.duration, 2*time.Second))
	defer client.CloseIdleConnections()
	for range connections {
		senders.Go(func() error {
			var request fasthttp.Request
			var response fasthttp.Response
			request.Header.SetMethod(http.MethodPost)
			request.Header.SetContentType("application/json")
			request.SetRequestURI(url)
			for body := []byte(nil); time.Now().Before(end); {
				body = append(body[:0], '[')
				mu.Lock()
				for range items {
					i := rand.IntN(len(r.ids))
					r.rewarded[i] = true
					body = fmt.Appendf(body, `{"prediction_id":"%s","reward":%d},`, r.ids[i], rand.IntN(2))
				}
				sent += items
				mu.Unlock()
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
	err = senders.Wait()
	return sent, err
}

func (r *storeRun) importFeedback(gw *gateway) (float64, error) {
	rows, text := r.size/10, []byte("prediction_id,reward\n")
	for i := len(r.ids) - rows; i < len(r.ids); i++ {
		text, r.rewarded[i] = fmt.Appendf(text, "%s,0.5\n", r.ids[i]), true
	}
	file := filepath.Join(r.dir, "feedback.csv")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return 0, err
	}
	defer os.Remove(file)
	return timeMedian(1, func() error {
		if err := r.cli(gw, "feedback", "import", file).answers("accepted", rows)(); err != nil {
			return err
		}
		return r.awaitRewards(gw)
	})
}

// awaitRewards waits until the metrics count each rewarded prediction once.
func (r *storeRun) awaitRewards(gw *gateway) (err error) {
	want := 0
	for _, rewarded := range r.rewarded {
		if rewarded {
			want++
		}
	}
	counted := r.get(gw, chatAPI+"/metrics").answers("total.rewards", want)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if err = counted(); err == nil {
			break
		}
	}
	return err
}
