package ledger

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/redis"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func openReplica(t *testing.T, server *testenv.Redis) *Ledger {
	t.Helper()
	s := must(redis.Open(server.URL))
	t.Cleanup(func() { _ = s.Close() })
	return openLedger(t, s, Options{})
}

func settle(t *testing.T, ledgers ...*Ledger) {
	t.Helper()
	for _, l := range ledgers {
		testenv.Eventually(t, "the ledger to catch up", func() bool { return l.Sync(t.Context()) == nil })
	}
}

func TestAnotherReplicaTakesOverTheFolding(t *testing.T) {
	t.Parallel()
	server, plan := testenv.StartRedis(t), planOf("s")
	first := openReplica(t, server)
	id := serve(first, plain(plan))
	settle(t, first)
	second := openReplica(t, server)
	kill(first)
	serve(second, plain(plan))
	check(t, submit(t, second, Submission{ID: id, Reward: new(1.0)}))
	settle(t, second)
	checkLedger(t, second, []*split.Plan{plan}, 2, map[string]float64{id: 1})
}

func TestEmptiedRedisGetsCountersAndKeysBack(t *testing.T) {
	t.Parallel()
	server, plan := testenv.StartRedis(t), planOf("s")
	first := openReplica(t, server)
	for range 10 {
		serve(first, plain(plan))
	}
	settle(t, first)
	server.Kill()
	late := openReplica(t, server)
	id := serve(late, plain(plan))
	server.Restart()
	other := serve(first, plain(plan))
	settle(t, late, first, first)
	for l, id := range map[*Ledger]string{first: id, late: other} {
		testenv.Eventually(t, "the id to be known", func() bool { return submit(t, l, Submission{ID: id, Reward: new(1.0)}) == nil })
	}
	settle(t, first, late)
	if m := totals(t, late, plan); m.Requests != 12 || m.Rewards != 2 {
		t.Errorf("%d requests and %d rewards, want 12 and 2", m.Requests, m.Rewards)
	}
}

func TestEmptiedRedisGetsTheTotalsOfAnIdleSplitBack(t *testing.T) {
	t.Parallel()
	server, idle := testenv.StartRedis(t), planOf("idle")
	first := openReplica(t, server)
	serve(first, plain(idle))
	settle(t, first)
	check(t, first.Close(t.Context()))
	second := openReplica(t, server)
	serve(second, plain(planOf("busy")))
	settle(t, second)
	server.Flush()
	testenv.Eventually(t, "the totals to return", func() bool { return totals(t, second, idle).Requests == 1 })
}

func TestIDOfAReplicaThatStartedOnAFullRedisIsNotCalledUnknown(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	first := openReplica(t, server)
	settle(t, first)
	server.Do("CONFIG", "SET", "maxmemory", 1)
	late := openReplica(t, server)
	feedback := Submission{ID: serve(late, plain(planOf("s"))), Reward: new(1.0)}
	if refusals, err := first.Submit(t.Context(), []Submission{feedback}); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v and %v, want to be told to try again", refusals, err)
	}
	server.Do("CONFIG", "SET", "maxmemory", 0)
	settle(t, late)
	check(t, submit(t, first, feedback))
}

func TestFullRedisIsSweptAndCountingGoesOn(t *testing.T) {
	t.Parallel()
	server, plan := testenv.StartRedis(t), planOf("s")
	l := openReplica(t, server)
	for i := range 12 {
		p := plain(planOf(fmt.Sprint(i)))
		p.Time, p.RecordBodies = p.Time.Add(time.Duration(i-60)*time.Second), true
		p.Request, p.Response = make([]byte, MaxBody), make([]byte, MaxBody)
		serve(l, p)
	}
	settle(t, l)
	kill(l)
	for range 1000 {
		serve(l, plain(plan))
	}
	check(t, l.flusher.flush(t.Context()))
	server.Do("CLIENT", "KILL", "TYPE", "normal") // their buffers count as used, until Redis shrinks them
	used := regexp.MustCompile(`used_memory:(\d+)`).FindStringSubmatch(fmt.Sprint(server.Do("INFO", "memory")))[1]
	server.Do("CONFIG", "SET", "maxmemory", must(strconv.Atoi(used))-2*MaxBody)
	l.folder.leaseDue = time.Now().Add(time.Hour)
	settle(t, l)
	if got := totals(t, l, plan).Requests; got != 1000 || !l.Health().Shortened || l.Health().Stored < minRoom/2 {
		t.Errorf("%d requests and %+v", got, l.Health())
	}
}
