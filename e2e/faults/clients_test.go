package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

const requestEvery = 10 * time.Millisecond

var paths = map[string]string{shop: "/shop", even: "/even", trio: "/trio", chat: streamPath}

// sendTraffic starts requests at a steady rate, whether or not earlier ones
// have ended. After ctx it waits for them and their feedback.
func (r *rig) sendTraffic(ctx context.Context, random *rand.Rand) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for ; ctx.Err() == nil; r.rest(requestEvery) {
		p, ok := r.pick(random)
		if !ok {
			continue
		}
		// Regulars return throughout, while the others come and go within seconds.
		entity := fmt.Sprint("regular-", random.IntN(10))
		if random.IntN(3) > 0 {
			entity = fmt.Sprint("visitor-", int(r.now()/(100*time.Millisecond))+random.IntN(30))
		}
		split, own := []string{shop, shop, even, trio, chat}[random.IntN(5)], fork(random)
		calls.Go(func() {
			if q := r.send(p, split, entity); q.id != "" && !q.failed && own.IntN(3) == 0 {
				r.reward(q, own)
			}
		})
	}
}

func (r *rig) send(p *replica, split, entity string) *request {
	q := &request{split: split, entity: entity, replica: p.index}
	r.record(func() {
		q.name, q.from, q.auditedBy = fmt.Sprint(len(r.requests)), r.now(), len(r.audits)
		r.requests, r.byName[q.name] = append(r.requests, q), q
	})
	answer := p.Send(paths[split], `{"stream": true, "messages": [{"role": "user", "content": "SECRET-prompt"}]}`,
		requestHeader, q.name, "X-Entity-Id", entity, "X-Api-Key", "SECRET-client")
	r.record(func() {
		q.to, q.failed, q.answer, q.variant, q.id = r.now(), answer.Failed(), answer.Body, answer.Variant(), answer.PredictionID()
		if q.failed {
			q.answer, r.outputs[answer.Body] = answer.String(), true
		}
	})
	return q
}

// reward sends feedback, and sometimes its opposite afterwards.
func (r *rig) reward(q *request, random *rand.Rand) {
	first := random.IntN(2)
	for _, reward := range []int{first, 1 - first} {
		body := fmt.Sprintf(`{"prediction_id": %q, "reward": %d}`, q.id, reward)
		last := r.insist(random, func(p *replica) harness.Response {
			return p.Send("/_gateway/feedback", body, "X-Api-Key", "SECRET-client")
		})
		r.record(func() { q.feedback = append(q.feedback, feedback{last.span, float64(reward), last.Status}) })
		// A try that failed could still land after the replacement.
		if last.number > 1 || random.IntN(4) > 0 {
			return
		}
	}
}

// try is one of the calls that insist makes.
type try struct {
	harness.Response
	span
	replica, number int
}

// insist repeats a call on any replica until it gets an answer other than 503.
func (r *rig) insist(random *rand.Rand, call func(*replica) harness.Response) (last try) {
	for deadline := r.now() + 2*testenv.Patience; r.now() < deadline; time.Sleep(between(random, tick/2, 2*tick)) {
		p, ok := r.pick(random)
		if !ok {
			continue
		}
		last.from, last.replica = r.now(), p.index
		last.Response = call(p)
		last.to = r.now()
		last.number++
		r.record(func() { r.outputs[last.Body] = true })
		if last.Err == nil && last.Status != http.StatusServiceUnavailable {
			break
		}
	}
	return last
}

// settings are what the admin of each split takes turns to ask for.
var settings = [][]setting{{
	{shop, "PATCH", "/variants/new", `{"weight": 1}`, "variants.1.weight", "1", nil},
	{shop, "PATCH", "/variants/new", `{"weight": 0}`, "variants.1.weight", "0", nil},
}, {
	{even, "POST", "/stop", "", "status", "stopped", []string{"new"}},
	{even, "POST", "/start", "", "status", "running", nil},
}, {
	{trio, "PATCH", "/variants/third", `{"enabled": false}`, "variants.2.enabled", "false", []string{"third"}},
	{trio, "PATCH", "/variants/third", `{"enabled": true}`, "variants.2.enabled", "true", nil},
}, {
	{chat, "POST", "/canary/rollback", "", "canary_status.state", "rolled_back", []string{"new"}},
	{chat, "POST", "/canary/restart", "", "", "", nil}, // the gateway may then roll back by itself
}}

// administer changes one split now and then, until ctx ends.
func (r *rig) administer(ctx context.Context, random *rand.Rand, turns []setting) {
	for turn := 0; ; turn++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(between(random, 300*time.Millisecond, time.Duration(1+3*(turn%2))*time.Second)):
		}
		s, from := turns[turn%len(turns)], r.now()
		last := r.insist(random, func(p *replica) harness.Response { return p.Admin(s.method, "/splits/"+s.split+s.path, s.body) })
		switch {
		case last.Status == http.StatusConflict: // already so, perhaps by a try whose answer was lost
			s.field, s.bars = "", nil
		case last.Failed():
			r.t.Errorf("%s of %s got %v", s.path, s.split, last.Response)
		}
		r.record(func() { r.changes = append(r.changes, change{span{from, last.to}, last.replica, s}) })
	}
}
