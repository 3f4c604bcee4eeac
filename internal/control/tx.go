package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

// tx collects the changes of one transaction.
type tx struct {
	c      *Control
	ctx    context.Context // the caller's, for hooks that read counters
	now    time.Time
	caller Caller

	drafts  map[string]draftSet // by table
	records []store.Write
	events  []Event
	err     error // of the records that could not be encoded
}

type draftSet interface {
	writes(tx *tx) ([]store.Write, error)
}

func (c *Control) begin(ctx context.Context) *tx {
	return &tx{c: c, ctx: ctx, now: time.Now().UTC(), caller: CallerOf(ctx), drafts: map[string]draftSet{}}
}

// update applies change to the fleet's newest state, all of it or none, and
// publishes the result before it returns. If another replica got there first,
// change runs again on what that one left.
func (c *Control) update(ctx context.Context, change func(tx *tx) error) error {
	defer c.publish()
	return c.exclusively(ctx, func(ctx context.Context) error {
		if err := c.catchUp(ctx); err != nil {
			return err
		}
		return c.transact(ctx, change)
	})
}

// transact is update for those who hold the turn, and have just brought memory up to date.
func (c *Control) transact(ctx context.Context, change func(tx *tx) error) error {
	fresh := true
	return retryConflicts(ctx, func() error {
		if !fresh {
			if err := c.sync(ctx); err != nil {
				return err
			}
		}
		fresh = false
		tx := c.begin(ctx)
		if err := change(tx); err != nil {
			return err
		}
		documents, err := tx.finish()
		if err != nil || len(documents)+len(tx.records) == 0 {
			return err
		}
		if err := c.commit(ctx, c.mirror.journal, c.mirror.version, documents, tx.records); err != nil {
			return err
		}
		for _, e := range tx.events {
			c.logEvent(ctx, e)
		}
		return nil
	})
}

func retryConflicts(ctx context.Context, attempt func() error) error {
	for {
		if err := attempt(); !errors.Is(err, store.ErrConflict) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: other replicas kept writing first", store.ErrUnavailable)
		case <-time.After(rand.N(4 * time.Millisecond)):
		}
	}
}

// finish lets the features react to each changed split, and returns the
// documents to write.
func (tx *tx) finish() ([]store.Write, error) {
	splits := tx.c.states.drafts(tx)
	for i := 0; i < len(splits.inOrder); i++ { // a hook may add to the list
		after := splits.inOrder[i].value
		before, _ := tx.c.states.get(after.ID)
		if sameJSON(before, after) {
			continue
		}
		tx.revise(before, after)
		for _, f := range tx.c.features {
			if f.adjust != nil {
				f.adjust(tx, before, after)
			}
		}
	}
	var documents []store.Write
	for _, drafts := range tx.drafts {
		writes, err := drafts.writes(tx)
		if err != nil {
			return nil, err
		}
		documents = append(documents, writes...)
	}
	return documents, tx.err
}

// write adds a change to a table that is not mirrored.
func (tx *tx) write(w store.Write) { tx.records = append(tx.records, w) }

// record stores a value as JSON under a key that starts with prefix and then
// sorts by time.
func record[T any](tx *tx, table, prefix string, value T) {
	data, err := Encode(value)
	tx.err = errors.Join(tx.err, err)
	key := fmt.Sprintf("%s%016x%06x%.6s", prefix, tx.now.UnixNano(), len(tx.records), tx.c.replica)
	tx.write(store.Write{Table: table, Key: key, Value: data})
}

// records reads back what record stored under an owner's id and a slash, the oldest first.
func records[T any](ctx context.Context, c *Control, table, owner string, name func(value *T, key string)) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	items, err := c.store.Scan(ctx, store.Range{Table: table, From: owner + "/", To: owner + "0"})
	values := make([]T, len(items))
	for i, item := range items {
		if err := json.Unmarshal(item.Value, &values[i]); err != nil {
			return nil, fmt.Errorf("read %s %s: %w", table, item.Key, err)
		}
		name(&values[i], item.Key[len(owner)+1:])
	}
	return values, err
}

// changeSplit updates one split and returns its new API form.
func (c *Control) changeSplit(ctx context.Context, ref string, change func(tx *tx, s *SplitState) error) (*Split, error) {
	var changed *SplitState
	err := c.update(ctx, func(tx *tx) (err error) {
		if changed, err = tx.split(ref); err != nil {
			return err
		}
		return change(tx, changed)
	})
	if err != nil {
		return nil, err
	}
	return c.present(ctx, changed), nil
}
