package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"
)

var (
	firstSeed     = flag.Uint64("seed", 1, "the first seed of the fault run")
	seeds         = flag.Uint64("seeds", 1, "how many seeds to run")
	together      = flag.Int("together", 2, "how many seeds run side by side")
	rounds        = flag.Int("rounds", 1, "how often each seed goes through all faults")
	longestOutage = flag.Duration("outage", 800*time.Millisecond, "the longest that the store is away")
	slack         = flag.Duration("slack", 500*time.Millisecond, "what a promised time may be exceeded by on an idle machine")
)

func TestFaults(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the clock can be made to jump only on linux/amd64")
	}
	t.Parallel()
	var runs sync.WaitGroup
	places := make(chan struct{}, 2**together)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		for _, store := range []string{"redis", "embedded"} {
			places <- struct{}{}
			runs.Go(func() {
				defer func() { <-places }()
				t.Run(fmt.Sprint(store, "-", seed), func(t *testing.T) {
					startRig(t, store == "redis").run(rand.New(rand.NewPCG(seed, 0)))
				})
			})
		}
	}
	runs.Wait()
}

func (r *rig) run(random *rand.Rand) {
	defer func() {
		if r.t.Failed() {
			r.t.Logf("faults: %v\nchanges: %v", r.faults, r.changes)
		}
	}()
	for range *rounds {
		r.act(random, r.storeFaults(), r.processFaults(), r.backendFaults(), []injection{r.jumpClock, r.jumpClock})
		// A flush wipes the evidence, so it comes after an audit. What it must spare
		// lives in the replicas, so none of them dies meanwhile.
		if r.redis != nil {
			r.act(random, []injection{r.flush}, []injection{r.reload})
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A call is several turns on the processor, each of which may have had to wait.
	r.slack = *slack + 10*time.Duration(r.hiccup.Load())
	v := check(&r.history)
	r.t.Logf("%d requests, %d faults, %d admin changes, slack %v; judged: %v", len(r.requests), len(r.faults), len(r.changes), r.slack.Round(time.Millisecond), v.judged)
	for promise, cases := range v.broken {
		r.t.Errorf("%q is broken %d times, as in: %q", promise, len(cases), cases[:min(3, len(cases))])
	}
}

// act deals out the decks side by side, each in a random order, under traffic
// and admin changes. It ends with an audit.
func (r *rig) act(random *rand.Rand, decks ...[]injection) {
	var dealers, users sync.WaitGroup
	ctx, cancel := context.WithCancel(r.t.Context())
	forTraffic := fork(random)
	users.Go(func() { r.sendTraffic(ctx, forTraffic) })
	for _, turns := range settings {
		own := fork(random)
		users.Go(func() { r.administer(ctx, own, turns) })
	}
	for _, deck := range decks {
		own := fork(random)
		dealers.Go(func() {
			for _, i := range own.Perm(len(deck)) {
				time.Sleep(between(own, 500*time.Millisecond, 1500*time.Millisecond))
				deck[i](own)
			}
		})
	}
	dealers.Wait()
	time.Sleep(time.Second)
	cancel()
	users.Wait()
	if r.t.Failed() {
		r.t.FailNow()
	}
	r.audit()
}
