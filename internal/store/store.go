// Package store is the narrow interface to shared state. It has primitives
// only, so that every rule is written once above it and holds on each store.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Format is the version of the stored data. A store of a newer one is refused.
const Format = 1

var (
	// ErrConflict means that a batch's condition did not hold and nothing was written.
	ErrConflict = errors.New("changed by another writer")
	// ErrUnavailable wraps every failure of the store itself: away, frozen or
	// full. A write that ends with it may have been applied.
	ErrUnavailable = errors.New("store unavailable")
	// ErrNewerFormat means that a later version of the gateway wrote the store.
	ErrNewerFormat = errors.New("store has a newer format")
)

// Store is safe for concurrent use. Every call returns when its context ends.
type Store interface {
	// Get returns one item per key, in order. A missing one has Version 0.
	Get(ctx context.Context, table string, keys ...string) ([]Item, error)
	// Scan returns items in the byte order of their keys.
	Scan(ctx context.Context, r Range) ([]Item, error)
	// Read returns up to limit entries of a log whose position is above after.
	// Positions rise in commit order, and an entry never appears behind a reader.
	Read(ctx context.Context, log string, after int64, limit int) ([]Entry, error)
	// Commit applies the whole batch or none of it. Once it returns, the batch
	// survives the death of this process.
	Commit(ctx context.Context, b Batch) error
	// Claim settles each claim atomically and returns the standing ones, in
	// order. A full store still answers, and leaves out what it cannot keep.
	Claim(ctx context.Context, claims []Claim) ([]Claimed, error)
	// Lease takes or renews the named lease for ttl, by the store's clock, and
	// reports whether holder has it. A ttl of 0 gives it up.
	Lease(ctx context.Context, name, holder string, ttl time.Duration) (bool, error)
	// Info describes the store. It is cheap enough to call on every tick.
	Info(ctx context.Context) (Info, error)
	Close() error
}

// QuickClaimer is a store that can settle some claims from memory.
type QuickClaimer interface {
	// ClaimNow settles a claim without waiting, or reports that Claim has to.
	// What it stores survives the death of this process only a moment later.
	ClaimNow(c Claim, now time.Time) (Claimed, bool)
}

// WriterMemory is how long a store remembers the last Seq of a silent writer.
const WriterMemory = 30 * 24 * time.Hour

// WhileFull tells the operator what a full store means.
const WhileFull = "traffic is served, while new assignments and records wait in memory and feedback and admin writes get a 503"

// Unavailable marks err, which may be nil, as a failure of the store itself.
func Unavailable(err error) error {
	if err == nil || errors.Is(err, ErrConflict) || errors.Is(err, ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// CheckFormat refuses stored data that this version cannot read.
func CheckFormat(format int) error {
	if format > Format {
		return fmt.Errorf("%w: it is %d and this gateway reads up to %d, so upgrade the gateway", ErrNewerFormat, format, Format)
	}
	return nil
}

// Item is a document of a table. Keys and values are any bytes; the name of a
// table or log is a short word.
type Item struct {
	Key   string
	Value []byte
	// Version is 1 after the first write and rises by 1 with each later one.
	// It starts again after a delete.
	Version int64
}

// Range selects the keys from From up to but not including To. An empty bound is open.
type Range struct {
	Table    string
	From, To string
	Reverse  bool // start at the high end
	Limit    int  // 0 means all
}

// Entry is one value of a log.
type Entry struct {
	Position int64
	Value    []byte
}

// Batch is a set of changes that happen together.
type Batch struct {
	// Writer and Seq make a retry safe: a batch whose Seq is not above the
	// writer's last applied one succeeds without effect. A writer commits one
	// batch at a time. An empty Writer turns this off.
	Writer string
	Seq    uint64
	// Epoch, when set, is a condition: the store's epoch must equal it.
	Epoch string

	Expects []Expect
	Writes  []Write
	Appends []Append
	Trims   []Trim
}

// Expect is the condition that a document has this version, or with 0 is missing.
type Expect struct {
	Table, Key string
	Version    int64
}

// Op is what a write does.
type Op uint8

// The operations.
const (
	Put    Op = iota
	Extend    // add Value to the end of the document, creating it if need be
	Delete
)

// Write changes one document.
type Write struct {
	Op         Op
	Table, Key string
	Value      []byte
}

// Append adds a value to the end of a log.
type Append struct {
	Log   string
	Value []byte
}

// Trim drops a log's entries up to and including a position. Positions are not used again.
type Trim struct {
	Log     string
	Through int64
}

// Claim stores Value under Key unless a claim that has not expired stands there.
type Claim struct {
	Key   [16]byte // a hash, so that keys spread evenly
	Value []byte   // nil only looks
	TTL   time.Duration
	// Replaces names a standing value that gives way to this claim.
	Replaces []byte
}

// Claimed is the claim that stands under a key.
type Claimed struct {
	Value   []byte // nil if there is none
	Expires time.Time
	Won     bool // this call stored it
}

// Info describes a store.
type Info struct {
	// Epoch is random, and changes when the store has lost its contents.
	Epoch string
	// Shared is true when other replicas may use the store.
	Shared bool
	// Free is how many more bytes fit, or -1 if that is unknown.
	Free int64
	// Warnings tell the operator of settings that risk data, and of a full store.
	Warnings []string
}
