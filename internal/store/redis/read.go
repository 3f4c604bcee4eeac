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

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, table string, keys ...string) ([]store.Item, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	keys = slices.Clone(keys)
	return bounded(ctx, func() ([]store.Item, error) {
		names, tx := tableKeys(table), s.client.TxPipeline()
		values, versions := tx.HMGet(ctx, names[0], keys...), tx.HMGet(ctx, names[1], keys...)
		if _, err := tx.Exec(ctx); err != nil {
			return nil, err
		}
		items := make([]store.Item, len(keys))
		for i, key := range keys {
			items[i].Key = key
			if value, ok := values.Val()[i].(string); ok {
				version, _ := versions.Val()[i].(string)
				items[i] = newItem(key, version, value)
			}
		}
		return items, nil
	})
}

func newItem(key, version, value string) store.Item {
	n, _ := strconv.ParseInt(version, 10, 64) // written by HINCRBY
	return store.Item{Key: key, Version: n, Value: []byte(value)}
}

var scanScript = redis.NewScript(`#!lua flags=no-writes
local found = {}
for _, key in ipairs(redis.call('ZRANGE', KEYS[3], unpack(ARGV))) do
	local value = redis.call('HGET', KEYS[1], key)
	if value then
		local n = #found
		found[n+1], found[n+2], found[n+3] = key, redis.call('HGET', KEYS[2], key) or '0', value
	end
end
return found`)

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
	return bounded(ctx, func() ([]store.Item, error) {
		found, err := scanScript.Run(ctx, s.client, tableKeys(r.Table), args...).StringSlice()
		var items []store.Item
		for f := range slices.Chunk(found, 3) {
			items = append(items, newItem(f[0], f[1], f[2]))
		}
		return items, err
	})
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
