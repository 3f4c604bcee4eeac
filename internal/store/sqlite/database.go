package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"

	_ "modernc.org/sqlite" // the driver

	"github.com/turnout-gateway/turnout/internal/breath"
	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	pageSize = 8192
	readers  = 4
)

// database is one SQLite file with one writer and a few readers, which the
// write-ahead log keeps out of each other's way.
type database struct {
	writer, reader *connections
	turn           chan struct{} // held for a whole transaction
}

// connections prepares each statement once.
type connections struct {
	pool       *sql.DB
	statements sync.Map     // SQL text to *sql.Stmt
	queued     atomic.Int32 // transactions that wait for their turn
}

func openDatabase(path, schema string) (*database, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite gives its side files the mode of this one.
	f, err := createPrivate(path)
	if err != nil {
		return nil, err
	}
	if err := f.Close(); err != nil {
		return nil, err
	}
	// With synchronous(NORMAL) a commit survives the process, and a power cut
	// loses the latest commits but leaves the file sound.
	writer, err := connect(path, 1, "synchronous(NORMAL)", "journal_size_limit(67108864)", "cache_size(-8192)")
	if err != nil {
		return nil, err
	}
	reader, err := connect(path, readers, "query_only(1)")
	if err != nil {
		return nil, errors.Join(err, writer.pool.Close())
	}
	d := &database{writer: writer, reader: reader, turn: make(chan struct{}, 1)}
	if err := d.create(schema); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", filepath.Base(path), err), d.close())
	}
	return d, nil
}

func connect(path string, size int, pragmas ...string) (*connections, error) {
	query := url.Values{"_pragma": append(pragmas, "busy_timeout(5000)")}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return &connections{pool: pool}, nil
}

// create checks the file's format, and gives an empty one the schema.
func (d *database) create(schema string) error {
	ctx := context.Background()
	var format int
	if err := d.writer.one(ctx, "PRAGMA user_version", nil, &format); err != nil {
		return err
	}
	if err := store.CheckFormat(format); err != nil {
		return err
	}
	script := fmt.Sprintf("PRAGMA page_size = %d; PRAGMA journal_mode = WAL;", pageSize)
	if format == 0 {
		script += fmt.Sprintf("BEGIN; %s; PRAGMA user_version = %d; COMMIT", schema, store.Format)
	}
	_, err := d.writer.pool.ExecContext(ctx, script)
	return err
}

func (d *database) close() error {
	d.turn <- struct{}{}
	defer func() { <-d.turn }()
	return errors.Join(d.reader.pool.Close(), d.writer.pool.Close())
}

// transact runs change on the writer, all or nothing. The context bounds only
// the wait for a turn: watching it would cost a goroutine for each statement.
func (d *database) transact(ctx context.Context, change func(ctx context.Context, w *connections) error) error {
	d.writer.queued.Add(1)
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
	}
	d.writer.queued.Add(-1)
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := d.writer.exec(ctx, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := change(ctx, d.writer)
	if err == nil {
		err = d.writer.exec(ctx, "COMMIT")
	}
	if err != nil {
		_ = d.writer.exec(ctx, "ROLLBACK") // fails when SQLite has rolled back by itself, as on a full disk
	}
	return err
}

// snapshot lets read run one query many times on one state of the file.
func (d *database) snapshot(ctx context.Context, query string, read func(*sql.Stmt) error) error {
	s, err := d.reader.prepare(ctx, query)
	if err != nil {
		return err
	}
	tx, err := d.reader.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it wrote nothing
	return read(tx.StmtContext(ctx, s))
}

func (c *connections) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if c.queued.Load() == 0 {
		breath.Take(ctx)
	}
	if s, ok := c.statements.Load(query); ok {
		return s.(*sql.Stmt), nil
	}
	s, err := c.pool.PrepareContext(ctx, query)
	if err == nil {
		c.statements.Store(query, s)
	}
	return s, err
}

func (c *connections) exec(ctx context.Context, query string, args ...any) error {
	s, err := c.prepare(ctx, query)
	if err == nil {
		_, err = s.ExecContext(ctx, args...)
	}
	return err
}

// one reads a row into dest, which stays as it is when there is none.
func (c *connections) one(ctx context.Context, query string, args []any, dest ...any) error {
	return c.each(ctx, query, args, func(rows *sql.Rows) error { return rows.Scan(dest...) })
}

func (c *connections) each(ctx context.Context, query string, args []any, visit func(*sql.Rows) error) error {
	s, err := c.prepare(ctx, query)
	if err != nil {
		return err
	}
	rows, err := s.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports the same
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
