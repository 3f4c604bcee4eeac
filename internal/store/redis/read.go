package redis

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/turnout-gateway/turnout/internal/store"
)

// tableKeys names a table's hash of values, its hash of versions, and the
// sorted set that keeps its keys in order.
func tableKeys(table string) []string {
	return []string{prefix + "values:" + table, prefix + "versions:" + table, prefix + "order:" + table}
}

// logKey names a stream whose entry 0-N is at position N.
func logKey(log string) string { return prefix + "log:" + log }

func entryID(position int64) string { return "0-" + strconv.FormatUint(uint64(max(position, 0)), 10) }

// readItems ends a script that has chosen its keys. It is not a MULTI, which a
// full Redis refuses even when it only reads.
const readItems = `
local found = {}
for i, key in ipairs(keys) do
	local value = redis.call('HGET', KEYS[1], key)
	found[3*i-2], found[3*i-1], found[3*i] = key, value and redis.call('HGET', KEYS[2], key) or '0', value or ''
end
return found`

var (
	getScript  = redis.NewScript("#!lua flags=no-writes\nlocal keys = ARGV" + readItems)
	scanScript = redis.NewScript("#!lua flags=no-writes\nlocal keys = redis.call('ZRANGE', KEYS[3], unpack(ARGV))" + readItems)
)

func (s *Store) items(ctx context.Context, script *redis.Script, table string, args []any) ([]store.Item, error) {
	return bounded(ctx, func() ([]store.Item, error) {
		found, err := script.Run(ctx, s.client, tableKeys(table), args...).StringSlice()
		items := make([]store.Item, 0, len(found)/3)
		for f := range slices.Chunk(found, 3) {
			item := store.Item{Key: f[0]}
			item.Version, _ = strconv.ParseInt(f[1], 10, 64) // written by HINCRBY
			if f[2] != "" {
				item.Value = []byte(f[2])
			}
			items = append(items, item)
		}
		return items, err
	})
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, table string, keys ...string) ([]store.Item, error) {
	args := make([]any, len(keys))
	for i, key := range keys {
		args[i] = key
	}
	return s.items(ctx, getScript, table, args)
}

// Scan implements store.Store.
func (s *Store) Scan(ctx context.Context, r store.Range) ([]store.Item, error) {
	from, to := "["+r.From, "("+r.To
	if r.To == "" {
		to = "+"
	}
	args := []any{from, to, "BYLEX"}
	if r.Reverse {
		args = []any{to, from, "BYLEX", "REV"}
	}
	if r.Limit > 0 {
		args = append(args, "LIMIT", 0, r.Limit)
	}
	return s.items(ctx, scanScript, r.Table, args)
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, log string, after int64, limit int) ([]store.Entry, error) {
	count := int64(limit)
	if limit <= 0 {
		count = math.MaxInt64
	}
	return bounded(ctx, func() ([]store.Entry, error) {
		messages, err := s.client.XRangeN(ctx, logKey(log), "("+entryID(after), "+", count).Result()
		var entries []store.Entry
		for _, m := range messages {
			position, _ := strconv.ParseInt(m.ID[len("0-"):], 10, 64) // written by XADD
			value, _ := m.Values["v"].(string)
			entries = append(entries, store.Entry{Position: position, Value: []byte(value)})
		}
		return entries, err
	})
}
