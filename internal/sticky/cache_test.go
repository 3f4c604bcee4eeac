package sticky

import (
	"strconv"
	"testing"
	"time"
	"unsafe"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

func keyNumber(i int) claimKey { return keyOf(1, strconv.AppendInt(nil, int64(i), 10)) }

func (c *cache) bytes() (n int) {
	for i := range c.shards {
		n += len(c.shards[i].slots) * int(unsafe.Sizeof(slot{}))
	}
	return n
}

func TestCacheGrowsAsUsedUpToItsBound(t *testing.T) {
	t.Parallel()
	const entities = 20_000
	c, now := newCache(entities, newCatalog()), time.Now()
	k, standing := c.catalog.propose(Claim{"a", odds}), store.Claimed{Expires: now.Add(time.Hour)}
	if empty := c.bytes(); empty > 64<<10 {
		t.Errorf("an empty cache takes %d bytes", empty)
	}
	for i := range entities {
		c.confirm(keyNumber(i), k, standing, now)
	}
	held := 0
	for i := range entities {
		if c.peek(keyNumber(i), now).known == k {
			held++
		}
	}
	if held < entities*99/100 {
		t.Errorf("it holds %d of %d", held, entities)
	}

	c.confirm(keyNumber(0), k, standing, now)
	for i := entities; i < 4*entities; i++ {
		if i%50 == 0 && c.take(keyNumber(0), now).known != k {
			t.Fatal("a busy entity was evicted")
		}
		c.confirm(keyNumber(i), k, standing, now)
	}
	if each := c.bytes() / entities; each > 47 { // 2<<20 of them in 100 MB
		t.Errorf("%d bytes for each entity", each)
	}
}

func TestCatalogKeepsBusyClaimsAndNeverConfusesOne(t *testing.T) {
	t.Parallel()
	c := newCatalog()
	busy, idle := c.propose(Claim{"a", odds}), c.propose(Claim{"b", odds})
	for tick := range catalogSize + 10 {
		c.propose(Claim{"a", &split.Odds{Variants: []string{"a"}, P: []float64{1 / float64(tick+1)}}})
		if c.at(busy.index, busy.lap) != busy {
			t.Fatal("a busy claim lost its place")
		}
	}
	if c.at(idle.index, idle.lap) != nil || len(c.encodings) > catalogSize || len(c.proposals) > maxProposals {
		t.Errorf("%d claims and %d proposals are kept", len(c.encodings), len(c.proposals))
	}
}
