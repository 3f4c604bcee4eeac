package sticky

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	shards = 64
	// window is how far from its home a key may sit. Slots are overwritten but
	// never emptied, so a search also ends at the first empty one.
	window = 32
)

type marks uint8

const (
	recent      marks = 1 << iota // used since an eviction last passed
	unreported                    // won, and no request has been told
	unconfirmed                   // assigned without the store
	lost                          // confirmed, and then the store was emptied
	doubted                       // another replica may have replaced it

	unsaved = unconfirmed | lost
)

// slot holds no pointer, so the garbage collector never reads the cache.
type slot struct {
	key     claimKey
	expires uint32 // Unix seconds; 0 in an empty slot
	lap     uint32 // with index, the claim's place in the catalog
	index   uint16
	marks   marks
}

// entry is what a slot says. Its known is nil when there is none.
type entry struct {
	*known
	marks   marks
	expires uint32
}

// restoring returns the claim that gives the store this entry back.
func (e entry) restoring(key claimKey, now time.Time) store.Claim {
	return store.Claim{Key: key, Value: e.encoded, TTL: time.Unix(int64(e.expires), 0).Sub(now)}
}

func (e entry) settles(a *Ask) bool {
	return e.known != nil && e.marks&doubted == 0 && a.Holds(e.Variant)
}

func (e entry) answer() (Claim, How) {
	switch {
	case e.marks&unconfirmed != 0:
		return e.Claim, Hashed
	case e.marks&unreported != 0:
		return e.Claim, Won
	default:
		return e.Claim, Remembered
	}
}

// cache is a hash table that doubles up to its limit and then evicts.
type cache struct {
	catalog *catalog
	shards  [shards]shard
}

type shard struct {
	sync.Mutex
	slots   []slot
	limit   int      // of home positions
	unsaved bool     // some slot may be
	_       [16]byte // fills a cache line
}

func newCache(entities int, claims *catalog) *cache {
	c := &cache{catalog: claims}
	for i := range c.shards {
		c.shards[i].limit = max(1, entities*3/2/shards)
		c.shards[i].slots = make([]slot, window)
	}
	return c
}

func (c *cache) lock(key claimKey) *shard {
	s := &c.shards[key[0]%shards]
	s.Lock()
	return s
}

func (s *shard) window(key claimKey) []slot {
	homes := uint64(len(s.slots) - window + 1)
	home := uint64(binary.LittleEndian.Uint32(key[4:])) * homes >> 32
	return s.slots[home : home+window]
}

// find returns the key's slot, else the empty one where it belongs, else nil.
func (s *shard) find(key claimKey) *slot {
	slots := s.window(key)
	for i := range slots {
		if slots[i].key == key || slots[i].expires == 0 {
			return &slots[i]
		}
	}
	return nil
}

func (s *shard) set(key claimKey, k *known, expires uint32, m marks) {
	at := s.find(key)
	for at == nil && len(s.slots)-window < s.limit {
		s.grow()
		at = s.find(key)
	}
	if at == nil {
		at = victim(s.window(key))
	}
	*at = slot{key: key, expires: expires, lap: k.lap, index: k.index, marks: m}
	s.unsaved = s.unsaved || m&unsaved != 0
}

func (s *shard) grow() {
	old := s.slots
	s.slots = make([]slot, min(2*len(old), s.limit)+window)
	for _, moved := range old {
		if moved.expires != 0 {
			if at := s.find(moved.key); at != nil {
				*at = moved
			}
		}
	}
}

// victim gives each recently used slot a second chance.
func victim(slots []slot) *slot {
	// Starting at varied places spreads the evictions, so new keys last.
	start := rand.IntN(window)
	for i := range window {
		s := &slots[(start+i)%window]
		if s.marks&(recent|unconfirmed) == 0 {
			return s
		}
		s.marks &^= recent
	}
	return &slots[start]
}

func (c *cache) read(s *slot, now time.Time) entry {
	if s == nil || int64(s.expires) <= now.Unix() {
		return entry{}
	}
	return entry{c.catalog.at(s.index, s.lap), s.marks, s.expires}
}

// seconds rounds an expiry up, and keeps it ahead of now whatever the clock of
// the replica that made the claim.
func seconds(expires, now time.Time) uint32 {
	return uint32(min(max(expires.Unix(), now.Unix(), 0)+1, math.MaxUint32))
}

func (c *cache) peek(key claimKey, now time.Time) entry {
	s := c.lock(key)
	defer s.Unlock()
	return c.read(s.find(key), now)
}

// take returns the key's entry for a request, which then has to report a win.
func (c *cache) take(key claimKey, now time.Time) entry {
	s := c.lock(key)
	defer s.Unlock()
	at := s.find(key)
	e := c.read(at, now)
	if e.known != nil {
		at.marks = at.marks&^unreported | recent
	}
	return e
}

// confirm notes the store's answer to a request.
func (c *cache) confirm(key claimKey, k *known, standing store.Claimed, now time.Time) {
	s := c.lock(key)
	defer s.Unlock()
	c.settle(s, key, k, standing, now)
}

func (c *cache) settle(s *shard, key claimKey, k *known, standing store.Claimed, now time.Time) {
	var m marks
	old := c.read(s.find(key), now)
	restored := old.known == k && old.marks&doubted != 0
	if standing.Won && !restored || old.known == k && old.marks&unreported != 0 {
		m = unreported
	}
	s.set(key, k, seconds(standing.Expires, now), m)
}

// assume caches an assignment without the store, unless the cache has one that
// holds, be it doubted or just arrived, and returns what stands.
func (c *cache) assume(key claimKey, k *known, a *Ask) entry {
	s := c.lock(key)
	defer s.Unlock()
	at := s.find(key)
	if e := c.read(at, a.Now); e.known != nil && a.Holds(e.Variant) {
		at.marks &^= unreported
		return e
	}
	s.set(key, k, seconds(a.Now.Add(a.TTL), a.Now), unconfirmed)
	return entry{known: k, marks: unconfirmed}
}

// saved notes the store's answer to a claim from appendUnsaved. A stored claim
// wins over an unconfirmed one, but an entity whose claim was lost stays put.
func (c *cache) saved(sent store.Claim, k *known, standing store.Claimed, now time.Time) {
	s := c.lock(sent.Key)
	defer s.Unlock()
	at := s.find(sent.Key)
	switch e := c.read(at, now); {
	case e.known == nil || !bytes.Equal(e.encoded, sent.Value):
	case e.marks&unconfirmed != 0:
		c.settle(s, sent.Key, k, standing, now)
	default:
		at.marks &^= lost
	}
}

// appendUnsaved appends the claims of one shard that the store lacks.
func (c *cache) appendUnsaved(claims []store.Claim, shard int, now time.Time) []store.Claim {
	s := &c.shards[shard]
	s.Lock()
	defer s.Unlock()
	if !s.unsaved {
		return claims
	}
	before := len(claims)
	for i := range s.slots {
		if at := &s.slots[i]; at.marks&unsaved != 0 {
			if e := c.read(at, now); e.known != nil {
				claims = append(claims, e.restoring(at.key, now))
			}
		}
	}
	s.unsaved = len(claims) > before
	return claims
}

func (c *cache) markConfirmed(m marks) {
	for i := range c.shards {
		s := &c.shards[i]
		s.Lock()
		for j := range s.slots {
			if at := &s.slots[j]; at.expires != 0 && at.marks&unconfirmed == 0 {
				at.marks |= m
			}
		}
		s.unsaved = s.unsaved || m&unsaved != 0
		s.Unlock()
	}
}
