package faults

import (
	"encoding/json"
	"math"
	"strings"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// audit waits until all is counted, and notes what each replica then says.
func (r *rig) audit() {
	// A replica stores in order, so its last request shows when the others have arrived.
	for _, p := range r.replicas {
		last := r.send(p, shop, "auditor")
		testenv.Eventually(r.t, "a replica's last request is stored", func() bool {
			return strings.Contains(r.get(p, "/splits/shop/predictions?entity=auditor").Body, last.id)
		})
	}
	a := audit{logged: map[string]counters{}}
	found := map[string][]*prediction{}
	for _, split := range splits {
		var sum counters
		for line := range strings.Lines(r.read(r.replicas[0], "/splits/"+split+"/predictions/export?format=jsonl").Body) {
			p := new(prediction)
			harness.Must(r.t, json.Unmarshal([]byte(line), p))
			found[p.ID] = append(found[p.ID], p)
			if sum.requests++; p.Reward != nil && p.Outcome != "error" {
				sum.rewards, sum.rewardSum = sum.rewards+1, sum.rewardSum+int64(*p.Reward)
			}
		}
		a.logged[split] = sum
	}
	for _, p := range r.replicas {
		forms, totals := map[string]string{}, map[string]counters{}
		for _, split := range splits {
			forms[split] = r.read(p, "/splits/"+split).Body
			total := r.read(p, "/splits/"+split+"/metrics").Get("total")
			rewards := total.Get("rewards")
			totals[split] = counters{total.Get("requests").Int(), rewards.Int(), int64(math.Round(rewards.Float() * total.Get("reward_mean").Float()))}
			r.read(p, "/splits/"+split+"/events")
		}
		a.splits, a.counters = append(a.splits, forms), append(a.counters, totals)
		scrape, log := harness.Do("GET", p.AdminURL+"/metrics", "", "Authorization", "Bearer "+p.Token).Want(r.t, 200), p.Log()
		r.record(func() { r.outputs[scrape.Body], r.outputs[log] = true, true })
	}
	r.record(func() {
		for _, q := range r.requests {
			if copies := found[q.id]; len(copies) > 0 {
				q.stored, q.copies = copies[0], len(copies)
			}
		}
		a.at = r.now()
		r.audits = append(r.audits, a)
	})
}

// read repeats a GET, since a busy machine can make the store seem away.
func (r *rig) read(p *replica, path string) (answer harness.Response) {
	testenv.Eventually(r.t, "an answer for "+path, func() bool {
		answer = r.get(p, path)
		return !answer.Failed()
	})
	return answer
}
