package redis

import (
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/turnout-gateway/turnout/internal/store"
)

// A claim is a string key with a TTL. Its value starts with the expiry in Unix
// milliseconds (6 bytes, big-endian), which saves a command for each reader.
const expirySize = 6

// replaceLua answers as SET NX GET does: nil if it stored the claim, else the standing one.
const replaceLua = `
local standing = redis.call('GET', KEYS[1])
if standing and standing:sub(7) ~= ARGV[3] then return standing end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return false`

// attempt is one claim on its way.
type attempt struct {
	key   string
	value string // empty when it only looks
	reply *redis.StringCmd
}

// Claim implements store.Store with one command for each claim, in one round trip.
func (s *Store) Claim(ctx context.Context, claims []store.Claim) ([]store.Claimed, error) {
	if err := s.ensureReadable(ctx); err != nil {
		return nil, err
	}
	pipe, now := s.client.Pipeline(), time.Now()
	attempts := make([]attempt, len(claims))
	for i, c := range claims {
		attempts[i] = newAttempt(ctx, c, now)
		_ = pipe.Process(ctx, attempts[i].reply) // only queues
	}
	return bounded(ctx, func() ([]store.Claimed, error) {
		if err := exec(ctx, pipe); err != nil {
			return nil, err
		}
		// A full Redis refuses SET even when the key exists, so those only look.
		for i, a := range attempts {
			if err := a.reply.Err(); err != nil && !errors.Is(err, redis.Nil) && redis.IsOOMError(err) {
				attempts[i] = attempt{key: a.key, reply: pipe.Get(ctx, a.key)}
			}
		}
		if err := exec(ctx, pipe); err != nil {
			return nil, err
		}
		return settled(attempts)
	})
}

func newAttempt(ctx context.Context, c store.Claim, now time.Time) attempt {
	a := attempt{key: claimPrefix + string(c.Key[:])}
	if c.Value == nil {
		a.reply = redis.NewStringCmd(ctx, "get", a.key)
		return a
	}
	var when [8]byte
	binary.BigEndian.PutUint64(when[:], uint64(now.Add(c.TTL).UnixMilli()))
	a.value = string(when[8-expirySize:]) + string(c.Value)
	ttl := strconv.FormatInt(max(1, c.TTL.Milliseconds()), 10)
	if c.Replaces == nil {
		a.reply = redis.NewStringCmd(ctx, "set", a.key, a.value, "nx", "get", "px", ttl)
	} else {
		// EVAL, because a pipeline cannot recover from an unknown EVALSHA.
		a.reply = redis.NewStringCmd(ctx, "eval", replaceLua, 1, a.key, a.value, ttl, string(c.Replaces))
	}
	return a
}

// exec fails only if the round trip did. Redis's own errors stay with their commands.
func exec(ctx context.Context, pipe redis.Pipeliner) error {
	_, err := pipe.Exec(ctx)
	if _, answered := errors.AsType[redis.Error](err); answered {
		return nil
	}
	return err
}

func settled(attempts []attempt) ([]store.Claimed, error) {
	standing := make([]store.Claimed, len(attempts))
	for i, a := range attempts {
		value, err := a.reply.Result()
		if errors.Is(err, redis.Nil) {
			value, standing[i].Won = a.value, a.value != ""
		} else if err != nil {
			return nil, err
		}
		if len(value) >= expirySize {
			var when [8]byte
			copy(when[8-expirySize:], value)
			standing[i].Expires = time.UnixMilli(int64(binary.BigEndian.Uint64(when[:])))
			standing[i].Value = []byte(value[expirySize:])
		}
	}
	return standing, nil
}
