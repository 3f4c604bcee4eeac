package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
)

// Values are large, so they stay out of the indexes: these tables have row ids.
const documentSchema = `
CREATE TABLE epoch (epoch TEXT NOT NULL);
INSERT INTO epoch VALUES ('%s');
CREATE TABLE items (key BLOB NOT NULL UNIQUE, version INTEGER NOT NULL, value BLOB);
CREATE TABLE entries (log TEXT NOT NULL, position INTEGER NOT NULL, value BLOB, UNIQUE (log, position));
CREATE TABLE logs (name TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE writers (name TEXT PRIMARY KEY, seq INTEGER NOT NULL, seen INTEGER NOT NULL) WITHOUT ROWID`

// documents holds the tables and logs.
type documents struct {
	db    *database
	epoch string
}

func openDocuments(path, newEpoch string) (*documents, error) {
	db, err := openDatabase(path, fmt.Sprintf(documentSchema, newEpoch))
	if err != nil {
		return nil, err
	}
	d := &documents{db: db}
	if err := db.reader.one(context.Background(), "SELECT epoch FROM epoch", nil, &d.epoch); err != nil {
		return nil, errors.Join(err, db.close())
	}
	return d, nil
}

// blob keeps the driver's own copy of a column, where a []byte would get a second.
type blob []byte

func (b *blob) Scan(column any) error {
	*b, _ = column.([]byte)
	return nil
}

// itemKey puts all tables in one order, each in a range of its own.
func itemKey(table, key string) []byte { return []byte(table + "\x00" + key) }

// Get implements store.Store.
func (d *documents) Get(ctx context.Context, table string, keys ...string) ([]store.Item, error) {
	items := make([]store.Item, len(keys))
	err := d.db.snapshot(ctx, "SELECT version, value FROM items WHERE key = ?", func(get *sql.Stmt) error {
		for i, key := range keys {
			items[i].Key = key
			err := get.QueryRowContext(context.WithoutCancel(ctx), itemKey(table, key)).Scan(&items[i].Version, (*blob)(&items[i].Value))
			if err != nil && !errors.Is(err, sql.ErrNoRows) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, store.Unavailable(err)
	}
	return items, nil
}

// Scan implements store.Store.
func (d *documents) Scan(ctx context.Context, r store.Range) ([]store.Item, error) {
	const scan = "SELECT key, version, value FROM items WHERE key >= ? AND key < ? ORDER BY key "
	query, to := scan+"LIMIT ?", itemKey(r.Table, r.To)
	if r.Reverse {
		query = scan + "DESC LIMIT ?"
	}
	if r.To == "" {
		to[len(r.Table)]++
	}
	var items []store.Item
	err := d.db.reader.each(ctx, query, []any{itemKey(r.Table, r.From), to, sqlLimit(r.Limit)}, func(rows *sql.Rows) error {
		var item store.Item
		if err := rows.Scan(&item.Key, &item.Version, (*blob)(&item.Value)); err != nil {
			return err
		}
		item.Key = item.Key[len(r.Table)+1:]
		items = append(items, item)
		return nil
	})
	return items, store.Unavailable(err)
}

// Read implements store.Store.
func (d *documents) Read(ctx context.Context, log string, after int64, limit int) ([]store.Entry, error) {
	const read = "SELECT position, value FROM entries WHERE log = ? AND position > ? ORDER BY position LIMIT ?"
	var entries []store.Entry
	err := d.db.reader.each(ctx, read, []any{log, after, sqlLimit(limit)}, func(rows *sql.Rows) error {
		var e store.Entry
		err := rows.Scan(&e.Position, (*blob)(&e.Value))
		entries = append(entries, e)
		return err
	})
	return entries, store.Unavailable(err)
}

func sqlLimit(limit int) int {
	if limit == 0 {
		return -1
	}
	return limit
}

// Commit implements store.Store.
func (d *documents) Commit(ctx context.Context, b store.Batch) error {
	return store.Unavailable(d.db.transact(ctx, func(ctx context.Context, w *connections) error {
		if fresh, err := advance(ctx, w, b); err != nil || !fresh {
			return err
		}
		if b.Epoch != "" && b.Epoch != d.epoch {
			return store.ErrConflict
		}
		for _, e := range b.Expects {
			var version int64
			if err := w.one(ctx, "SELECT version FROM items WHERE key = ?", []any{itemKey(e.Table, e.Key)}, &version); err != nil {
				return err
			}
			if version != e.Version {
				return store.ErrConflict
			}
		}
		return apply(ctx, w, b)
	}))
}

// advance notes the batch's Seq, unless it has been applied before.
func advance(ctx context.Context, w *connections, b store.Batch) (fresh bool, err error) {
	if b.Writer == "" {
		return true, nil
	}
	var last sql.Null[uint64]
	if err := w.one(ctx, "SELECT seq FROM writers WHERE name = ?", []any{b.Writer}, &last); err != nil || last.Valid && b.Seq <= last.V {
		return false, err
	}
	now := time.Now()
	if !last.Valid {
		if err := w.exec(ctx, "DELETE FROM writers WHERE seen < ?", now.Add(-store.WriterMemory).Unix()); err != nil {
			return false, err
		}
	}
	return true, w.exec(ctx, "INSERT OR REPLACE INTO writers VALUES (?, ?, ?)", b.Writer, b.Seq, now.Unix())
}

func apply(ctx context.Context, w *connections, b store.Batch) error {
	for _, write := range b.Writes {
		if err := applyWrite(ctx, w, write); err != nil {
			return err
		}
	}
	for _, a := range b.Appends {
		if err := w.exec(ctx, "INSERT INTO logs VALUES (?, 1) ON CONFLICT DO UPDATE SET last = last + 1", a.Log); err != nil {
			return err
		}
		if err := w.exec(ctx, "INSERT INTO entries SELECT name, last, ? FROM logs WHERE name = ?", a.Value, a.Log); err != nil {
			return err
		}
	}
	for _, t := range b.Trims {
		if err := w.exec(ctx, "DELETE FROM entries WHERE log = ? AND position <= ?", t.Log, t.Through); err != nil {
			return err
		}
	}
	return nil
}

func applyWrite(ctx context.Context, w *connections, write store.Write) error {
	const upsert = "INSERT INTO items VALUES (?, 1, coalesce(?, x'')) ON CONFLICT DO UPDATE SET version = version + 1, value = "
	key := itemKey(write.Table, write.Key)
	switch write.Op {
	case store.Delete:
		return w.exec(ctx, "DELETE FROM items WHERE key = ?", key)
	case store.Extend:
		return w.exec(ctx, upsert+"CAST(value || excluded.value AS BLOB)", key, write.Value)
	default:
		return w.exec(ctx, upsert+"excluded.value", key, write.Value)
	}
}

// reusable returns the bytes inside the file that new documents can take.
func (d *documents) reusable(ctx context.Context) (int64, error) {
	var pages int64
	err := d.db.reader.one(ctx, "PRAGMA freelist_count", nil, &pages)
	return pages * pageSize, err
}
