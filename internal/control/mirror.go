package control

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/turnout-gateway/turnout/internal/store"
)

// Every change to a mirrored table also rewrites one document, the journal, on
// condition that nobody else has. So changes are serial across the fleet, and
// one read tells a replica whether it is up to date, and what to fetch if not.
const (
	journalTable = "control"
	journalKey   = "journal"
	// journalSize is how many changed documents the journal remembers. A replica
	// that is further behind reads everything.
	journalSize = 128
)

// mirrored is a collection of any type.
type mirrored interface {
	// absorb takes in a document as stored. If the copy in memory outranks it,
	// or it is missing, absorb returns what the store should hold.
	absorb(item store.Item) (newer []byte)
	ids() []string
}

// mirror keeps the collections in step with the store.
type mirror struct {
	tables map[string]mirrored
	// turn is a lock that can be waited for with a context. It guards the rest.
	turn    chan struct{}
	journal journal
	version int64 // of the journal in the store
	loaded  bool
	// filePending is set until this replica's file has been compared with the store.
	filePending bool
}

// journal lists the latest commits, oldest first.
type journal []commit

type commit struct {
	Stamp   string              `json:"stamp"`
	Changed map[string][]string `json:"changed,omitempty"` // ids by table
}

func (j journal) stamp() string {
	if len(j) == 0 {
		return ""
	}
	return j[len(j)-1].Stamp
}

// since returns what changed after the commit with this stamp, if j knows it.
func (j journal) since(stamp string) (map[string][]string, bool) {
	at := slices.IndexFunc(j, func(c commit) bool { return c.Stamp == stamp })
	changed := map[string][]string{}
	for _, c := range j[at+1:] {
		for table, ids := range c.Changed {
			changed[table] = append(changed[table], ids...)
		}
	}
	return changed, at >= 0
}

// with returns j followed by a commit of these documents.
func (j journal) with(documents []store.Write) journal {
	latest := commit{Stamp: rand.Text()[:12], Changed: map[string][]string{}}
	for _, w := range documents {
		latest.Changed[w.Table] = append(latest.Changed[w.Table], w.Key)
	}
	next := append(slices.Clone(j), latest)
	first, size := len(next)-1, 0
	for ; first > 0; first-- {
		size++
		for _, ids := range next[first].Changed {
			size += len(ids)
		}
		if size > journalSize {
			break
		}
	}
	next[first].Changed = nil // only its stamp is of use
	return next[first:]
}

// exclusively runs work while no other goroutine changes the mirror.
func (c *Control) exclusively(ctx context.Context, work func(ctx context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	select {
	case c.mirror.turn <- struct{}{}:
		defer func() { <-c.mirror.turn }()
		return work(ctx)
	case <-ctx.Done():
		return store.Unavailable(ctx.Err())
	}
}

// sync brings memory up to date, and restores what the store has lost. It needs the turn.
func (c *Control) sync(ctx context.Context) error {
	m := &c.mirror
	items, err := c.store.Get(ctx, journalTable, journalKey)
	if err != nil {
		return err
	}
	var latest journal
	if items[0].Version != 0 && json.Unmarshal(items[0].Value, &latest) != nil {
		latest = nil // everything is read, and the next commit starts a new journal
	}
	var lost []store.Write
	if !m.loaded || latest.stamp() != m.journal.stamp() {
		changed, known := latest.since(m.journal.stamp())
		if lost, err = c.fetch(ctx, changed, !known); err != nil {
			return err
		}
	}
	if len(lost) == 0 {
		m.journal, m.version, m.loaded = latest, items[0].Version, true
		return nil
	}
	if err := c.commit(ctx, latest, items[0].Version, lost, nil); err != nil {
		return err
	}
	c.log.Warn("the store had lost state, which this replica restored", "documents", len(lost))
	return nil
}

// fetch absorbs the changed documents, or everything, and returns the writes
// that would restore those of which memory has a newer copy.
func (c *Control) fetch(ctx context.Context, changed map[string][]string, everything bool) ([]store.Write, error) {
	var lost []store.Write
	for name, table := range c.mirror.tables {
		var items []store.Item
		var err error
		switch {
		case everything:
			items, err = c.readTable(ctx, name, table.ids())
		case len(changed[name]) > 0:
			items, err = c.store.Get(ctx, name, slices.Compact(slices.Sorted(slices.Values(changed[name])))...)
		}
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if newer := table.absorb(item); newer != nil {
				lost = append(lost, store.Write{Table: name, Key: item.Key, Value: newer})
			}
		}
	}
	return lost, nil
}

// readTable returns a whole table, and an empty item for each expected id that it lacks.
func (c *Control) readTable(ctx context.Context, table string, expected []string) ([]store.Item, error) {
	items, err := c.store.Scan(ctx, store.Range{Table: table})
	present := make(map[string]bool, len(items))
	for _, item := range items {
		present[item.Key] = true
	}
	for _, id := range expected {
		if !present[id] {
			items = append(items, store.Item{Key: id})
		}
	}
	return items, err
}

// commit writes mirrored documents and other records, unless the journal has
// moved on from the given version. It needs the turn.
func (c *Control) commit(ctx context.Context, j journal, version int64, documents, records []store.Write) error {
	j = j.with(documents)
	value, _ := Encode(j) // strings only
	err := c.store.Commit(ctx, store.Batch{
		Expects: []store.Expect{{Table: journalTable, Key: journalKey, Version: version}},
		Writes:  slices.Concat(documents, records, []store.Write{{Table: journalTable, Key: journalKey, Value: value}}),
	})
	if err != nil {
		return err
	}
	m := &c.mirror
	for _, w := range documents {
		m.tables[w.Table].absorb(store.Item{Key: w.Key, Value: w.Value})
	}
	m.journal, m.version, m.loaded = j, version+1, true
	return nil
}
