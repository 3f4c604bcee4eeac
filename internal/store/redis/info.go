package redis

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/turnout-gateway/turnout/internal/store"
)

// readMeta starts a script whose KEYS[1] is metaKey and whose ARGV begins with
// our format and a random epoch, which an empty Redis takes.
const readMeta = `
local format, epoch = unpack(redis.call('HMGET', KEYS[1], 'format', 'epoch'))
if not epoch then
	format, epoch = format or ARGV[1], ARGV[2]
	redis.call('HSET', KEYS[1], 'format', format, 'epoch', epoch)
end
`

var metaScript = redis.NewScript("#!lua flags=allow-oom" + readMeta + "return {format, epoch}")

// Info implements store.Store. On a Cluster it describes the node that holds
// everything but the claims.
func (s *Store) Info(ctx context.Context) (store.Info, error) {
	return bounded(ctx, func() (store.Info, error) {
		meta, err := metaScript.Run(ctx, s.client, []string{metaKey}, store.Format, rand.Text()).StringSlice()
		if err != nil {
			return store.Info{}, err
		}
		if err := s.checkFormat(meta[0]); err != nil {
			return store.Info{}, err
		}
		info := store.Info{Epoch: meta[1], Shared: true, Free: -1}
		return info, s.describe(ctx, &info)
	})
}

func (s *Store) checkFormat(stored string) error {
	format, err := strconv.Atoi(stored)
	if err != nil {
		err = fmt.Errorf("the format in %s: %w", metaKey, err)
	} else {
		err = store.CheckFormat(format)
	}
	s.readable.Store(err == nil)
	return err
}

// ensureReadable guards the writes that do not check the format themselves.
func (s *Store) ensureReadable(ctx context.Context) error {
	if s.readable.Load() {
		return nil
	}
	_, err := s.Info(ctx)
	return err
}

// describe adds what the server says about itself, if its access rules let it.
func (s *Store) describe(ctx context.Context, info *store.Info) error {
	node, err := s.home(ctx)
	if err != nil {
		return err
	}
	report := node.InfoMap(ctx, "memory", "persistence")
	if redis.IsPermissionError(report.Err()) {
		return nil
	}
	if report.Err() != nil {
		return report.Err()
	}
	bytes := func(name string) int64 {
		n, _ := strconv.ParseInt(report.Item("Memory", name), 10, 64) // hosted servers leave some out
		return n
	}
	limit := bytes("maxmemory")
	if policy := report.Item("Memory", "maxmemory_policy"); limit > 0 && policy != "noeviction" {
		info.Warnings = append(info.Warnings, fmt.Sprintf(
			"Redis may evict the gateway's data when it is full (maxmemory-policy is %s): set it to noeviction", policy))
	} else if limit > 0 && bytes("used_memory") >= limit {
		info.Warnings = append(info.Warnings, "Redis is full: "+store.WhileFull+"; raise maxmemory")
	}
	if report.Item("Persistence", "aof_enabled") == "0" && !s.takesSnapshots(ctx, node) {
		info.Warnings = append(info.Warnings,
			"Redis has no persistence, so its restart loses assignments, predictions and counts: set appendonly yes")
	}
	if limit == 0 {
		limit = bytes("total_system_memory")
	}
	if limit > 0 {
		info.Free = max(0, limit-bytes("used_memory"))
	}
	return nil
}

func (s *Store) home(ctx context.Context) (*redis.Client, error) {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, metaKey)
	}
	return s.client.(*redis.Client), nil
}

// takesSnapshots asks only once a minute, since hosted servers refuse CONFIG and log it.
func (s *Store) takesSnapshots(ctx context.Context, node *redis.Client) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.savesAge) > time.Minute {
		config, err := node.ConfigGet(ctx, "save").Result()
		s.saves, s.savesAge = err != nil || config["save"] != "", time.Now()
	}
	return s.saves
}
