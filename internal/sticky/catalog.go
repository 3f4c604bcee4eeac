package sticky

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// catalogSize bounds the distinct claims in memory. A fixed split has one
	// for each variant, but a bandit makes new ones on every tick.
	catalogSize  = 1 << 15
	maxProposals = 1 << 12
)

// known is a decoded claim that many entities share.
type known struct {
	Claim
	encoded []byte
	index   uint16
	lap     uint32
	used    atomic.Bool // since the hand last passed
}

// catalog numbers claims, so that the cache needs no pointers. When it is
// full, a claim that has not been used lately gives up its place, and its
// entities count as not cached.
type catalog struct {
	ring [catalogSize]atomic.Pointer[known]

	mu        sync.Mutex
	hand      uint64
	encodings map[string]*known
	proposals map[Claim]*known
	names     []string // of the last claim decoded, for the next to share
}

func newCatalog() *catalog {
	return &catalog{encodings: map[string]*known{}, proposals: map[Claim]*known{}}
}

// at returns nil if the claim has given up its place.
func (c *catalog) at(index uint16, lap uint32) *known {
	k := c.ring[index].Load()
	if k == nil || k.lap != lap {
		return nil
	}
	if !k.used.Load() {
		k.used.Store(true)
	}
	return k
}

// propose returns a claim as it will read back from the store.
func (c *catalog) propose(claim Claim) *known {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k := c.proposals[claim]; k != nil && c.at(k.index, k.lap) != nil {
		return k
	}
	if len(c.proposals) >= maxProposals {
		clear(c.proposals)
	}
	k := c.add(encode(claim))
	c.proposals[claim] = k
	return k
}

// forgetProposals lets go of the odds of past routing tables.
func (c *catalog) forgetProposals() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.proposals)
}

func (c *catalog) intern(encoded []byte) *known {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.add(encoded)
}

func (c *catalog) add(encoded []byte) *known {
	if k := c.encodings[string(encoded)]; k != nil {
		return k
	}
	k := &known{Claim: decode(encoded), encoded: bytes.Clone(encoded)}
	if slices.Equal(k.Odds.Variants, c.names) {
		k.Odds.Variants = c.names
	}
	c.names = k.Odds.Variants
	for ; ; c.hand++ {
		old := c.ring[c.hand%catalogSize].Load()
		if old == nil {
			break
		}
		if !old.used.Swap(false) {
			delete(c.encodings, string(old.encoded))
			break
		}
	}
	k.index, k.lap = uint16(c.hand%catalogSize), uint32(c.hand/catalogSize)
	c.hand++
	c.ring[k.index].Store(k)
	c.encodings[string(encoded)] = k
	return k
}
