package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

// A row for each claim would cost a page write for each, since keys are
// random. So new claims gather in memory, backed by an append-only journal,
// and are merged into sorted blocks when they are many or have waited long. A
// block holds the keys from its first position up to the next block's.
const claimSchema = `
CREATE TABLE journal (id INTEGER PRIMARY KEY AUTOINCREMENT, records BLOB NOT NULL);
CREATE TABLE blocks (first INTEGER PRIMARY KEY, records BLOB NOT NULL);
INSERT INTO blocks VALUES (0, x'')`

const (
	// mergeAt and maxRecent are bytes of recent claims: the first starts a
	// merge, and at the second the store counts as full.
	mergeAt   = 12 << 20
	maxRecent = 3 * mergeAt

	// journalDelay is how long quick claims gather before they are written.
	// When one has waited maxJournalLag, no more are taken.
	journalDelay  = 20 * time.Millisecond
	maxJournalLag = 150 * time.Millisecond
)

// recent is claims that are not in the blocks yet.
type recent struct {
	records []byte // only ever appended to
	index   map[claimKey]uint32
}

func (r *recent) find(key claimKey) record {
	if at, ok := r.index[key]; ok {
		return firstRecord(r.records[at:])
	}
	return nil
}

func (r *recent) reindex() error {
	count := 0 // growing the index to a million would hold up the start
	if err := eachRecord(r.records, func(int, record) { count++ }); err != nil {
		return err
	}
	r.index = make(map[claimKey]uint32, count)
	return eachRecord(r.records, func(at int, rec record) { r.index[rec.key()] = uint32(at) })
}

type claims struct {
	file   *database
	filter atomic.Pointer[filter]

	// reading keeps a finished merge from dropping claims that a Claim has
	// just missed in the blocks.
	reading sync.RWMutex

	mu        sync.Mutex
	active    recent
	merging   recent
	journaled int       // bytes of active that are in the journal
	waiting   time.Time // no later than the oldest claim that is not; zero if all are
	failing   bool      // the last write to the journal failed

	journaling sync.Mutex // held while journaled or the identity of active changes

	mergingThrough int64     // the last journal row of merging
	merged         time.Time // when the last merge began, or the store opened

	dirty    chan struct{}
	mergeDue chan struct{}
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

func openClaims(path string) (*claims, error) {
	file, err := openDatabase(path, claimSchema)
	if err != nil {
		return nil, err
	}
	c := &claims{file: file, merged: time.Now(), dirty: make(chan struct{}, 1), mergeDue: make(chan struct{}, 1)}
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	if err := c.replay(ctx); err != nil {
		stop()
		return nil, errors.Join(err, file.close())
	}
	c.workers.Go(func() { c.keepJournal(ctx) })
	c.workers.Go(func() { c.keepBlocks(ctx) })
	return c, nil
}

func (c *claims) replay(ctx context.Context) error {
	var size int
	if err := c.file.reader.one(ctx, "SELECT coalesce(sum(length(records)), 0) FROM journal", nil, &size); err != nil {
		return err
	}
	c.active.records = make([]byte, 0, size)
	err := c.file.reader.each(ctx, "SELECT records FROM journal ORDER BY id", nil, func(rows *sql.Rows) error {
		var records sql.RawBytes
		err := rows.Scan(&records)
		c.active.records = append(c.active.records, records...)
		return err
	})
	if err != nil {
		return err
	}
	c.journaled = len(c.active.records)
	return c.active.reindex()
}

func (c *claims) close() error {
	c.stop()
	c.workers.Wait()
	return errors.Join(c.journal(context.Background()), c.file.close())
}

// ClaimNow implements store.QuickClaimer.
func (c *claims) ClaimNow(claim store.Claim, now time.Time) (store.Claimed, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.findRecent(claim.Key)
	if found == nil && c.filter.Load().mayHave(claim.Key) || !c.waiting.IsZero() && now.Sub(c.waiting) > maxJournalLag {
		return store.Claimed{}, false
	}
	return c.settle(claim, found, now), true
}

// Claim implements store.Store.
func (c *claims) Claim(ctx context.Context, claims []store.Claim) ([]store.Claimed, error) {
	standing, err := c.settleAll(ctx, claims)
	if err != nil {
		return nil, store.Unavailable(err)
	}
	for _, s := range standing {
		if s.Won {
			return standing, store.Unavailable(c.journal(ctx))
		}
	}
	return standing, nil
}

func (c *claims) settleAll(ctx context.Context, claims []store.Claim) ([]store.Claimed, error) {
	c.reading.RLock()
	defer c.reading.RUnlock()
	stored, err := c.findStored(ctx, claims)
	if err != nil {
		return nil, err
	}
	standing := make([]store.Claimed, len(claims))
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for i, claim := range claims {
		found := c.findRecent(claim.Key)
		if found == nil {
			found = stored[i]
		}
		standing[i] = c.settle(claim, found, now)
	}
	return standing, nil
}

func (c *claims) findRecent(key claimKey) record {
	if r := c.active.find(key); r != nil {
		return r
	}
	return c.merging.find(key)
}

// settle stores the claim unless found stands in its way or the store is full.
func (c *claims) settle(claim store.Claim, found record, now time.Time) store.Claimed {
	standing := found.standing(now)
	if claim.Value == nil || standing.Value != nil && !bytes.Equal(standing.Value, claim.Replaces) {
		return standing
	}
	if c.failing || len(c.active.records) >= maxRecent {
		return store.Claimed{}
	}
	expires := now.Add(claim.TTL).UnixMilli()
	c.active.index[claim.Key] = uint32(len(c.active.records))
	c.active.records = appendRecord(c.active.records, claim.Key, expires, claim.Value)
	if c.waiting.IsZero() {
		c.waiting = now
		signal(c.dirty)
	}
	return store.Claimed{Value: claim.Value, Expires: time.UnixMilli(expires), Won: true}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// keepJournal writes quick claims soon after they are made.
func (c *claims) keepJournal(ctx context.Context) {
	for {
		select {
		case <-c.dirty:
		case <-ctx.Done():
			return
		}
		time.Sleep(journalDelay)
		if c.journal(ctx) != nil {
			signal(c.dirty)
		}
	}
}

// journal writes the claims that are only in memory.
func (c *claims) journal(ctx context.Context) error {
	c.journaling.Lock()
	defer c.journaling.Unlock()
	c.mu.Lock()
	fresh, started := c.active.records[c.journaled:], time.Now()
	c.mu.Unlock()
	if len(fresh) == 0 {
		return nil
	}
	err := c.file.transact(context.WithoutCancel(ctx), func(ctx context.Context, w *connections) error {
		return w.exec(ctx, "INSERT INTO journal (records) VALUES (?)", fresh)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failing = err != nil; c.failing {
		return err
	}
	c.journaled += len(fresh)
	c.waiting = time.Time{}
	if c.journaled < len(c.active.records) {
		c.waiting = started
		signal(c.dirty)
	}
	if c.journaled >= mergeAt {
		signal(c.mergeDue)
	}
	return nil
}
