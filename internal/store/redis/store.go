// Package redis is the store that replicas share. It uses only commands of
// Redis 7.0, on a standalone server, under Sentinel or on a Cluster.
package redis

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/turnout-gateway/turnout/internal/store"
)

// Everything but the claims has one hash tag, so that a script can change it
// all at once on a Cluster. Claims spread over the nodes.
const (
	prefix      = "{turnout}:"
	metaKey     = prefix + "meta"
	claimPrefix = "turnout:"
)

// firstLook is how long Open waits to learn the store's format.
const firstLook = 500 * time.Millisecond

// Callers report outages themselves, once for each change of state.
var silence = sync.OnceFunc(logging.Disable)

// Store implements store.Store.
type Store struct {
	client redis.UniversalClient

	writers  sync.Pool   // of *writer
	readable atomic.Bool // the format was ours at the last look

	mu       sync.Mutex
	saves    bool // Redis takes snapshots, or will not say
	savesAge time.Time
}

// Open returns the store at url. It fails on a bad URL or a newer format, but
// not when Redis is away: calls then fail until it is back.
func Open(url string) (*Store, error) {
	options, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	silence()
	s := &Store{client: redis.NewUniversalClient(options)}
	ctx, cancel := context.WithTimeout(context.Background(), firstLook)
	defer cancel()
	if _, err := s.Info(ctx); errors.Is(err, store.ErrNewerFormat) {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close implements store.Store.
func (s *Store) Close() error {
	if err := s.client.Close(); !errors.Is(err, redis.ErrClosed) {
		return err
	}
	return nil
}

// bounded returns call's result, or gives up when ctx ends: go-redis heeds a
// deadline on its sockets, but not a cancellation. As call may outlive it,
// call must not touch the caller's slices.
func bounded[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return none, store.Unavailable(err)
		}
		return result, nil
	case <-ctx.Done():
		return none, store.Unavailable(ctx.Err())
	}
}

// A full Redis still needs a leader, to make room.
var leaseScript = redis.NewScript(`#!lua flags=allow-oom
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
if tonumber(ARGV[2]) <= 0 then
	redis.call('DEL', KEYS[1])
	return 0
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1`)

// Lease implements store.Store.
func (s *Store) Lease(ctx context.Context, name, holder string, ttl time.Duration) (bool, error) {
	if err := s.ensureReadable(ctx); err != nil {
		return false, err
	}
	return bounded(ctx, func() (bool, error) {
		return leaseScript.Run(ctx, s.client, []string{prefix + "lease:" + name}, holder, ttl.Milliseconds()).Bool()
	})
}
