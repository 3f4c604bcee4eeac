package sqlite

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

// A record is one packed claim: its key, its expiry in Unix milliseconds (6
// bytes, big-endian), the length of its value as a uvarint, and the value.
// The journal and the blocks are both records end to end.
type record []byte

type claimKey = [16]byte

const (
	keySize    = 16
	headerSize = keySize + 6
)

var errDamaged = errors.New("claims.db holds a damaged record")

func appendRecord(dst []byte, key claimKey, expires int64, value []byte) []byte {
	var when [8]byte
	binary.BigEndian.PutUint64(when[:], uint64(expires))
	dst = append(append(dst, key[:]...), when[2:]...)
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// firstRecord returns the record that packed starts with, or nil if it is damaged.
func firstRecord(packed []byte) record {
	if len(packed) <= headerSize {
		return nil
	}
	size, n := binary.Uvarint(packed[headerSize:])
	if n <= 0 || size > uint64(len(packed)-headerSize-n) {
		return nil
	}
	end := headerSize + n + int(size)
	return record(packed[:end:end])
}

// eachRecord visits the records of packed, with their offsets.
func eachRecord(packed []byte, visit func(at int, r record)) error {
	for at := 0; at < len(packed); {
		r := firstRecord(packed[at:])
		if r == nil {
			return errDamaged
		}
		visit(at, r)
		at += len(r)
	}
	return nil
}

func (r record) key() claimKey { return claimKey(r) }

func (r record) expires() int64 {
	return int64(binary.BigEndian.Uint64(r[headerSize-8:]) & (1<<48 - 1))
}

// standing returns the claim, or none if r is nil or has expired.
func (r record) standing(now time.Time) store.Claimed {
	if r == nil || r.expires() <= now.UnixMilli() {
		return store.Claimed{}
	}
	_, n := binary.Uvarint(r[headerSize:])
	return store.Claimed{Value: r[headerSize+n:], Expires: time.UnixMilli(r.expires())}
}

// position places a key among the blocks, in the order of its bytes.
func position(key claimKey) int64 { return int64(binary.BigEndian.Uint64(key[:]) >> 1) }
