package sqlite

import (
	"encoding/binary"
	"sync/atomic"
)

// filter is a Bloom filter of the keys in the blocks, which spares a new
// entity the look at the disk. One goroutine adds while others ask.
type filter struct {
	words []atomic.Uint64
	keys  int
}

// keysPerWord is the load at which about 3% of new keys look familiar.
const keysPerWord = 8

func newFilter(keys int) *filter {
	return &filter{words: make([]atomic.Uint64, max(keys, 1<<20)/keysPerWord)}
}

// bits picks one word and up to five bits of it, so a look costs one cache miss.
func (f *filter) bits(key claimKey) (*atomic.Uint64, uint64) {
	h := binary.LittleEndian.Uint64(key[8:])
	word := &f.words[(h>>32)*uint64(len(f.words))>>32]
	return word, 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63) | 1<<(h>>18&63) | 1<<(h>>24&63)
}

func (f *filter) add(key claimKey) {
	word, mask := f.bits(key)
	word.Or(mask)
	f.keys++
}

// mayHave is true of every key that was added. A nil filter knows nothing yet.
func (f *filter) mayHave(key claimKey) bool {
	if f == nil {
		return true
	}
	word, mask := f.bits(key)
	return word.Load()&mask == mask
}

func (f *filter) crowded() bool { return f.keys > len(f.words)*keysPerWord }
