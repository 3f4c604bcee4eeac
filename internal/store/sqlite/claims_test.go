package sqlite

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func numbered(from, to int, value string) (claims []store.Claim) {
	for i := from; i < to; i++ {
		sum := sha256.Sum256(binary.AppendVarint(nil, int64(i)))
		claims = append(claims, store.Claim{Key: claimKey(sum[:]), Value: []byte(value), TTL: time.Hour})
	}
	return claims
}

func wantClaims(t *testing.T, s *Store, claims []store.Claim, value string, won bool) {
	t.Helper()
	standing, err := s.Claim(t.Context(), claims)
	must(t, err)
	for i, got := range standing {
		if string(got.Value) != value || got.Won != won {
			t.Fatalf("claim %d is %.9q, won %v; want %.9q, won %v", i, got.Value, got.Won, value, won)
		}
	}
}

// openStill returns a store whose blocks change only when the test says so.
func openStill(t *testing.T, dir string) *Store {
	s := openIn(t, dir)
	s.stop()
	s.workers.Wait()
	return s
}

func count(t *testing.T, s *Store, query string) (n int) {
	must(t, s.file.reader.one(t.Context(), query, nil, &n))
	return n
}

func TestClaimsSurviveMergesAndRestarts(t *testing.T) {
	t.Parallel()
	dir, first := t.TempDir(), strings.Repeat("a", 100)
	s := openStill(t, dir)
	for from := 0; from < 600; from += 200 {
		wantClaims(t, s, numbered(from, from+200, first), first, true)
		must(t, s.merge(t.Context()))
	}
	replacing := numbered(0, 100, "b")
	for i := range replacing {
		replacing[i].Replaces = []byte(first)
	}
	wantClaims(t, s, replacing[:50], "b", true)
	must(t, s.merge(t.Context()))
	if blocks, rows := count(t, s, "SELECT count(*) FROM blocks"), count(t, s, "SELECT count(*) FROM journal"); blocks < 8 || rows != 0 {
		t.Fatalf("%d blocks and %d journal rows", blocks, rows)
	}
	wantClaims(t, s, replacing[50:], "b", true)
	must(t, s.Close())

	s = openIn(t, dir)
	wantClaims(t, s, numbered(0, 100, "c"), "b", false)
	wantClaims(t, s, numbered(100, 600, "c"), first, false)
	if _, ok := s.ClaimNow(numbered(599, 600, "c")[0], time.Now()); ok {
		t.Error("a claim in the blocks was settled from memory")
	}
}

func TestFewClaimsLeaveMemoryInTime(t *testing.T) {
	t.Parallel()
	s := openStill(t, t.TempDir())
	wantClaims(t, s, numbered(0, 100, "a"), "a", true)
	for _, c := range []struct {
		after time.Duration
		held  int
	}{{time.Second, 100}, {2 * time.Minute, 0}} {
		must(t, s.maintain(t.Context(), time.Now().Add(c.after), false))
		if held := len(s.active.index) + len(s.merging.index); held != c.held {
			t.Errorf("after %v, %d claims are in memory, want %d", c.after, held, c.held)
		}
	}
	wantClaims(t, s, numbered(0, 100, "b"), "a", false)
}

func TestCutOffMergeLosesNothing(t *testing.T) {
	t.Parallel()
	dir, value := t.TempDir(), strings.Repeat("a", 200)
	s := openStill(t, dir)
	wantClaims(t, s, numbered(0, 200, value), value, true)
	limitPages(t, s.file, 1)
	if s.merge(t.Context()) == nil {
		t.Fatal("merged on a full disk")
	}
	limitPages(t, s.file, 1000)
	wantClaims(t, s, numbered(0, 200, "b"), value, false)
	wantClaims(t, s, numbered(200, 300, value), value, true)
	must(t, s.merge(t.Context()))
	must(t, s.Close())
	wantClaims(t, openIn(t, dir), numbered(0, 300, "b"), value, false)
}

func TestNoClaimIsWonTwiceDuringMerges(t *testing.T) {
	t.Parallel()
	s := openStill(t, t.TempDir())
	var merging sync.WaitGroup
	for from := 0; from < 300; from += 20 {
		wantClaims(t, s, numbered(from, from+20, "a"), "a", true)
		merging.Wait()
		merging.Go(func() {
			if err := s.merge(t.Context()); err != nil {
				t.Error(err)
			}
		})
		wantClaims(t, s, numbered(max(0, from-20), from+20, "b"), "a", false)
	}
	merging.Wait()
}

func TestSweepDropsExpiredClaims(t *testing.T) {
	t.Parallel()
	s := openStill(t, t.TempDir())
	lasting := numbered(0, 10, "a")
	for i := range lasting {
		lasting[i].TTL = 9 * time.Hour
	}
	wantClaims(t, s, append(lasting, numbered(10, 2000, "a")...), "a", true)
	must(t, s.merge(t.Context()))
	for _, step := range []struct {
		after  time.Duration
		claims int
	}{{2 * time.Hour, 10}, {10 * time.Hour, 0}} {
		wantClaims(t, s, numbered(0, 10, "b"), "a", false)
		must(t, s.survey(t.Context(), time.Now().Add(step.after)))
		if got := count(t, s, "SELECT sum(length(records)) FROM blocks") / (headerSize + 2); got != step.claims {
			t.Fatalf("%d claims are left after %v, want %d", got, step.after, step.claims)
		}
	}
	wantClaims(t, s, numbered(0, 10, "b"), "b", true)
	must(t, s.merge(t.Context()))
	wantClaims(t, s, numbered(0, 10, "c"), "b", false)
}

func TestQuickClaimsReachTheDiskByThemselves(t *testing.T) {
	t.Parallel()
	dir, crashed := t.TempDir(), t.TempDir()
	s := openIn(t, dir)
	if standing, ok := s.ClaimNow(numbered(0, 1, "a")[0], time.Now()); !ok || !standing.Won {
		t.Fatalf("got %+v, %v", standing, ok)
	}
	testenv.Eventually(t, "the journal has the claim", func() bool { return count(t, s, "SELECT count(*) FROM journal") == 1 })
	must(t, os.CopyFS(crashed, os.DirFS(dir)))
	wantClaims(t, openIn(t, crashed), numbered(0, 1, "b"), "a", false)
}

func TestQuickClaimsStopWhenTheJournalLags(t *testing.T) {
	t.Parallel()
	s, claims, now := openStill(t, t.TempDir()), numbered(0, 2, "a"), time.Now()
	_, first := s.ClaimNow(claims[0], now)
	if _, second := s.ClaimNow(claims[1], now.Add(maxJournalLag+1)); !first || second {
		t.Errorf("settled at once: %v, and behind a stalled journal: %v", first, second)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(appendRecord(appendRecord(nil, claimKey{1}, 5, []byte("value")), claimKey{2}, 1<<47, nil))
	f.Fuzz(func(t *testing.T, packed []byte) {
		var whole []byte
		err := eachRecord(packed, func(_ int, r record) {
			r.standing(time.UnixMilli(0))
			whole = append(whole, r...)
		})
		if (err == nil) != bytes.Equal(whole, packed) {
			t.Errorf("read %d of %d bytes: %v", len(whole), len(packed), err)
		}
	})
}
