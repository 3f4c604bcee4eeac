package control

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

// collection is a table of documents that every replica holds in memory and
// can restore to a store that lost them. The values it returns are shared and
// must not be modified, except those from edit.
type collection[T any] struct {
	c       *Control
	table   string
	splitOf func(*T) string

	mu        sync.RWMutex
	documents map[string]document[T]
	bySplit   map[string]map[string]*T
}

// envelope is a document as stored. A deletion leaves one without a value, so
// that it too can be restored.
type envelope struct {
	Rank  int64           `json:"rank"`
	Value json.RawMessage `json:"value,omitempty"`
}

type document[T any] struct {
	envelope
	stored []byte
	value  *T
}

// nextRank orders the versions of a document, also across a loss of the store.
// A caller's change outranks all that came before it. What a file or the
// gateway creates starts lower the later it is made, so a split that is seeded
// into an emptied store yields to the copy that running replicas hold.
func nextRank(rank int64, exists bool, caller Caller, now time.Time) int64 {
	switch {
	case caller.Role != "":
		// After a clock that ran ahead, the step alone has to outrank what the
		// gateway may meanwhile do to an older copy.
		const step = 1000
		return max(rank+step, now.UnixMicro())
	case exists:
		return rank + 1
	}
	return -now.UnixMicro()
}

// newCollection mirrors a table. splitOf gives the id of the split whose
// routing a document bears on, or "".
func newCollection[T any](c *Control, table string, splitOf func(*T) string) *collection[T] {
	l := &collection[T]{c: c, table: table, splitOf: splitOf, documents: map[string]document[T]{}, bySplit: map[string]map[string]*T{}}
	c.mirror.tables[table] = l
	return l
}

func (l *collection[T]) document(id string) (document[T], bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	d, ok := l.documents[id]
	return d, ok
}

func (l *collection[T]) get(id string) (*T, bool) {
	d, _ := l.document(id)
	return d.value, d.value != nil
}

// all returns the documents in no particular order.
func (l *collection[T]) all() []*T { return l.within(nil) }

// of returns the documents that bear on a split, in no particular order.
func (l *collection[T]) of(splitID string) []*T {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Collect(maps.Values(l.bySplit[splitID]))
}

// within is like all, and includes what tx has changed so far.
func (l *collection[T]) within(tx *tx) []*T {
	var drafts map[string]*draft[T]
	if tx != nil {
		drafts = l.drafts(tx).byID
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	values := make([]*T, 0, len(l.documents))
	for id, d := range l.documents {
		if d.value != nil && drafts[id] == nil {
			values = append(values, d.value)
		}
	}
	for _, d := range drafts {
		if d.value != nil {
			values = append(values, d.value)
		}
	}
	return values
}

// edit returns a copy of a document, which tx stores if it has changed.
func (l *collection[T]) edit(tx *tx, id string) (*T, bool) {
	if d := l.drafts(tx).byID[id]; d != nil {
		return d.value, d.value != nil
	}
	d, _ := l.document(id)
	if d.value == nil {
		return nil, false
	}
	value := new(T)
	_ = json.Unmarshal(d.Value, value) // it decoded when it was mirrored
	l.put(tx, id, value)
	return value, true
}

// put has tx store value as it is when tx ends.
func (l *collection[T]) put(tx *tx, id string, value *T) {
	drafts := l.drafts(tx)
	if drafts.byID[id] == nil {
		drafts.byID[id] = &draft[T]{id: id}
		drafts.inOrder = append(drafts.inOrder, drafts.byID[id])
	}
	drafts.byID[id].value = value
}

func (l *collection[T]) remove(tx *tx, id string) { l.put(tx, id, nil) }

// absorb implements mirrored.
func (l *collection[T]) absorb(item store.Item) (newer []byte) {
	held, ok := l.document(item.Key)
	if len(item.Value) == 0 {
		return held.stored
	}
	if bytes.Equal(item.Value, held.stored) {
		return nil
	}
	d := document[T]{stored: item.Value}
	err := json.Unmarshal(item.Value, &d.envelope)
	if err == nil && d.Value != nil {
		err = json.Unmarshal(d.Value, &d.value)
	}
	if err != nil {
		l.c.log.Error("a stored document is unreadable", "table", l.table, "id", item.Key, "error", err)
		return held.stored
	}
	if ok && held.Rank > d.Rank {
		return held.stored
	}
	l.mu.Lock()
	l.documents[item.Key] = d
	if held.value != nil {
		delete(l.bySplit[l.splitOf(held.value)], item.Key)
	}
	if d.value != nil {
		id := l.splitOf(d.value)
		if l.bySplit[id] == nil {
			l.bySplit[id] = map[string]*T{}
		}
		l.bySplit[id][item.Key] = d.value
	}
	l.mu.Unlock()
	for _, value := range []*T{held.value, d.value} {
		if value != nil {
			l.c.reshape(l.splitOf(value))
		}
	}
	return nil
}

// ids implements mirrored.
func (l *collection[T]) ids() []string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Collect(maps.Keys(l.documents))
}

// drafts are the documents of one collection that a transaction has touched.
type drafts[T any] struct {
	of      *collection[T]
	byID    map[string]*draft[T]
	inOrder []*draft[T]
}

type draft[T any] struct {
	id    string
	value *T // nil to delete
}

func (l *collection[T]) drafts(tx *tx) *drafts[T] {
	d, ok := tx.drafts[l.table].(*drafts[T])
	if !ok {
		d = &drafts[T]{of: l, byID: map[string]*draft[T]{}}
		tx.drafts[l.table] = d
	}
	return d
}

// writes returns a write for each draft that differs from the mirrored document, or is a caller's.
func (ds *drafts[T]) writes(tx *tx) ([]store.Write, error) {
	var writes []store.Write
	for _, d := range ds.inOrder {
		held, exists := ds.of.document(d.id)
		next := envelope{Rank: nextRank(held.Rank, exists, tx.caller, tx.now)}
		if d.value != nil {
			var err error
			if next.Value, err = Encode(d.value); err != nil {
				return nil, err
			}
		}
		// A caller who asks for what already holds must still outrank a change that
		// the store has lost, and that another replica is about to restore.
		if !bytes.Equal(next.Value, held.Value) || exists && tx.caller.Role != "" {
			stored, _ := Encode(next) // its value is JSON already
			writes = append(writes, store.Write{Table: ds.of.table, Key: d.id, Value: stored})
		}
	}
	return writes, nil
}
