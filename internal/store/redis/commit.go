package redis

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/turnout-gateway/turnout/internal/store"
)

//go:embed commit.lua
var commitLua string

// A full Redis refuses a script with a #!lua line before it starts, and never
// halfway. A batch that makes room has to get through all the same.
var (
	commitScript   = redis.NewScript("#!lua" + readMeta + commitLua)
	makeRoomScript = redis.NewScript("#!lua flags=allow-oom" + readMeta + commitLua)
)

const (
	// maxNote is how many bytes a batch may add and still count as making room.
	maxNote = 4096
	// resendWindow outlasts the resends of one call by the Cluster client.
	resendWindow = 5 * time.Minute
)

// writer numbers the batches that have no Writer: the Cluster client resends
// a command whose reply was lost, whatever its settings.
type writer struct {
	name string
	seq  uint64
}

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, b store.Batch) error {
	if b.Writer != "" {
		return s.commit(ctx, b, store.WriterMemory)
	}
	w, ok := s.writers.Get().(*writer)
	if !ok {
		w = &writer{name: rand.Text()}
	}
	defer s.writers.Put(w)
	w.seq++
	b.Writer, b.Seq = w.name, w.seq
	return s.commit(ctx, b, resendWindow)
}

func (s *Store) commit(ctx context.Context, b store.Batch, remember time.Duration) error {
	c := newCall(b, remember)
	script := commitScript
	if c.removes && c.added <= maxNote {
		script = makeRoomScript
	}
	_, err := bounded(ctx, func() (string, error) {
		result, err := script.Run(ctx, s.client, c.keys, c.args...).Text()
		switch {
		case err != nil || result == "done":
		case result == "conflict":
			err = store.ErrConflict
		default:
			err = s.checkFormat(result)
		}
		return result, err
	})
	return err
}

// call is a batch in the form that commit.lua takes.
type call struct {
	keys    []string
	args    []any
	added   int
	removes bool
}

func newCall(b store.Batch, remember time.Duration) *call {
	c := &call{
		keys: []string{metaKey, prefix + "writer:" + b.Writer},
		// Seq is compared as text, since Lua's numbers have only 53 bits.
		args:    []any{store.Format, rand.Text(), b.Epoch, fmt.Sprintf("%020d", b.Seq), remember.Milliseconds()},
		removes: len(b.Trims) > 0,
	}
	tables := map[string]int{}
	table := func(name string) int {
		if tables[name] == 0 {
			tables[name] = c.index(tableKeys(name)...)
		}
		return tables[name]
	}
	for _, e := range b.Expects {
		c.args = append(c.args, "expect", table(e.Table), e.Key, e.Version)
	}
	for _, w := range b.Writes {
		op := [...]string{store.Put: "put", store.Extend: "extend", store.Delete: "delete"}[w.Op]
		c.args = append(c.args, op, table(w.Table), w.Key, string(w.Value))
		c.added += len(w.Value)
		c.removes = c.removes || w.Op == store.Delete
	}
	for _, a := range b.Appends {
		c.args = append(c.args, "append", c.index(logKey(a.Log)), "", string(a.Value))
		c.added += len(a.Value)
	}
	for _, t := range b.Trims {
		c.args = append(c.args, "trim", c.index(logKey(t.Log)), "", entryID(min(t.Through, math.MaxInt64-1)+1))
	}
	return c
}

// index returns where keys start in KEYS, adding them if need be.
func (c *call) index(keys ...string) int {
	if i := slices.Index(c.keys, keys[0]); i >= 0 {
		return i + 1
	}
	c.keys = append(c.keys, keys...)
	return len(c.keys) - len(keys) + 1
}
