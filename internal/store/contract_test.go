package store_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/redis"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func TestSQLite(t *testing.T) {
	t.Parallel()
	runContract(t, openSQLite(t, t.TempDir()))
}

func TestRedis(t *testing.T) {
	t.Parallel()
	runContract(t, openRedis(t, testenv.StartRedis(t).URL))
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	servers := testenv.StartSentinel(t)
	s := openRedis(t, servers.URL)
	runContract(t, s)

	t.Run("failover", func(t *testing.T) {
		c := checked{t, s}
		c.commit(put("failover", "k", "before"))
		epoch := c.info().Epoch
		testenv.Eventually(t, "the replica has the write", func() bool {
			return servers.Replica.Do("EXISTS", "{turnout}:values:failover") == "1"
		})
		servers.Master.Kill()
		testenv.Eventually(t, "a write reaches the new master", func() bool {
			return s.Commit(t.Context(), put("failover", "other", "after")) == nil
		})
		c.want("failover", "k", "before", 1)
		if c.info().Epoch != epoch {
			t.Error("the epoch changed although the contents were kept")
		}
	})
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t)
	runContract(t, openRedis(t, cluster.URL))
	for _, node := range cluster.Nodes {
		if node.Do("DBSIZE") == "0" {
			t.Errorf("no claim reached %s", node.Addr)
		}
	}
}

func openSQLite(t *testing.T, dir string) store.Store {
	t.Helper()
	s, err := sqlite.Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func openRedis(t *testing.T, url string) store.Store {
	t.Helper()
	s, err := redis.Open(url)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func runContract(t *testing.T, s store.Store) {
	for name, test := range map[string]func(checked){
		"documents":                  documents,
		"scans":                      scans,
		"logs":                       logs,
		"readers miss no entry":      readersMissNoEntry,
		"a conflict writes nothing":  conflictWritesNothing,
		"racing swaps lose nothing":  racingSwaps,
		"a retried batch is one":     retriedBatch,
		"large batches":              largeBatches,
		"claims":                     claims,
		"racing claims have one win": racingClaims,
		"claims expire":              claimsExpire,
		"leases":                     leases,
		"an ended context":           endedContext,
	} {
		t.Run(name, func(t *testing.T) { test(checked{t, s}) })
	}
}

// checked is a store whose failures end the test.
type checked struct {
	*testing.T
	s store.Store
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(table, key, value string) store.Batch {
	return store.Batch{Writes: []store.Write{{Table: table, Key: key, Value: []byte(value)}}}
}

func claimOf(name, value string) store.Claim {
	sum := sha256.Sum256([]byte(name))
	c := store.Claim{Key: [16]byte(sum[:16]), TTL: time.Hour}
	if value != "" {
		c.Value = []byte(value)
	}
	return c
}

func (c checked) commit(b store.Batch) {
	c.Helper()
	must(c, c.s.Commit(c.Context(), b))
}

func (c checked) info() store.Info {
	c.Helper()
	info, err := c.s.Info(c.Context())
	must(c, err)
	return info
}

func (c checked) want(table, key, value string, version int64) {
	c.Helper()
	items, err := c.s.Get(c.Context(), table, key)
	must(c, err)
	if got := items[0]; got.Key != key || string(got.Value) != value || got.Version != version {
		c.Fatalf("%s/%q is %.40q at version %d, want %.40q at %d", table, key, got.Value, got.Version, value, version)
	}
}

func (c checked) wantLog(log string, after int64, limit int, want string) {
	c.Helper()
	entries, err := c.s.Read(c.Context(), log, after, limit)
	must(c, err)
	got := ""
	for _, e := range entries {
		got += fmt.Sprintf("%d%s ", e.Position, e.Value)
	}
	if got != want {
		c.Fatalf("log %s after %d is %q, want %q", log, after, got, want)
	}
}

func (c checked) wantClaim(claim store.Claim, value string, won bool) store.Claimed {
	c.Helper()
	standing, err := c.s.Claim(c.Context(), []store.Claim{claim})
	must(c, err)
	if got := standing[0]; string(got.Value) != value || got.Won != won {
		c.Fatalf("claim is %q, won %v; want %q, won %v", got.Value, got.Won, value, won)
	}
	return standing[0]
}

func documents(c checked) {
	const key, odd = "k\x00\xff", "\x00\xfe\xff{x}\r\n"
	c.want("docs", key, "", 0)
	c.commit(put("docs", key, odd))
	c.commit(store.Batch{Writes: []store.Write{
		{Op: store.Extend, Table: "docs", Key: key, Value: []byte(odd)},
		{Op: store.Extend, Table: "docs", Key: key},
		{Op: store.Extend, Table: "docs", Key: "new", Value: []byte("1")},
		{Op: store.Extend, Table: "docs", Key: "new", Value: []byte("2")},
		{Table: "docs", Key: ""},
		{Op: store.Delete, Table: "docs", Key: "never there"},
	}})
	c.want("docs", key, odd+odd, 3)
	c.want("docs", "new", "12", 2)
	c.want("docs", "", "", 1)
	c.want("doc", key, "", 0)

	items, err := c.s.Get(c.Context(), "docs", "new", "missing", "new")
	must(c, err)
	if len(items) != 3 || items[0].Version != 2 || items[1].Version != 0 || items[2].Version != 2 {
		c.Fatalf("got %v", items)
	}
	c.commit(store.Batch{Writes: []store.Write{{Op: store.Delete, Table: "docs", Key: key}}})
	c.want("docs", key, "", 0)
	c.commit(put("docs", key, "again"))
	c.want("docs", key, "again", 1)
}

func scans(c checked) {
	all := []string{"", "\x00", "A", "a", "a\x00", "ab", "b", "\xc3\xa9", "\xff", "\xff\xff"}
	for _, key := range slices.Backward(all) {
		c.commit(put("scan", key, "v"+key))
	}
	c.commit(put("scans", "a", "another table"))
	for _, test := range []struct {
		r    store.Range
		want []string
	}{
		{store.Range{}, all},
		{store.Range{From: "a", To: "b"}, all[3:6]},
		{store.Range{From: "aa", Limit: 2}, all[5:7]},
		{store.Range{To: "A"}, all[:2]},
		{store.Range{Reverse: true, Limit: 2}, []string{"\xff\xff", "\xff"}},
		{store.Range{From: "a", To: "b", Reverse: true}, []string{"ab", "a\x00", "a"}},
		{store.Range{From: "b", To: "a"}, nil},
	} {
		test.r.Table = "scan"
		items, err := c.s.Scan(c.Context(), test.r)
		must(c, err)
		if !slices.EqualFunc(items, test.want, func(item store.Item, key string) bool {
			return item.Key == key && string(item.Value) == "v"+key && item.Version == 1
		}) {
			c.Errorf("%+v gave %v, want %q", test.r, items, test.want)
		}
	}
}

func appendTo(log string, values ...string) (b store.Batch) {
	for _, v := range values {
		b.Appends = append(b.Appends, store.Append{Log: log, Value: []byte(v)})
	}
	return b
}

func logs(c checked) {
	c.wantLog("log", 0, 10, "")
	c.commit(store.Batch{Trims: []store.Trim{{Log: "log", Through: 5}}})
	c.commit(appendTo("log", "a", "\x00\xff", ""))
	c.commit(appendTo("log2", "x"))
	c.wantLog("log", 0, 0, "1a 2\x00\xff 3 ")
	c.wantLog("log", 1, 1, "2\x00\xff ")
	c.commit(store.Batch{Trims: []store.Trim{{Log: "log", Through: 2}}})
	c.wantLog("log", 0, 10, "3 ")
	c.commit(store.Batch{Trims: []store.Trim{{Log: "log", Through: math.MaxInt64}}})
	c.commit(appendTo("log", "d"))
	c.wantLog("log", 0, 10, "4d ")
	c.wantLog("log2", 0, 10, "1x ")
}

func together(n int, work func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { work(i) })
	}
	all.Wait()
}

func readersMissNoEntry(c checked) {
	const writers, each = 4, 15
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		together(writers*each, func(int) {
			if err := c.s.Commit(c.Context(), appendTo("raced", "v")); err != nil {
				c.Error(err)
			}
		})
	})
	seen, after := 0, int64(0)
	testenv.Eventually(c, "all entries are read", func() bool {
		entries, err := c.s.Read(c.Context(), "raced", after, 7)
		must(c, err)
		for _, e := range entries {
			seen, after = seen+1, e.Position
		}
		return seen == writers*each
	})
}

func conflictWritesNothing(c checked) {
	c.commit(put("cas", "k", "old"))
	b := put("cas", "k", "new")
	b.Appends, b.Writer, b.Seq = appendTo("cas", "entry").Appends, "cas", 1
	for _, wrong := range []store.Batch{
		{Expects: []store.Expect{{Table: "cas", Key: "k"}}},
		{Expects: []store.Expect{{Table: "cas", Key: "k", Version: 1}, {Table: "cas", Key: "missing", Version: 1}}},
		{Epoch: "another"},
	} {
		b.Expects, b.Epoch = wrong.Expects, wrong.Epoch
		if err := c.s.Commit(c.Context(), b); !errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrUnavailable) {
			c.Fatalf("%+v gave %v, want a conflict", wrong, err)
		}
	}
	c.want("cas", "k", "old", 1)
	b.Expects, b.Epoch = []store.Expect{{Table: "cas", Key: "k", Version: 1}, {Table: "cas", Key: "missing"}}, c.info().Epoch
	c.commit(b)
	c.commit(b) // a retry succeeds, although its condition no longer holds
	c.want("cas", "k", "new", 2)
	c.wantLog("cas", 0, 0, "1entry ")
}

func racingSwaps(c checked) {
	together(12, func(int) {
		for err := store.ErrConflict; errors.Is(err, store.ErrConflict); {
			var items []store.Item
			if items, err = c.s.Get(c.Context(), "swap", "n"); err == nil {
				n, _ := strconv.Atoi(string(items[0].Value))
				b := put("swap", "n", strconv.Itoa(n+1))
				b.Expects = []store.Expect{{Table: "swap", Key: "n", Version: items[0].Version}}
				err = c.s.Commit(c.Context(), b)
			}
		}
	})
	c.want("swap", "n", "12", 12)
}

func retriedBatch(c checked) {
	for _, seq := range []uint64{0, 0, 9, 10, 10, 9, 1<<60 + 1, 1<<60 + 2} {
		b := appendTo("retried", "a")
		b.Writer, b.Seq = "one", seq
		c.commit(b)
	}
	b := appendTo("retried", "b")
	b.Writer, b.Seq = "two", 1
	c.commit(b)
	c.wantLog("retried", 0, 0, "1a 2a 3a 4a 5a 6b ")
}

func largeBatches(c checked) {
	const many = 2100 // four arguments each: more than Lua can unpack
	big := string(bytes.Repeat([]byte("\x00large"), 200_000))
	b := put("large", "big", big)
	for i := range many {
		b.Writes = append(b.Writes, store.Write{Table: "large", Key: strconv.Itoa(i)})
	}
	c.commit(b)
	c.want("large", "big", big, 1)
	items, err := c.s.Scan(c.Context(), store.Range{Table: "large", To: "a"})
	must(c, err)
	if len(items) != many {
		c.Fatalf("%d items, want %d", len(items), many)
	}
}

func claims(c checked) {
	if got := c.wantClaim(claimOf("user", ""), "", false); got.Value != nil {
		c.Fatal("a missing claim has a value")
	}
	first := c.wantClaim(claimOf("user", "a\x00\xff"), "a\x00\xff", true)
	if left := time.Until(first.Expires); left > time.Hour || left < 50*time.Minute {
		c.Fatalf("a claim for an hour expires in %v", left)
	}
	if second := c.wantClaim(claimOf("user", "b"), "a\x00\xff", false); !second.Expires.Equal(first.Expires) {
		c.Fatalf("the expiry moved from %v to %v", first.Expires, second.Expires)
	}
	replace := claimOf("user", "c")
	replace.Replaces = []byte("b")
	c.wantClaim(replace, "a\x00\xff", false)
	replace.Replaces = first.Value
	c.wantClaim(replace, "c", true)
	c.wantClaim(claimOf("user", ""), "c", false)
	replace.Key = claimOf("nobody yet", "").Key
	c.wantClaim(replace, "c", true)

	twice, err := c.s.Claim(c.Context(), []store.Claim{claimOf("twice", "a"), claimOf("twice", "b")})
	must(c, err)
	if !twice[0].Won || twice[1].Won || string(twice[1].Value) != "a" {
		c.Fatalf("one key twice in a batch gave %+v", twice)
	}
}

func racingClaims(c checked) {
	const racers, entities = 6, 100
	var results [racers][]store.Claimed
	var wins atomic.Int64
	together(racers, func(r int) {
		var batch []store.Claim
		for e := range entities {
			batch = append(batch, claimOf(fmt.Sprint("race", e), fmt.Sprint("racer", r)))
		}
		var err error
		if results[r], err = c.s.Claim(c.Context(), batch); err != nil {
			c.Error(err)
		}
		for _, s := range results[r] {
			if s.Won {
				wins.Add(1)
			}
		}
	})
	if wins.Load() != entities {
		c.Errorf("%d wins for %d entities", wins.Load(), entities)
	}
	for _, result := range results {
		if !slices.EqualFunc(result, results[0], func(a, b store.Claimed) bool { return bytes.Equal(a.Value, b.Value) }) {
			c.Fatal("the racers disagree")
		}
	}
}

func claimsExpire(c checked) {
	brief := claimOf("brief", "a")
	brief.TTL = 20 * time.Millisecond
	c.wantClaim(brief, "a", true)
	testenv.Eventually(c, "the claim expires", func() bool {
		standing, err := c.s.Claim(c.Context(), []store.Claim{claimOf("brief", "")})
		return err == nil && standing[0].Value == nil
	})
	c.wantClaim(claimOf("brief", "b"), "b", true)
}

func leases(c checked) {
	lease := func(holder string, ttl time.Duration) bool {
		held, err := c.s.Lease(c.Context(), "leader", holder, ttl)
		must(c, err)
		return held
	}
	for i, step := range []struct {
		holder string
		ttl    time.Duration
		want   bool
	}{
		{"a", time.Hour, true}, {"b", time.Hour, false}, {"b", 0, false}, {"b", time.Hour, false},
		{"a", time.Hour, true}, {"a", 0, false}, {"b", time.Hour, true}, {"b", 20 * time.Millisecond, true},
	} {
		if got := lease(step.holder, step.ttl); got != step.want {
			c.Fatalf("step %d %+v gave %v", i, step, got)
		}
	}
	testenv.Eventually(c, "the lease runs out", func() bool { return lease("a", time.Hour) })
}

// calls makes each kind of call once and returns the errors.
func calls(ctx context.Context, s store.Store) map[string]error {
	errs := map[string]error{"Commit": s.Commit(ctx, put("calls", "k", "v"))}
	_, errs["Get"] = s.Get(ctx, "calls", "k")
	_, errs["Scan"] = s.Scan(ctx, store.Range{Table: "calls"})
	_, errs["Read"] = s.Read(ctx, "calls", 0, 1)
	_, errs["Claim"] = s.Claim(ctx, []store.Claim{claimOf("calls", "v")})
	_, errs["Lease"] = s.Lease(ctx, "calls", "me", time.Second)
	_, errs["Info"] = s.Info(ctx)
	return errs
}

func wantUnavailable(t *testing.T, errs map[string]error) {
	t.Helper()
	for call, err := range errs {
		if !errors.Is(err, store.ErrUnavailable) {
			t.Errorf("%s gave %v, want ErrUnavailable", call, err)
		}
	}
}

func endedContext(c checked) {
	ctx, cancel := context.WithCancel(c.Context())
	cancel()
	wantUnavailable(c.T, calls(ctx, c.s))
	if info := c.info(); info.Free <= 0 || info.Epoch == "" {
		c.Errorf("info is %+v", info)
	}
}
